"""Wakes workers. Tasks are named, not imported: they import the services that call this."""

from uuid import UUID

from celery import chain, signature

from apps.runs.models import ACTIVE, EvaluatorJob, Status
from translateeval.web.locks import held_keys, lock_key
from translateeval.web.queues import METRICS, send


def queue_of(job: EvaluatorJob) -> str | None:
    """Closing a cancelled job is quick, so it does not wait in line behind judges."""
    return METRICS if job.status == Status.CANCELLING else job.revision.scorer.queue


def _active_jobs(**filters: object) -> list[EvaluatorJob]:
    jobs = EvaluatorJob.objects.filter(status__in=ACTIVE, **filters)
    return list(
        jobs.select_related("revision__evaluator").order_by("dataset_job__created_at", "order")
    )


def dispatch(dataset_job_id: UUID) -> None:
    """Sends the chain of a dataset job's unfinished evaluators, after the transaction commits."""
    links = [
        signature("apps.runs.tasks.lead_job", [str(job.pk)], immutable=True, queue=queue_of(job))
        for job in _active_jobs(dataset_job=dataset_job_id)
    ]
    if links:
        send(chain(*links))


def ask_for_help(job: EvaluatorJob) -> None:
    """Invites one more worker to share a large job. That worker invites the next."""
    send(signature("apps.runs.tasks.help_with_job", [str(job.pk)], queue=queue_of(job)))


def dispatch_abandoned(queue: str) -> None:
    """Sends each chain whose next job belongs on this queue, and which no worker is leading."""
    next_jobs: dict[UUID, EvaluatorJob] = {}
    for job in _active_jobs():
        next_jobs.setdefault(job.dataset_job_id, job)
    held = held_keys() if next_jobs else set()
    for job in next_jobs.values():
        if queue_of(job) == queue and lock_key(job.pk) not in held:
            dispatch(job.dataset_job_id)
