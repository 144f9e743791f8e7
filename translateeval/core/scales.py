"""The range and direction of an evaluator's scores."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from translateeval.core.messages import InputError, Message


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    unit: str
    higher_is_better: bool = True

    @property
    def sign(self) -> str:
        """How a passing score stands to the threshold."""
        return "≥" if self.higher_is_better else "≤"

    @property
    def step(self) -> float:
        """A round step that gives a slider about a hundred stops."""
        return float(10 ** round(math.log10((self.high - self.low) / 100)))

    @property
    def digits(self) -> int:
        """Two decimals on a scale of 10 or 100, and more on a shorter one such as COMET's."""
        length = self.high - self.low
        return 2 if length >= 4 else min(4 - math.floor(math.log10(length)), 9)

    def passes(self, scores: ArrayLike, threshold: float) -> NDArray[np.bool_]:
        """A score passes when it is at least as good as the threshold. NaN, no score, does not."""
        compare = np.greater_equal if self.higher_is_better else np.less_equal
        return np.asarray(compare(scores, threshold))

    def check(self, value: float) -> float:
        """Returns a threshold or a score to filter by, or raises InputError."""
        if not self.low <= value <= self.high:
            raise InputError(
                Message(
                    "%(value)s is outside this evaluator's scale, %(low)s to %(high)s.",
                    value=f"{value:g}",
                    low=f"{self.low:g}",
                    high=f"{self.high:g}",
                )
            )
        return value
