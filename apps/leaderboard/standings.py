"""A board's intervals and rank ranges, which a worker computes once for each set of entries."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from apps.comparisons.groups import LANGUAGE, OVERALL, groups_of
from apps.comparisons.kept import Jobs, kept
from apps.comparisons.measures import headline_measure, higher_is_better, rows_of, scorer_of
from apps.comparisons.samples import reference_clusters
from translateeval.core.statistics import Interval, RankRange, interval, rank_ranges


@dataclass(frozen=True)
class Standing:
    interval: Interval | None
    ranks: RankRange


@kept
def standings(jobs: Jobs, *, language: str = OVERALL) -> list[Standing]:
    """One for each job, in their order. The jobs are complete, and measure alike."""
    first, version = jobs[0], jobs[0].version
    measure = headline_measure(first)
    positions = np.flatnonzero(groups_of(version, LANGUAGE).holds(language))
    score, clusters = scorer_of(first, measure), reference_clusters(version)[positions]
    intervals = []

    def rows_of_each() -> Iterator[NDArray]:
        for job in jobs:
            rows = rows_of(job, measure, None, version, positions)
            intervals.append(interval(rows, score, clusters))
            yield rows

    ranges = rank_ranges(
        rows_of_each(), score, clusters, higher_is_better=higher_is_better(first, measure)
    )
    return [Standing(*parts) for parts in zip(intervals, ranges, strict=True)]
