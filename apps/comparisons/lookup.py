"""Finds the results that a user means by a run's id and an evaluator's name."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404

from apps.evaluators.models import Evaluator, Revision
from apps.runs.models import EvaluatorJob, Run, Status
from translateeval.core.formats.faults import listed
from translateeval.core.messages import InputError, Message

DEFAULT_EVALUATOR = "BLEU"


def find_evaluator(name: str) -> Evaluator:
    """By its name in any case, or else the oldest whose unit it is: "BLEU" is the built-in one."""
    revisions = Revision.objects.select_related("evaluator").order_by("created_at")
    for fits in (
        lambda revision: revision.evaluator.name == name,
        lambda revision: revision.evaluator.name.casefold() == name.casefold(),
        lambda revision: (
            revision.scorer.metric("zh") and revision.scorer.scale.unit.lower() == name.lower()
        ),
    ):
        if found := next(filter(fits, revisions), None):
            return found.evaluator
    names = dict.fromkeys(revision.evaluator.name for revision in revisions)
    raise InputError(
        Message(
            "There is no evaluator “%(name)s”. There are %(names)s.",
            name=name,
            names=listed(names, 20),
        )
    )


def newest_first(**filters: object) -> QuerySet[EvaluatorJob]:
    return EvaluatorJob.objects.in_context().filter(**filters).order_by("-created_at")


def results_of(run: Run, evaluator: Evaluator) -> QuerySet[EvaluatorJob]:
    return newest_first(dataset_job__evaluation__run=run, revision__evaluator=evaluator)


def setup_of(job: EvaluatorJob) -> tuple[UUID, UUID | None]:
    """What was asked to do the scoring: an evaluator's revision, with its prompt."""
    return job.revision_id, job.prompt_version_id


def closest(jobs: Sequence[EvaluatorJob], other: EvaluatorJob | None = None) -> EvaluatorJob:
    """The first job that is fully scored and was scored like `other`, or the nearest to that."""
    return min(
        jobs,
        key=lambda job: (
            other is not None and job.version != other.version,
            other is not None and setup_of(job) != setup_of(other),
            not job.is_fully_scored,
            job.status != Status.COMPLETED,
        ),
    )


def find_results(
    ids: Sequence[UUID], evaluator: str | None = None, dataset_key: str | None = None
) -> list[EvaluatorJob]:
    """Each id is a result's or a run's. A run stands for its result that best fits the first."""
    known = EvaluatorJob.objects.in_context().in_bulk(ids)
    jobs: list[EvaluatorJob] = []
    for key in ids:
        first = jobs[0] if jobs else None
        jobs.append(known.get(key) or _result_of_run(key, evaluator, dataset_key, first))
    return jobs


def _result_of_run(
    run_id: UUID, name: str | None, dataset_key: str | None, first: EvaluatorJob | None
) -> EvaluatorJob:
    run = Run.objects.filter(pk=run_id).first()
    if run is None:
        raise Http404
    if first and not name:
        evaluator = first.revision.evaluator
    else:
        evaluator = find_evaluator(name or DEFAULT_EVALUATOR)
    dataset_key = dataset_key or (first.version.dataset.key if first else None)
    jobs = [j for j in results_of(run, evaluator) if dataset_key in (None, j.version.dataset.key)]
    if not jobs:
        raise InputError(no_result(run, evaluator, dataset_key))
    keys = sorted({job.version.dataset.key for job in jobs})
    if len(keys) > 1:
        raise InputError(
            Message(
                "“%(run)s” has results for several datasets. Choose one of %(keys)s.",
                run=run.name,
                keys=listed(keys, 20),
            )
        )
    return closest(jobs, first)


def no_result(run: Run, evaluator: Evaluator, dataset: str | None) -> Message:
    if dataset is None:
        return Message(
            "“%(run)s” has no result from “%(name)s”.", run=run.name, name=evaluator.name
        )
    return Message(
        "“%(run)s” has no result from “%(name)s” for %(dataset)s.",
        run=run.name,
        name=evaluator.name,
        dataset=dataset,
    )
