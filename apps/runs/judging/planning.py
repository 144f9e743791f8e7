"""Before any call: scores what needs none, and lists one call for each distinct input left."""

from django.db import connection, transaction

from apps.runs.judging.cache import reusable
from apps.runs.judging.inputs import stored_inputs
from apps.runs.judging.recording import lock_if_running, record_without_calls
from apps.runs.models import EvaluatorJob, PendingCall, Score, Usage
from apps.runs.pending import spans
from translateeval.web.stopping import Interrupted, is_stopping
from translateeval.web.tables import analyse

SPAN = 2000


def plan_calls(job: EvaluatorJob) -> None:
    """Goes on where an earlier leader left off. Returns early if the job is cancelled."""
    Usage.objects.get_or_create(job=job)
    planned = _last_planned(job)
    for span in spans(job.total_items, SPAN):
        if is_stopping():
            raise Interrupted
        if span[-1] <= planned:
            continue
        rows = Score.objects.filter(job=job, position__range=(span[0], span[-1]))
        done = set(rows.values_list("position", flat=True))
        positions = [position for position in span if position > planned and position not in done]
        if positions and not _plan(job, positions):
            return
    analyse(PendingCall)


def _last_planned(job: EvaluatorJob) -> int:
    """Spans are planned in order, so every sample up to this one has a score or a pending call."""
    with connection.cursor() as cursor:
        cursor.execute(
            """
            SELECT coalesce(max(positions[cardinality(positions)]), -1)
            FROM runs_pendingcall WHERE job_id = %s
            """,
            [job.pk],
        )
        return int(cursor.fetchone()[0])


def _plan(job: EvaluatorJob, positions: list[int]) -> bool:
    model = job.revision.scorer.settings.model
    inputs = stored_inputs(job.dataset_job.prediction_set, positions)
    keys = {at: sample.cache_key(model) for at, sample in inputs.items() if not sample.is_blank}
    hits = reusable(job, list(keys.values()))
    missed = {at: key for at, key in keys.items() if key not in hits}
    with transaction.atomic(), connection.cursor() as cursor:
        if not lock_if_running(job):
            return False
        record_without_calls(
            job,
            reused={at: hits[key] for at, key in keys.items() if key in hits},
            blank=[at for at in inputs if at not in keys],
        )
        cursor.execute(
            """
            INSERT INTO runs_pendingcall AS call (job_id, position, key, positions)
            SELECT %s, min(position), key, array_agg(position ORDER BY position)
            FROM unnest(%s::int[], %s::bytea[]) AS missed (position, key)
            GROUP BY key ORDER BY min(position)
            ON CONFLICT (job_id, key) DO UPDATE SET positions = call.positions || excluded.positions
            """,
            [job.pk, list(missed), list(missed.values())],
        )
    return True
