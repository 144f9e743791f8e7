"""What every reference-based metric offers: counts per sentence, and scores from counts."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

PERFECT = 100.0


class Metric(Protocol):
    """Two results are tested against each other only if their metrics are equal (`==`)."""

    @property
    def width(self) -> int:
        """How many statistics a sentence has."""

    def count(
        self, translations: Sequence[str], references: Sequence[Sequence[str]]
    ) -> NDArray[np.int32]:
        """Each sample's sufficient statistics, in sacrebleu's order: shape (samples, width).

        `references[i]` holds the one or more references of sample i. Raises InputError where the
        two sequences differ in length or the tokenizer cannot be loaded.
        """

    def score(self, statistics: NDArray) -> NDArray[np.float64]:
        """A score from 0 to 100 for each row: one sentence's statistics, or a corpus's sum."""

    def signature(self, reference_count: int | None) -> str:
        """sacrebleu's signature. `reference_count` is None where it varies by sample."""


def snap_to_perfect(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rounding leaves a perfect match at 100.00000000000004, which `= 100` would not find."""
    return np.where(np.abs(scores - PERFECT) <= 1e-9, PERFECT, scores)
