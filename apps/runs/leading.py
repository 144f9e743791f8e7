"""One worker leads a job from start to end. Others may help with its samples."""

import logging
from collections.abc import Callable
from uuid import UUID

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from apps.runs.counting import score_with_metric
from apps.runs.finishing import finish_job
from apps.runs.models import ACTIVE, EvaluatorJob, Status
from apps.runs.status import lock_evaluation, update_parents
from translateeval.core.messages import InputError, Message
from translateeval.web.locks import holding
from translateeval.web.queues import METRICS

logger = logging.getLogger(__name__)

MAX_FRUITLESS_STARTS = 4

# Called as runner(job, leading). For the leader it returns once every sample has a row or the
# job is no longer running, and it raises InputError to fail the rest with that message.
RUNNERS: dict[str | None, Callable[[EvaluatorJob, bool], None]] = {METRICS: score_with_metric}


def lead(job_id: UUID | str) -> bool:
    """Scores and closes the job. False if another leads it, or an earlier job is unfinished."""
    with holding(job_id) as is_leader:
        if not is_leader:
            return False
        job = EvaluatorJob.objects.in_context().get(pk=job_id)
        if not job.is_active:
            return True
        if job.dataset_job.evaluator_jobs.filter(status__in=ACTIVE, order__lt=job.order).exists():
            return False
        finish_job(job, error=_score(job) if _start(job) else None)
        return True


def assist(job_id: UUID | str) -> None:
    job = EvaluatorJob.objects.in_context().get(pk=job_id)
    if job.status == Status.RUNNING:
        RUNNERS[job.revision.scorer.queue](job, False)


@transaction.atomic
def _start(job: EvaluatorJob) -> bool:
    """Marks the job as running, unless it is being cancelled."""
    evaluation = lock_evaluation(job.dataset_job.evaluation_id)
    job.refresh_from_db(fields=["status", "started_at", "fruitless_starts"])
    if job.status == Status.CANCELLING:
        return False
    job.status = Status.RUNNING
    job.started_at = job.started_at or timezone.now()
    job.fruitless_starts += 1
    job.save(update_fields=["status", "started_at", "fruitless_starts"])
    update_parents(evaluation.pk)
    return True


def _score(job: EvaluatorJob) -> Message | None:
    """Returns why the job had to stop, if it did."""
    if job.fruitless_starts > MAX_FRUITLESS_STARTS:
        return Message(
            "The worker died %(count)s times in a row on this job, perhaps from lack of memory.",
            count=MAX_FRUITLESS_STARTS,
        )
    try:
        RUNNERS[job.revision.scorer.queue](job, True)
    except InputError as error:
        return error.message
    except (OperationalError, InterfaceError):
        raise  # The database is away. A reconciler sends the job again once it is back.
    except Exception as error:
        logger.exception("Job %s failed", job.pk)
        return Message("Scoring failed with an internal error: %(error)s", error=repr(error))
    return None
