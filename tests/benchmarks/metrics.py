"""Sentence scores per second beside sacrebleu's, on one core.

    python -m tests.benchmarks.metrics FOLDER

FOLDER holds Chinese references in `ref.A.txt`, and line-aligned outputs in `systems/`.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

from tests.metrics.oracle import read_lines, sacrebleu_twin
from translateeval.core.metrics.bleu import Bleu
from translateeval.core.metrics.chrf import Chrf

PAIRS = 8000
ROUNDS = 5


def distinct_pairs(folder, round_number):
    """Real pairs, each text led by characters of its own, so that no cache can answer for it."""
    references = read_lines(folder / "ref.A.txt")
    pairs = [
        pair
        for system in sorted((folder / "systems").iterdir())
        for pair in zip(read_lines(system), references, strict=True)
    ]
    chosen = np.random.default_rng(round_number).choice(len(pairs), PAIRS)
    marks = [chr(0x4E00 + number) + chr(0x4E00 + round_number) for number in range(2 * PAIRS)]
    translations = [marks.pop() + pairs[index][0] for index in chosen]
    return translations, [[marks.pop() + pairs[index][1]] for index in chosen]


def time_both(metric, translations, references):
    """Processor seconds that sacrebleu and the batched counter take."""
    twin = sacrebleu_twin(metric)
    start = time.process_time()
    pairs = zip(translations, references, strict=True)
    expected = [twin.sentence_score(translation, texts).score for translation, texts in pairs]
    middle = time.process_time()
    scores = metric.score(metric.count(translations, references))
    end = time.process_time()
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)
    return middle - start, end - middle


def main(folder):
    print(f"{PAIRS:,} pairs, median of {ROUNDS} rounds, sentences per processor second")
    print(f"{'':8}{'sacrebleu':>10}{'batched':>10}{'times':>8}")
    for name, metric in {"BLEU zh": Bleu(), "chrF": Chrf(), "chrF++": Chrf(word_order=2)}.items():
        rounds = [time_both(metric, *distinct_pairs(folder, number)) for number in range(ROUNDS)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:8}{PAIRS / theirs:>10,.0f}{PAIRS / ours:>10,.0f}{theirs / ours:>8.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
