"""chrF (Popović, 2015) and, with `word_order=2`, chrF++ (Popović, 2017), equal to sacrebleu's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from translateeval.core.metrics import authority, ngrams, tokens
from translateeval.core.metrics.base import snap_to_perfect


@dataclass(frozen=True)
class Chrf:
    """A row of statistics: translation, reference and match counts of each order in turn."""

    char_order: int = 6
    word_order: int = 0
    beta: int = 2

    @property
    def width(self) -> int:
        return 3 * (self.char_order + self.word_order)

    def count(
        self, translations: Sequence[str], references: Sequence[Sequence[str]]
    ) -> NDArray[np.int32]:
        """A sample with several references keeps the counts of the first that scores best."""
        ngrams.check_samples(translations, references)
        if all(len(texts) == 1 for texts in references):
            return ngrams.count_in_batches(translations, references, self._count_pairs, self.width)
        sizes = np.array([len(texts) for texts in references])
        samples = np.repeat(np.arange(len(sizes)), sizes)
        pairs = self.count(
            [translations[sample] for sample in samples.tolist()],
            [(text,) for texts in references for text in texts],
        )
        best_first = np.lexsort((-self._f_score(pairs), samples))
        return np.asarray(pairs[best_first[np.cumsum(sizes) - sizes]])

    def score(self, statistics: NDArray) -> NDArray[np.float64]:
        return snap_to_perfect(self._f_score(statistics))

    def signature(self, reference_count: int | None) -> str:
        return authority.chrf_signature(reference_count, **asdict(self))

    def _count_pairs(self, batch: ngrams.Batch) -> NDArray[np.int64]:
        characters = _count_orders(batch, tokens.characters(batch.texts), self.char_order)
        if not self.word_order:
            return characters
        words = tokens.words(map(authority.chrf_words(), batch.texts))
        return np.hstack([characters, _count_orders(batch, words, self.word_order)])

    def _f_score(self, statistics: NDArray) -> NDArray[np.float64]:
        # sacrebleu's operations in sacrebleu's order: the last bit can choose the best reference.
        columns = np.moveaxis(np.asarray(statistics, dtype=np.float64), -1, 0)
        precision, recall, used = np.zeros((3, *columns.shape[1:]))
        weight = self.beta**2
        with np.errstate(divide="ignore", invalid="ignore"):
            for translation, reference, matched in zip(
                columns[0::3], columns[1::3], columns[2::3], strict=True
            ):
                usable = (translation > 0) & (reference > 0)
                precision += np.where(usable, matched / translation, 0)
                recall += np.where(usable, matched / reference, 0)
                used += usable
            precision, recall = precision / used, recall / used
            scores = (1 + weight) * precision * recall / (weight * precision + recall)
        return np.where(recall > 0, 100 * scores, 0.0)


def _count_orders(batch: ngrams.Batch, split: tokens.Tokens, orders: int) -> NDArray[np.int64]:
    totals = ngrams.totals(split.lengths, orders)
    translation, reference = totals[0::2], totals[1::2]
    # sacrebleu leaves out the n-grams of an order that the reference is too short to have.
    counts = [translation * (reference > 0), reference, ngrams.matches(batch, split, orders)]
    return np.stack(counts, axis=-1).reshape(len(reference), 3 * orders)
