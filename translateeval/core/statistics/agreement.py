"""How far two evaluators agree. Both must be turned so that higher is better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Means of the same scores, summed in another order, differ in their last digits.
_DECIMALS = 9


@dataclass(frozen=True)
class Correlation:
    """Over `pairs` translations. A coefficient is None where one side's scores never vary."""

    pairs: int
    pearson: float | None
    kendall: float | None


def correlate(first: NDArray, second: NDArray) -> Correlation:
    """Pearson's r and Kendall's tau-b, which allows for the many ties of a judge's scores."""
    from scipy.stats import kendalltau  # slow to import

    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return Correlation(len(first), None, None)
    pearson = float(np.corrcoef(first, second)[0, 1])
    return Correlation(len(first), pearson, float(kendalltau(first, second).statistic))


def pairwise_agreement(first: NDArray, second: NDArray) -> tuple[int, int]:
    """Of all pairs of runs: how many both evaluators put in the same order, and how many there are.

    The arguments hold a score per run. A tie agrees only with a tie.
    """
    left, right = np.triu_indices(len(first), k=1)
    orders = [np.sign(np.round(side[left] - side[right], _DECIMALS)) for side in (first, second)]
    return int(np.count_nonzero(orders[0] == orders[1])), len(left)


def percentile_ranks(scores: NDArray) -> NDArray:
    """Each score's place among all, from 0 to 1, with ties at their middle.

    This puts evaluators with different scales on one footing.
    """
    _, index, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(scores))[index]
