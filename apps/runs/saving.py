"""The one way in which scores are written."""

import math
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

from django.db import connection, transaction

from apps.runs.models import EvaluatorJob, Score, ScoreStatus, Status
from translateeval.web.tables import copy_rows


@transaction.atomic(savepoint=False)
def save_scores(job: EvaluatorJob, columns: Mapping[str, Sequence[Any]]) -> bool:
    """Adds rows, given as columns of `Score`, and the job's counts with them.

    `position`, `status` and `value` are required. Saves nothing and returns False if the job is
    no longer running. The job's row stays locked until the commit, so a job cannot end between
    this check and its rows.
    """
    values = [value for value in columns["value"] if value is not None]
    passed = job.scale.passes(values, job.revision.default_threshold)
    with connection.cursor() as cursor:
        # The ORM takes longer to word this than Postgres to run it, many times a second.
        cursor.execute(
            """
            UPDATE runs_evaluatorjob SET completed_items = completed_items + %s,
                cached_items = cached_items + %s, failed_items = failed_items + %s,
                passed_items = passed_items + %s, score_sum = score_sum + %s, fruitless_starts = 0
            WHERE id = %s AND status = %s
            """,
            [
                len(values),
                sum(columns.get("cached", ())),
                columns["status"].count(ScoreStatus.FAILED),
                int(passed.sum()),
                math.fsum(values),
                job.pk,
                Status.RUNNING.value,
            ],
        )
        is_running = cursor.rowcount
    if is_running:
        types = {name: _type_of(name) for name in ("job_id", *columns)}
        copy_rows(Score, types, zip(repeat(job.pk), *columns.values()))
    return bool(is_running)


def _type_of(column: str) -> str:
    field: Any = Score._meta.get_field(column)
    return str(field.db_type(connection))
