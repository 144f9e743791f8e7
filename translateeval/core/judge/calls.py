"""A call to make, and how it ended."""

from dataclasses import dataclass, field
from typing import NamedTuple

from translateeval.core.judge.estimates import Tokens
from translateeval.core.judge.failures import Failure
from translateeval.core.judge.inputs import JudgeInput
from translateeval.core.judge.verdicts import Verdict


class Call(NamedTuple):
    position: int
    key: bytes
    sample: JudgeInput


@dataclass(frozen=True)
class Judged:
    """`tokens` covers all attempts; `raw_reply` is the last reply that had a body."""

    outcome: Verdict | Failure
    attempts: int = 1
    tokens: Tokens = field(default_factory=Tokens)
    tokens_estimated: bool = False
    raw_reply: str = ""
