"""What the queue's page and routes read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Min, Q, QuerySet
from rest_framework import serializers

from apps.accounts.models import User
from apps.runs.models import Evaluation, EvaluatorJob, Score, ScoreStatus
from apps.runs.queue.errors import error_for
from apps.runs.serializers import with_jobs
from apps.runs.status import GROUPS
from translateeval.core.messages import Message
from translateeval.web.paging import PageQuery

SEARCHED = ("name", "model_family", "checkpoint_name", "platform")


class QueueQuery(PageQuery):
    group = serializers.ChoiceField(list(GROUPS), default="all")
    q = serializers.CharField(
        required=False, max_length=240, help_text="In the run, family, checkpoint or platform"
    )
    task_id = serializers.UUIDField(required=False)
    submission_id = serializers.UUIDField(required=False)


def newest_evaluations() -> QuerySet[Evaluation]:
    return with_jobs(Evaluation.objects.order_by("-created_at", "pk"))


def matching_evaluations(query: Mapping[str, Any]) -> QuerySet[Evaluation]:
    """For a validated `QueueQuery`."""
    found = newest_evaluations().filter(status__in=GROUPS[query["group"]])
    if "task_id" in query:
        found = found.filter(pk=query["task_id"])
    if "submission_id" in query:
        found = found.filter(run=query["submission_id"])
    if "q" in query:
        in_any = Q()
        for name in SEARCHED:
            in_any |= Q(**{f"run__{name}__icontains": query["q"]})
        found = found.filter(in_any)
    return found


@dataclass(frozen=True)
class FailureGroup:
    cause: str
    count: int
    message: Message | None
    """The error of the group's first sample."""


def failure_groups(job: EvaluatorJob, user: User) -> list[FailureGroup]:
    """The job's failed samples by cause, the commonest first."""
    if not job.failed_items:
        return []
    failed = Score.objects.filter(job=job, status=ScoreStatus.FAILED)
    groups = list(
        failed.values_list("cause")
        .annotate(count=Count("position"), first=Min("position"))
        .order_by("-count", "cause")
    )
    firsts = failed.filter(position__in=[first for _, _, first in groups])
    errors = dict(firsts.values_list("position", "error"))
    return [
        FailureGroup(cause, count, error_for(user, job, errors.get(first)))
        for cause, count, first in groups
    ]
