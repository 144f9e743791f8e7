"""Changing a budget, and going on with the jobs that it stopped."""

from django.db import transaction

from apps.runs.evaluations import retry_failed
from apps.runs.judging.spending import (
    budget_scope,
    is_out_of_budget,
    jobs_sharing_budget,
    spending,
)
from apps.runs.models import Budget, EvaluatorJob
from apps.runs.selection import check_budget
from apps.runs.status import lock_evaluation
from translateeval.core.messages import InputError, Message


@transaction.atomic
def set_budget(*, job: EvaluatorJob, tokens: int | None, cost: float | None) -> None:
    """The figures are totals, with what is spent already. None is no limit."""
    check_budget(job.revision, cost)
    lock_evaluation(job.dataset_job.evaluation_id)
    Budget.objects.filter(**budget_scope(job)).delete()
    if tokens or cost:
        Budget.objects.create(**budget_scope(job), tokens=tokens, cost=cost)
    stopped = [each for each in jobs_sharing_budget(job) if is_out_of_budget(each)]
    if stopped and (spent := spending(job)) and not spent.calls_left:
        raise InputError(Message("That much is spent already. Give a larger budget, or none."))
    for each in stopped:
        retry_failed(job=each)
