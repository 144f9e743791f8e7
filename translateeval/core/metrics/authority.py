"""Everything taken from sacrebleu, private names included. It is imported only when first used."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cache
from typing import Any

from translateeval.core.messages import InputError, Message

# Each tokenizer's name, and the package that it needs beyond sacrebleu.
TOKENIZER_PACKAGES = {
    "zh": None,
    "13a": None,
    "intl": None,
    "char": None,
    "none": None,
    "ja-mecab": "sacrebleu[ja]",
    "ko-mecab": "sacrebleu[ko]",
    "spm": "sentencepiece",
    "flores101": "sentencepiece",
    "flores200": "sentencepiece",
    "spBLEU-1K": "sentencepiece",
}


def bleu_words(tokenize: str) -> Callable[[str], list[str]]:
    """The function that splits a sentence into BLEU's tokens."""
    preprocess = _bleu(tokenize)._preprocess_segment
    return lambda sentence: preprocess(sentence).split()


def chrf_words() -> Callable[[str], list[str]]:
    """The function that splits a sentence into the words of chrF++."""
    from sacrebleu import CHRF

    return CHRF()._remove_punctuation


def bleu_signature(reference_count: int | None, tokenize: str, **settings: Any) -> str:
    return _signature(_bleu(tokenize, **settings), reference_count)


def chrf_signature(reference_count: int | None, **settings: Any) -> str:
    from sacrebleu import CHRF

    return _signature(CHRF(**settings), reference_count)


def zh_lone_characters() -> list[int]:
    """The code points that the `zh` tokenizer always makes a token of their own."""
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp
    from sacrebleu.tokenizers.tokenizer_zh import _UCODE_RANGES

    symbols = TokenizerRegexp()._re[0][0]
    lone = [point for point in range(128) if symbols.match(chr(point))]
    # Some bounds are two characters long by mistake, and published scores rest on it: "\u20000"
    # takes in general punctuation instead of Extension B. So compare as strings, as it does.
    points = range(sys.maxunicode + 1)
    for first, last in _UCODE_RANGES:
        lone += points[bisect_left(points, first, key=chr) : bisect_right(points, last, key=chr)]
    return lone


@cache
def _bleu(tokenize: str, **settings: Any) -> Any:
    from sacrebleu import BLEU

    if tokenize not in TOKENIZER_PACKAGES:
        raise InputError(Message("There is no tokenizer named %(name)s.", name=tokenize))
    try:
        return BLEU(tokenize=tokenize, **settings)
    except (ImportError, RuntimeError) as error:
        raise InputError(
            Message(
                'BLEU\'s tokenizer %(name)s is not installed. Run pip install "%(package)s" in '
                "the server's environment and restart it, or choose the tokenizer char.",
                name=tokenize,
                package=TOKENIZER_PACKAGES[tokenize] or "sacrebleu",
            )
        ) from error
    except OSError as error:
        raise InputError(
            Message(
                "The model of BLEU's tokenizer %(name)s could not be downloaded (%(cause)s). "
                "Copy the folder ~/.sacrebleu/models from a machine that has it.",
                name=tokenize,
                cause=str(error),
            )
        ) from error


def _signature(metric: Any, reference_count: int | None) -> str:
    # Built from a copy of the settings, because threads share the cached metric.
    settings = {**vars(metric), "num_refs": -1 if reference_count is None else reference_count}
    return str(metric._SIGNATURE_TYPE(settings))
