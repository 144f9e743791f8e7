"""How well a run names the source language of each sample. Codes are compared exactly."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from translateeval.core.languages import language_tag

# A full matrix grows with the square of this.
MAX_MATRIX_LABELS = 1000


def _rate(part: int, whole: int) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class LanguageFigures:
    """`covered` samples of this language have a predicted one; `named` samples were given it."""

    source_language: str
    sample_count: int
    covered: int
    correct: int
    named: int

    @property
    def coverage(self) -> float | None:
        return _rate(self.covered, self.sample_count)

    @property
    def precision(self) -> float | None:
        return _rate(self.correct, self.named)

    @property
    def recall(self) -> float | None:
        return _rate(self.correct, self.covered)

    @property
    def recall_overall(self) -> float | None:
        return _rate(self.correct, self.sample_count)


@dataclass(frozen=True)
class Confusion:
    """`count` of the `true` language's `covered` samples were taken for `predicted`."""

    true: str
    predicted: str
    count: int
    covered: int

    @property
    def share(self) -> float:
        return self.count / self.covered


@dataclass(frozen=True)
class Identification:
    """Samples by true language, and those with a prediction by (true, predicted) language."""

    sample_counts: Mapping[str, int]
    pairs: Mapping[tuple[str, str], int]

    @cached_property
    def labels(self) -> list[str]:
        return sorted({*self.sample_counts, *(predicted for _, predicted in self.pairs)})

    @cached_property
    def by_language(self) -> list[LanguageFigures]:
        covered: Counter[str] = Counter()
        named: Counter[str] = Counter()
        for (true, predicted), count in self.pairs.items():
            covered[true] += count
            named[predicted] += count
        return [
            LanguageFigures(
                code,
                self.sample_counts.get(code, 0),
                covered[code],
                self.pairs.get((code, code), 0),
                named[code],
            )
            for code in self.labels
        ]

    @cached_property
    def cells(self) -> list[Confusion]:
        """Every pair that occurs, the right ones included, most frequent first."""
        covered = {row.source_language: row.covered for row in self.by_language}
        pairs = sorted(self.pairs.items(), key=lambda item: (-item[1], item[0]))
        return [Confusion(*pair, count, covered[pair[0]]) for pair, count in pairs]

    @cached_property
    def mistakes(self) -> list[Confusion]:
        return [cell for cell in self.cells if cell.true != cell.predicted]

    @cached_property
    def other_spellings(self) -> list[Confusion]:
        """Mistakes that may only be another code for the right language, as `deu` is for `de`."""
        return [
            cell
            for cell in self.mistakes
            if cell.predicted not in self.sample_counts
            and language_tag(cell.true).split("-")[0] == language_tag(cell.predicted).split("-")[0]
        ]

    @property
    def confusion_matrix(self) -> list[list[int]] | None:
        """Rows are true and columns predicted labels. None above MAX_MATRIX_LABELS."""
        if len(self.labels) > MAX_MATRIX_LABELS:
            return None
        return [[self.pairs.get((row, column), 0) for column in self.labels] for row in self.labels]

    @property
    def total(self) -> int:
        return sum(self.sample_counts.values())

    @property
    def covered(self) -> int:
        return sum(self.pairs.values())

    @property
    def correct(self) -> int:
        return sum(self.pairs.get((code, code), 0) for code in self.sample_counts)

    @property
    def coverage(self) -> float | None:
        return _rate(self.covered, self.total)

    @property
    def accuracy_on_covered(self) -> float | None:
        return _rate(self.correct, self.covered)

    @property
    def accuracy_overall(self) -> float | None:
        """A sample without a predicted language counts as wrong."""
        return _rate(self.correct, self.total)
