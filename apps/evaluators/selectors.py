"""Evaluators and prompts, loaded with all that their lists show."""

from django.db.models import Count, Prefetch, Q, QuerySet

from apps.evaluators.models import Evaluator, Prompt, PromptVersion


def evaluators() -> QuerySet[Evaluator]:
    return Evaluator.objects.prefetch_related("revisions", "keys").order_by("name")


def prompts() -> QuerySet[Prompt]:
    """Each version has `job_count`, and `result_count` for the jobs that have scores."""
    versions = PromptVersion.objects.annotate(
        job_count=Count("jobs"), result_count=Count("jobs", filter=Q(jobs__completed_items__gt=0))
    ).order_by("-number")
    return Prompt.objects.prefetch_related(Prefetch("versions", versions)).order_by("name")
