"""One worker leads a job from start to end. Others may help with its samples."""

import logging
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from apps.runs.counting import score_with_metric
from apps.runs.finishing import finish_job
from apps.runs.judging.runner import score_with_judge
from apps.runs.models import ACTIVE, EvaluatorJob, Status
from apps.runs.status import lock_evaluation, update_parents
from translateeval.core.messages import InputError, Message
from translateeval.web.locks import holding
from translateeval.web.queues import JUDGES, METRICS
from translateeval.web.stopping import Interrupted

logger = logging.getLogger(__name__)

# A start is fruitless if it ends with neither a new score nor the job closed.
MAX_FRUITLESS_STARTS = 4

# Called as runner(job, leading). For the leader it returns once every sample has a row or the
# job is no longer running. It raises InputError to fail the rest with that message, and
# Interrupted to leave them to the next worker.
RUNNERS: dict[str | None, Callable[[EvaluatorJob, bool], None]] = {
    METRICS: score_with_metric,
    JUDGES: score_with_judge,
}


def lead(job_id: UUID | str) -> bool:
    """Scores and closes the job. False if it is not closed, so that its chain must not go on."""
    with holding(job_id) as is_leader:
        if not is_leader:
            return False
        job = EvaluatorJob.objects.in_context().get(pk=job_id)
        if not job.is_active:
            return True
        if job.dataset_job.evaluator_jobs.filter(status__in=ACTIVE, order__lt=job.order).exists():
            return False
        try:
            _start(job)
            if job.fruitless_starts > 2 * MAX_FRUITLESS_STARTS:
                _give_up(job)
            else:
                finish_job(job, error=_score(job) if job.status == Status.RUNNING else None)
        except Interrupted:
            logger.info("Job %s is left for the next worker", job.pk)
            EvaluatorJob.objects.filter(pk=job.pk).update(fruitless_starts=0, resumed_at=None)
            return False
        return True


def assist(job_id: UUID | str) -> None:
    job = EvaluatorJob.objects.in_context().get(pk=job_id)
    if job.status == Status.RUNNING:
        # Whatever fails the job, its leader meets as well and reports.
        with suppress(Interrupted, InputError):
            RUNNERS[job.revision.scorer.queue](job, False)


@transaction.atomic
def _start(job: EvaluatorJob) -> None:
    """Counts the start, and marks the job as running unless it is being cancelled."""
    evaluation = lock_evaluation(job.dataset_job.evaluation_id)
    job.refresh_from_db(from_queryset=EvaluatorJob.objects.in_context())
    if job.status != Status.CANCELLING:
        job.status = Status.RUNNING
        job.resumed_at = timezone.now()
        job.started_at = job.started_at or job.resumed_at
    job.resumed_items = job.worked_items
    job.fruitless_starts += 1
    job.save(
        update_fields=["status", "started_at", "resumed_at", "resumed_items", "fruitless_starts"]
    )
    update_parents(evaluation.pk)
    logger.info("Job %s is %s, with %d samples left", job.pk, job.status, job.remaining_items)


def _score(job: EvaluatorJob) -> Message | None:
    """Returns why the job had to stop, if it did."""
    if job.fruitless_starts > MAX_FRUITLESS_STARTS:
        return _broke_off(job)
    try:
        RUNNERS[job.revision.scorer.queue](job, True)
    except InputError as error:
        return error.message
    except (Interrupted, OperationalError, InterfaceError):
        raise  # A reconciler sends the job again once a worker and the database are back.
    except Exception as error:
        logger.exception("Job %s failed", job.pk)
        return Message("Scoring failed with an internal error: %(error)s", error=repr(error))
    return None


@transaction.atomic
def _give_up(job: EvaluatorJob) -> None:
    """Even closing the job kills its worker. It ends with its scores kept, but no summary."""
    evaluation = lock_evaluation(job.dataset_job.evaluation_id)
    EvaluatorJob.objects.filter(pk=job.pk).update(
        status=Status.FAILED, error=_broke_off(job).to_json(), finished_at=timezone.now()
    )
    update_parents(evaluation.pk)
    logger.error("Job %s could not be closed, and is marked as failed", job.pk)


def _broke_off(job: EvaluatorJob) -> Message:
    return Message(
        "The worker died, hung or lost the database %(count)s times in a row on this job, "
        "perhaps from lack of memory. Its log has the details.",
        count=job.fruitless_starts - 1,
    )
