"""Many texts as one array of token numbers, split exactly as sacrebleu splits each of them."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from translateeval.core.metrics import authority

# A token of one character is numbered by its code point; longer tokens are numbered from here.
_FIRST_WORD = sys.maxunicode + 1
_LAST_SPACE = 0x3000

# The kinds of character for `zh`. Those before _LONE join their neighbours in one token.
_LETTER, _DIGIT, _STOP, _DASH, _LONE, _END, _SPACE = range(7)


@dataclass(frozen=True)
class Tokens:
    """`numbers` holds each text's tokens and then one spare place; `ends` indexes those places.

    Equal tokens have equal numbers.
    """

    numbers: NDArray[np.int64]
    ends: NDArray[np.int64]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.ends, prepend=-1) - 1


def characters(texts: Sequence[str]) -> Tokens:
    """Every character but white space, as chrF reads a text."""
    _, points, ends = _join(["".join(text.split()) for text in texts])
    return Tokens(points, ends)


def words(texts: Iterable[list[str]]) -> Tokens:
    """Texts that are already split."""
    flat: list[str] = []
    ends = []
    for text in texts:
        flat += text
        ends.append(len(flat))
        flat.append("")
    return Tokens(_number(flat), np.array(ends, dtype=np.int64))


def chinese(texts: Sequence[str]) -> Tokens:
    """The tokens of sacrebleu's `zh` tokenizer."""
    joined, points, ends = _join([text.strip() for text in texts])
    kinds = _kinds().take(points)
    kinds[ends] = _END
    _detach_dashes(kinds)
    _detach_stops(kinds)

    joins = kinds < _LONE
    continues = np.concatenate([[False], joins[1:] & joins[:-1]])
    # A word of several characters is one run of `continues`, and the character before it.
    borders = np.flatnonzero(continues[1:] != continues[:-1])
    firsts, lasts = borders[0::2], borders[1::2]
    spans = zip(firsts.tolist(), lasts.tolist(), strict=True)
    points[firsts] = _number([joined[first : last + 1] for first, last in spans])

    starts = np.flatnonzero(~continues & (kinds != _SPACE))
    return Tokens(points.take(starts), np.searchsorted(starts, ends))


def _detach_dashes(kinds: NDArray[np.uint8]) -> None:
    dashes = np.flatnonzero(kinds == _DASH)
    kinds[dashes[kinds[dashes - 1] == _DIGIT]] = _LONE


def _detach_stops(kinds: NDArray[np.uint8]) -> None:
    """A `.` or `,` stands alone where a character other than a digit precedes or follows it.

    sacrebleu's pattern for "precedes" uses up both characters, so in a run of stops it finds only
    every second one: `a..5` gives `a`, `.`, `.5`.
    """
    stops = np.flatnonzero(kinds == _STOP)
    # Index -1 is the last text's end, which serves as the first text's start.
    run_starts = np.maximum.accumulate(np.where(kinds[stops - 1] == _STOP, 0, stops))
    before, after = kinds[run_starts - 1], kinds[stops + 1]
    preceded = ((stops - run_starts) % 2 == 0) == ((before != _DIGIT) & (before != _END))
    followed = (after != _DIGIT) & (after != _END)
    kinds[stops[preceded | followed]] = _LONE


def _join(texts: list[str]) -> tuple[str, NDArray[np.int64], NDArray[np.int64]]:
    """The texts with a space after each: as a string, as code points, and where the spaces are."""
    joined = " ".join(texts) + " "
    points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    lengths = np.fromiter(map(len, texts), dtype=np.int64, count=len(texts))
    return joined, points.astype(np.int64), np.cumsum(lengths + 1) - 1


def _number(tokens: list[str]) -> NDArray[np.int64]:
    known: dict[str, int] = {}
    numbers = map(known.setdefault, tokens, count(_FIRST_WORD))
    return np.fromiter(numbers, dtype=np.int64, count=len(tokens))


@cache
def _kinds() -> NDArray[np.uint8]:
    kinds = np.full(sys.maxunicode + 1, _LETTER, dtype=np.uint8)
    kinds[authority.zh_lone_characters()] = _LONE
    kinds[[point for point in range(_LAST_SPACE + 1) if chr(point).isspace()]] = _SPACE
    kinds[ord("0") : ord("9") + 1] = _DIGIT
    kinds[[ord("."), ord(",")]] = _STOP
    kinds[ord("-")] = _DASH
    return kinds
