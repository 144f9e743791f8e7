"""Ends a job: every sample gets a final row, and the figures are derived from the rows."""

import json
import logging
import math

import numpy as np
from django.db import connection, transaction
from django.utils import timezone

from apps.runs.aggregates import aggregates
from apps.runs.arrays import read_columns
from apps.runs.models import EvaluatorJob, PendingCall, Score, ScoreStatus, Status, Summary
from apps.runs.status import final_status, lock_evaluation, update_parents
from translateeval.core.messages import Message
from translateeval.web.tables import analyse, copy_rows

logger = logging.getLogger(__name__)


def finish_job(job: EvaluatorJob, *, error: Message | None = None) -> None:
    """Samples without a score are cancelled if that was asked for, or else fail with `error`."""
    analyse(Score)
    with transaction.atomic():
        evaluation = lock_evaluation(job.dataset_job.evaluation_id)
        job = EvaluatorJob.objects.in_context().select_for_update(of=["self"]).get(pk=job.pk)
        Score.objects.filter(job=job, status=ScoreStatus.RUNNING).delete()
        PendingCall.objects.filter(job=job).delete()
        if job.status == Status.CANCELLING:
            _close_the_rest(job, ScoreStatus.CANCELLED, None)
        elif error:
            job.error = error.to_json()
            _close_the_rest(job, ScoreStatus.FAILED, error)
        summarise(job)
        job.status = final_status(job)
        job.finished_at = timezone.now()
        job.save()
        update_parents(evaluation.pk)
    logger.info("Job %s ended as %s", job.pk, job.status)


def summarise(job: EvaluatorJob) -> None:
    """Rebuilds the stored summary, and sets the job's figures, from its rows."""
    columns = read_columns(job, absent=ScoreStatus.UNSCORED)
    counts = np.bincount(columns["status"], minlength=len(ScoreStatus)).tolist()
    values = columns["value"][columns["status"] == ScoreStatus.COMPLETED]
    job.completed_items = counts[ScoreStatus.COMPLETED]
    job.failed_items = counts[ScoreStatus.FAILED]
    job.cancelled_items = counts[ScoreStatus.CANCELLED]
    job.cached_items = int(columns["cached"].sum())
    job.passed_items = int(job.scale.passes(values, job.revision.default_threshold).sum())
    job.score_sum = math.fsum(values)
    figures, job.corpus_score = aggregates(job, columns["value"])
    Summary.objects.filter(job=job).delete()
    # The ORM would send the array as text, which takes eight times its size in memory.
    types = {"job_id": "uuid", "columns": "bytea", "aggregates": "jsonb"}
    copy_rows(Summary, types, [(job.pk, columns.tobytes(), figures)])


def _close_the_rest(job: EvaluatorJob, status: ScoreStatus, error: Message | None) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            """
            INSERT INTO runs_score (job_id, position, status, attempts, cause, error)
            SELECT %s, position, %s, 0, %s, %s::jsonb FROM generate_series(0, %s) AS position
            ON CONFLICT DO NOTHING
            """,
            [
                job.pk,
                status.value,
                "stopped" if error else "",
                json.dumps(error.to_json()) if error else None,
                job.total_items - 1,
            ],
        )
