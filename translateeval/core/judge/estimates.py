"""Counting tokens and money, without the judge's tokenizer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from translateeval.core.judge.settings import JudgeSettings

# A verdict with a one-sentence reason, from a judge that does not think aloud.
_TYPICAL_ANSWER_TOKENS = 50
_TOKENS_AROUND_A_MESSAGE = 5


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input + other.input, self.output + other.output)

    def __mul__(self, factor: float) -> "Tokens":
        return Tokens(round(self.input * factor), round(self.output * factor))

    @property
    def total(self) -> int:
        return self.input + self.output

    def cost(self, settings: JudgeSettings) -> float | None:
        """In the settings' currency; None where they have no prices."""
        if settings.input_price is None or settings.output_price is None:
            return None
        return (self.input * settings.input_price + self.output * settings.output_price) / 1e6


def estimate_call(messages: Iterable[dict[str, str]], settings: JudgeSettings) -> Tokens:
    """A rough figure: four ASCII characters a token, and three bytes of anything else.

    Tokenizers differ by a factor of two and more on rare scripts.
    """
    tokens = 0.0
    for message in messages:
        ascii_bytes = len(message["content"].encode("ascii", "ignore"))
        other_bytes = len(message["content"].encode()) - ascii_bytes
        tokens += _TOKENS_AROUND_A_MESSAGE + ascii_bytes / 4 + other_bytes / 3
    return Tokens(math.ceil(tokens), min(_TYPICAL_ANSWER_TOKENS, settings.max_tokens))
