"""The figures of a run card. A failed entry is a blank translation, never a missing one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from translateeval.core.formats.text import normalise
from translateeval.core.messages import InputError
from translateeval.core.metrics.base import Metric
from translateeval.core.metrics.bleu import Bleu, tokenizer_for
from translateeval.core.metrics.chrf import Chrf
from translateeval.core.statistics import RESAMPLES, SEED, cluster_ids, interval
from translateeval.harness.entries import Entry, Testset
from translateeval.harness.outcomes import Outcome

PRIMARY_METRIC = "chrf_plus_plus"
BLEU_13A = "bleu_13a"
_FIGURES = (
    *(PRIMARY_METRIC, "chrf_plain", "bleu", BLEU_13A, "exact_matches", "exact_match_rate"),
    # Other tools' cards have these too.
    *("spbleu", "ter", "comet_score", "composite", "quality_tier"),
)


def score_run(testset: Testset, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """A figure that cannot be worked out here is null, as all are without the references."""
    return {
        "total": len(outcomes),
        "evaluated": len(outcomes),
        "errors": sum(outcome.error is not None for outcome in outcomes),
        "primary_metric": PRIMARY_METRIC,
        "scoring_standard": "standard/1",
        **dict.fromkeys(_FIGURES),
        "confidence_intervals": {},
        "sacrebleu_signatures": {},
        "by_segment": {},
        **_latencies(outcomes),
        **({} if testset.hides_references else _against_references(testset, outcomes)),
    }


def _against_references(testset: Testset, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    translations = [normalise(outcome.predicted) for outcome in outcomes]
    references = [tuple(map(normalise, entry.references)) for entry in testset.entries]
    metrics = _metrics(testset.target_language)
    counts = {name: metric.count(translations, references) for name, metric in metrics.items()}
    exact = np.array(
        [
            text.strip() in map(str.strip, texts)
            for text, texts in zip(translations, references, strict=True)
        ]
    )

    def figures(rows: NDArray) -> dict[str, Any]:
        return {
            "total": len(rows),
            "exact_matches": int(exact[rows].sum()),
            "exact_match_rate": float(exact[rows].mean()),
        } | {name: float(metrics[name].score(counts[name][rows].sum(axis=0))) for name in metrics}

    clusters = cluster_ids(texts[0] for texts in references)
    sizes = {len(texts) for texts in references}
    reference_count = sizes.pop() if len(sizes) == 1 else None
    return {
        **figures(np.arange(len(outcomes))),
        "confidence_intervals": {
            name: _interval(counts[name], metric, clusters) for name, metric in metrics.items()
        },
        "sacrebleu_signatures": {
            name: metric.signature(reference_count) for name, metric in metrics.items()
        },
        **{
            f"by_{tag}": {value: figures(rows) for value, rows in _groups(testset.entries, tag)}
            for tag in ("language", "segment", "difficulty", "domain")
        },
    }


def _metrics(target_language: str) -> dict[str, Metric]:
    """`bleu` has the target language's tokenizer, and is left out where that is not installed."""
    metrics: dict[str, Metric] = {
        PRIMARY_METRIC: Chrf(word_order=2),
        "chrf_plain": Chrf(),
        "bleu": Bleu(tokenizer_for(target_language), effective_order=False),
        BLEU_13A: Bleu("13a", effective_order=False),
    }
    try:
        metrics["bleu"].signature(1)
    except InputError:
        del metrics["bleu"]
    return metrics


def _interval(counts: NDArray, metric: Metric, clusters: NDArray) -> dict[str, Any] | None:
    found = interval(counts, metric.score, clusters)
    return found and {**found._asdict(), "level": 0.95, "resamples": RESAMPLES, "seed": SEED}


def _groups(entries: Sequence[Entry], tag: str) -> list[tuple[str, NDArray]]:
    rows = defaultdict(list)
    for row, entry in enumerate(entries):
        value = entry.language if tag == "language" else entry.fields.get(tag)
        if value not in (None, ""):
            rows[str(value)].append(row)
    return [(value, np.array(rows[value])) for value in sorted(rows)]


def _latencies(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    names = ("avg_latency_seconds", "median_latency_seconds", "p95_latency_seconds")
    seconds = [each.latency_s for each in outcomes if each.latency_s is not None and not each.error]
    if not seconds:
        return dict.fromkeys(names)
    values = (np.mean(seconds), *np.quantile(seconds, [0.5, 0.95]))
    return {name: round(float(value), 6) for name, value in zip(names, values, strict=True)}
