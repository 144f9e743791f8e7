"""What a verification finds."""

from dataclasses import dataclass
from typing import Literal

from django.db.models import Model


@dataclass(frozen=True)
class Fault:
    id: str
    name: str
    state: Literal["damaged", "stale", "rebuilt"]
    """The record itself is damaged; what is derived from it is stale until it is rebuilt."""
    problem: str


def damaged(subject: Model, problem: str) -> Fault:
    return Fault(str(subject.pk), str(subject), "damaged", problem)


def stale(subject: Model, problem: str, *, rebuilt: bool) -> Fault:
    return Fault(str(subject.pk), str(subject), "rebuilt" if rebuilt else "stale", problem)
