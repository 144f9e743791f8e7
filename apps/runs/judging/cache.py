"""Finds verdicts that were already paid for."""

from typing import NamedTuple
from uuid import UUID

from apps.evaluators.models import PromptVersion, Revision
from apps.runs.models import Caller, EvaluatorJob
from translateeval.web.tables import fetch_binary


class Cached(NamedTuple):
    origin_id: UUID  # the job that made the call
    score: float
    reason: str
    input_tokens: int
    output_tokens: int


def newest_verdicts(
    keys: list[bytes], revision: Revision, prompt: PromptVersion | None
) -> dict[bytes, Cached]:
    """The newest verdict under each key that the revision's cache policy accepts."""
    rows = fetch_binary(
        """
        SELECT DISTINCT ON (key) key, job_id, score, reason, input_tokens, output_tokens
        FROM runs_judgement
        WHERE key = ANY(%s::bytea[]) AND (%s OR job_id IN (
            SELECT id FROM runs_evaluatorjob WHERE revision_id = %s AND prompt_version_id = %s
        ))
        ORDER BY key, id DESC
        """,
        [keys, ignores_prompt(revision), revision.pk, prompt and prompt.pk],
    )
    return {row[0]: Cached(*row[1:]) for row in rows}


def ignores_prompt(revision: Revision) -> bool:
    return bool(revision.scorer.settings.cache_policy == "content_model")


def reusable(job: EvaluatorJob, keys: list[bytes]) -> dict[bytes, Cached]:
    if job.dataset_job.evaluation.force_reevaluate:
        return {}
    return newest_verdicts(keys, job.revision, job.prompt_version)


def lenders(job: EvaluatorJob) -> list[UUID]:
    """The other jobs that are making calls now, and whose verdicts this one would reuse."""
    if job.dataset_job.evaluation.force_reevaluate:
        return []
    callers = Caller.objects.exclude(job=job)
    if not ignores_prompt(job.revision):
        callers = callers.filter(
            job__revision=job.revision_id, job__prompt_version=job.prompt_version_id
        )
    return list(callers.values_list("job_id", flat=True))
