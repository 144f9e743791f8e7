"""The one way in which scores are written."""

import math
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

from django.db import connection, transaction
from django.db.models import F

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
    is_running = EvaluatorJob.objects.filter(pk=job.pk, status=Status.RUNNING).update(
        completed_items=F("completed_items") + len(values),
        cached_items=F("cached_items") + sum(columns.get("cached", ())),
        failed_items=F("failed_items") + columns["status"].count(ScoreStatus.FAILED),
        passed_items=F("passed_items") + int(passed.sum()),
        score_sum=F("score_sum") + math.fsum(values),
        fruitless_starts=0,
    )
    if is_running:
        types = {name: _type_of(name) for name in ("job_id", *columns)}
        copy_rows(Score, types, zip(repeat(job.pk), *columns.values()))
    return bool(is_running)


def _type_of(column: str) -> str:
    field: Any = Score._meta.get_field(column)
    return str(field.db_type(connection))
