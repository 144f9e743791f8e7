"""sacrebleu's own answers, one sentence at a time."""

from dataclasses import asdict

import sacrebleu

from translateeval.core.metrics.bleu import Bleu


def sacrebleu_twin(metric, **options):
    twin = sacrebleu.BLEU if isinstance(metric, Bleu) else sacrebleu.CHRF
    return twin(**asdict(metric), **options)


def sacrebleu_statistics(metric, translations, references):
    twin = sacrebleu_twin(metric)
    return [
        twin._extract_corpus_statistics([translation], [[text] for text in texts])[0]
        for translation, texts in zip(translations, references, strict=True)
    ]


def sacrebleu_scores(metric, statistics):
    twin = sacrebleu_twin(metric)
    return [twin._compute_score_from_stats(list(row)).score for row in statistics]


def read_lines(path):
    lines = path.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    return lines.removesuffix("\n").split("\n")
