"""Starting, cancelling and retrying evaluations."""

from uuid import UUID

from django.db import transaction

from apps.accounts.models import User
from apps.runs.dispatch import dispatch
from apps.runs.models import (
    ACTIVE,
    DatasetJob,
    Evaluation,
    EvaluatorJob,
    PendingCall,
    Run,
    Score,
    ScoreStatus,
    Status,
    Summary,
)
from apps.runs.selection import Selection
from apps.runs.status import lock_evaluation, update_parents
from translateeval.core.messages import ConflictError, InputError, Message
from translateeval.web.queues import METRICS


@transaction.atomic
def start_evaluation(*, run: Run, selection: Selection, user: User | None = None) -> Evaluation:
    """Queues a job for each of the run's dataset versions and each chosen evaluator."""
    evaluation = Evaluation.objects.create(
        run=run, force_reevaluate=selection.force_reevaluate, created_by=user
    )
    for choice in selection.choices:
        if choice.prompt_version and (choice.budget_tokens or choice.budget_cost):
            evaluation.budgets.create(
                revision=choice.revision,
                prompt_version=choice.prompt_version,
                tokens=choice.budget_tokens,
                cost=choice.budget_cost,
            )
    # Metrics lead each chain, so that they never wait for a judge.
    choices = sorted(selection.choices, key=lambda choice: choice.revision.scorer.queue != METRICS)
    for order, predictions in enumerate(run.prediction_sets.select_related("version")):
        dataset_job = evaluation.dataset_jobs.create(prediction_set=predictions, order=order)
        for place, choice in enumerate(choices):
            dataset_job.evaluator_jobs.create(
                order=place,
                revision=choice.revision,
                prompt_version=choice.prompt_version,
                total_items=predictions.version.sample_count,
            )
        dispatch(dataset_job.pk)
    return evaluation


@transaction.atomic
def cancel(*, evaluation: Evaluation, dataset_job_id: UUID | None = None) -> None:
    """Asks workers to stop an evaluation, or one dataset of it. What has ended stays as it is."""
    lock_evaluation(evaluation.pk)
    stopping = DatasetJob.objects.filter(evaluation=evaluation, status__in=ACTIVE)
    if dataset_job_id:
        stopping = stopping.filter(pk=dataset_job_id)
    else:
        Evaluation.objects.filter(pk=evaluation.pk, status__in=ACTIVE).update(cancel_requested=True)
    for dataset_job in stopping:
        dataset_job.cancel_requested = True
        dataset_job.save(update_fields=["cancel_requested"])
        dataset_job.evaluator_jobs.filter(status__in=ACTIVE).update(status=Status.CANCELLING)
        dispatch(dataset_job.pk)
    update_parents(evaluation.pk)


@transaction.atomic
def retry_failed(*, job: EvaluatorJob) -> None:
    """Queues the job's failed samples again, with its own revision and prompt."""
    evaluation = lock_evaluation(job.dataset_job.evaluation_id)
    job.refresh_from_db(from_queryset=EvaluatorJob.objects.in_context())
    if job.is_active:
        raise ConflictError(Message("This job is still active. Wait for it to end."))
    if Status.CANCELLING in (evaluation.status, job.dataset_job.status):
        raise ConflictError(Message("This evaluation is being cancelled. Wait for it to end."))
    if not job.can_be_retried:
        raise InputError(Message("No sample of this job has failed."))

    # A job that could not be closed still has its unfinished work, which planning would skip.
    Score.objects.filter(job=job, status__in=[ScoreStatus.FAILED, ScoreStatus.RUNNING]).delete()
    PendingCall.objects.filter(job=job).delete()
    Summary.objects.filter(job=job).delete()
    job.status = Status.QUEUED
    job.failed_items = job.fruitless_starts = 0
    job.corpus_score = job.error = job.finished_at = None
    job.save()
    DatasetJob.objects.filter(pk=job.dataset_job_id).update(cancel_requested=False)
    Evaluation.objects.filter(pk=evaluation.pk).update(cancel_requested=False)
    update_parents(evaluation.pk)
    dispatch(job.dataset_job_id)
