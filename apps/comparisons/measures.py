"""A result's scores as rows that add up to a corpus score, a mean or a pass rate."""

from collections.abc import Sequence

import numpy as np
from django.db import models
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from apps.comparisons.samples import counterparts
from apps.datasets.models import DatasetVersion
from apps.runs.arrays import columns_of, statistics_of
from apps.runs.models import EvaluatorJob
from translateeval.core.messages import InputError, Message
from translateeval.core.metrics.base import Metric
from translateeval.core.statistics import Scorer, mean_score, mean_statistics


class Measure(models.TextChoices):
    CORPUS = "corpus", _("Corpus score")
    MEAN = "mean", _("Mean")
    PASS_RATE = "pass_rate", _("Pass rate")


def metric_of(job: EvaluatorJob) -> Metric | None:
    return job.revision.scorer.metric(job.version.dataset.target_language)


def headline_measure(job: EvaluatorJob) -> Measure:
    return Measure.CORPUS if metric_of(job) else Measure.MEAN


def choose_measure(job: EvaluatorJob, given: str | None) -> str:
    if given == Measure.CORPUS and not metric_of(job):
        name = job.revision.evaluator.name
        raise InputError(Message("“%(name)s” has no corpus score. Choose the mean.", name=name))
    return given or headline_measure(job).value


def measure_alike(job: EvaluatorJob, other: EvaluatorJob) -> bool:
    """Whether a difference between their scores has a unit at all."""
    return job.scale == other.scale and metric_of(job) == metric_of(other)


def higher_is_better(job: EvaluatorJob, measure: str) -> bool:
    return measure == Measure.PASS_RATE or job.scale.higher_is_better


def scores_on(job: EvaluatorJob, version: DatasetVersion) -> NDArray[np.float64]:
    """The job's score for each sample of a version, which may be another than its own; else NaN."""
    scores = columns_of(job)["value"]
    if version == job.version:
        return scores
    positions = counterparts(version, job.version)
    return np.where(positions >= 0, scores[positions], np.nan)


def scored_by_all(jobs: Sequence[EvaluatorJob]) -> NDArray[np.bool_]:
    """For each sample of the first job's version, whether every job has scored it."""
    shared = np.ones(jobs[0].total_items, bool)
    for job in jobs:
        shared &= ~np.isnan(scores_on(job, jobs[0].version))
    return shared


def scorer_of(job: EvaluatorJob, measure: str) -> Scorer:
    metric = metric_of(job)
    return metric.score if metric and measure == Measure.CORPUS else mean_score


def rows_of(
    job: EvaluatorJob,
    measure: str,
    threshold: float | None,
    version: DatasetVersion,
    positions: NDArray,
) -> NDArray:
    """A row for each of these samples of `version`, for `scorer_of` to score.

    Only a pass rate needs a threshold, and only a pass rate allows samples without a score.
    """
    metric = metric_of(job)
    if metric and measure == Measure.CORPUS:
        return _statistics(job, metric.width, counterparts(version, job.version)[positions])
    scores = scores_on(job, version)[positions]
    return mean_statistics(scores if threshold is None else job.scale.passes(scores, threshold))


def _statistics(job: EvaluatorJob, width: int, positions: NDArray) -> NDArray:
    slots = np.full(job.total_items, -1, np.int32)
    slots[positions] = np.arange(len(positions))
    # Counts are small, and a million rows of chrF++ as int32 would take 96 MB for each run.
    rows = np.zeros((len(positions), width), np.uint16)
    for found, statistics in statistics_of(job, width):
        if statistics.max(initial=0) > np.iinfo(rows.dtype).max:
            rows = rows.astype(np.int32)
        wanted = slots[found] >= 0
        rows[slots[found][wanted]] = statistics[wanted]
    return rows
