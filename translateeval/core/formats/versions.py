"""What checking predictions needs to know of a stored dataset version."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from translateeval.core.records import SampleRecord


class Version(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def label(self) -> str: ...

    @property
    def target_language(self) -> str: ...

    @property
    def language_counts(self) -> Mapping[str, int]: ...

    def keys_by_id(self) -> Iterator[tuple[str, int, str]]:
        """Each sample's id, position and language, in id order by code point."""

    def ids_in_order(self, language: str | None) -> Iterator[str]:
        """The ids of one language, or of all, in file order."""

    def samples_near(self, stride: int, reach: int) -> Iterator[tuple[int, SampleRecord]]:
        """In file order, the samples within `reach` of a position that `stride` divides."""


def sample_count(version: Version) -> int:
    return sum(version.language_counts.values())
