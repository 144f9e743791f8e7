"""Where reused scores came from, and when that should worry their reader."""

from collections.abc import Mapping
from dataclasses import dataclass

from apps.evaluators.models import PromptVersion, Revision
from apps.runs.models import EvaluatorJob
from translateeval.core.messages import Message


@dataclass(frozen=True)
class Origin:
    job: EvaluatorJob
    count: int


def origins_of(counts: Mapping[str, int]) -> list[Origin]:
    """`counts` holds reused scores by job id. The largest origin comes first."""
    jobs = EvaluatorJob.objects.in_context().filter(pk__in=list(counts)).order_by("created_at")
    return sorted((Origin(job, counts[str(job.pk)]) for job in jobs), key=lambda each: -each.count)


def reuse_warnings(
    origins: list[Origin], revision: Revision, prompt: PromptVersion | None
) -> list[Message]:
    other_prompt = [each for each in origins if each.job.prompt_version != prompt]
    other_revision = [
        each
        for each in origins
        if each.job.prompt_version == prompt and each.job.revision != revision
    ]
    warnings = []
    if other_prompt:
        warnings.append(
            Message(
                "Reused scores made with another prompt (%(prompts)s): %(count)s. "
                "Force rescoring to have them all made with this one.",
                count=sum(each.count for each in other_prompt),
                prompts=", ".join(sorted({str(each.job.prompt_version) for each in other_prompt})),
            )
        )
    if other_revision:
        warnings.append(
            Message(
                "Reused scores made with this prompt and model, but other settings "
                "(%(revisions)s): %(count)s.",
                count=sum(each.count for each in other_revision),
                revisions=", ".join(sorted({str(each.job.revision) for each in other_revision})),
            )
        )
    return warnings
