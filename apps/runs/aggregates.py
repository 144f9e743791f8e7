"""The figures of a finished job that no threshold changes: means and corpus scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apps.datasets.arrays import language_places
from apps.evaluators.types.base import MetricType
from apps.runs.arrays import statistics_of
from apps.runs.models import EvaluatorJob
from translateeval.core.metrics.base import Metric
from translateeval.core.tallies import macro_mean, micro, tally_groups

ALL_LANGUAGES = ""


def aggregates(
    job: EvaluatorJob, scores: NDArray[np.float64]
) -> tuple[list[dict[str, Any]], float | None]:
    """The API's aggregates, over scored samples only, and the overall corpus score if any."""
    by_language = tally_groups(scores, language_places(job.version.pk))
    groups = [
        (place, language, tally)
        for place, (language, tally) in enumerate(
            zip(
                [ALL_LANGUAGES, *job.version.languages],
                [micro(by_language), *by_language],
                strict=True,
            )
        )
        if tally.scored
    ]
    if not groups:
        return [], None

    def figure(name: str, language: str, value: float | None, count: int, **details: Any) -> Any:
        return {
            "metric_name": name,
            "source_language": language,
            "value": value,
            "sample_count": count,
            "unit": job.scale.unit,
            "details": details,
        }

    figures = [figure("sentence_mean", code, tally.mean, tally.scored) for _, code, tally in groups]
    figures.append(
        figure("macro_sentence_mean", ALL_LANGUAGES, macro_mean(by_language), len(groups) - 1)
    )
    scorer = job.revision.scorer
    if not isinstance(scorer, MetricType):
        return figures, None

    metric = scorer.metric(job.version.dataset.target_language)
    totals = _totals_by_language(job, metric)
    corpus = metric.score(np.vstack([totals.sum(axis=0), totals])).tolist()
    signature = metric.signature(job.version.reference_count)
    figures += [
        figure(scorer.corpus_name, code, corpus[place], tally.scored, signature=signature)
        for place, code, tally in groups
    ]
    return figures, corpus[0]


def corpus_figures(figures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The corpus scores among a job's aggregates. Only they have a signature."""
    return [figure for figure in figures if "signature" in figure["details"]]


def _totals_by_language(job: EvaluatorJob, metric: Metric) -> NDArray[np.int64]:
    places = language_places(job.version.pk)
    totals = np.zeros((len(job.version.languages), metric.width), np.int64)
    for positions, statistics in statistics_of(job, metric.width):
        for column, counts in enumerate(statistics.T):
            sums = np.bincount(places[positions], counts, minlength=len(totals))
            totals[:, column] += sums.astype(np.int64)
    return totals
