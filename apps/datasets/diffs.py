"""What changed between two stored versions."""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from apps.datasets.models import DatasetVersion, Sample
from apps.datasets.samples import samples_by
from translateeval.core.differences import Span, mark_differences
from translateeval.core.formats.diff import Change, Fingerprint, changes
from translateeval.web.paging import Page, page_slice

LABELS = {
    Change.ADDED: _("Added"),
    Change.REMOVED: _("Removed"),
    Change.SOURCE: _("Source changed"),
    Change.REFERENCE: _("Reference changed"),
    Change.BOTH: _("Source and reference changed"),
}
KINDS = list(Change)

# Postgres hashes the texts, so that they need not travel.
_SOURCE_MARK = RawSQL("hash_array_extended(ARRAY[language, source], 0)", [])
_REFERENCE_MARK = RawSQL("hash_array_extended(reference || extra_references, 0)", [])


@dataclass(frozen=True)
class Diff:
    """For each id of either version, in id order: its place in KINDS, and its two positions.

    The position is -1 in the version that lacks the id.
    """

    kinds: NDArray[np.uint8]
    old_positions: NDArray[np.int32]
    new_positions: NDArray[np.int32]

    def places_of(self, change: str) -> NDArray[np.intp]:
        """With "", every change. A change of both sides is a change of each side too."""
        wanted = [Change(change)] if change else list(LABELS)
        if change in (Change.SOURCE, Change.REFERENCE):
            wanted.append(Change.BOTH)
        return np.flatnonzero(np.isin(self.kinds, [KINDS.index(kind) for kind in wanted]))


@lru_cache(maxsize=4)
def diff_of(old: DatasetVersion, new: DatasetVersion) -> Diff:
    """One pass over both versions. Cached, since neither can change."""
    in_old, in_new = array("i"), array("i")
    found = changes(_fingerprints(old, in_old), _fingerprints(new, in_new))
    places = {kind: place for place, kind in enumerate(KINDS)}
    kinds = np.fromiter((places[change] for _id, change in found), np.uint8)
    old_positions, new_positions = np.full((2, len(kinds)), -1, np.int32)
    old_positions[kinds != places[Change.ADDED]] = in_old
    new_positions[kinds != places[Change.REMOVED]] = in_new
    return Diff(kinds, old_positions, new_positions)


def _fingerprints(version: DatasetVersion, positions: "array[int]") -> Iterator[Fingerprint]:
    """In id order. Each sample's position is appended to `positions` on the way."""
    samples = Sample.objects.filter(version=version).order_by("sample_id")
    rows = samples.values_list("position", "sample_id", _SOURCE_MARK, _REFERENCE_MARK)
    for position, sample_id, source, reference in rows.iterator(chunk_size=10_000):
        positions.append(position)
        yield sample_id, source, reference


@dataclass(frozen=True)
class Side:
    """A sample in one version, with what the other version lacks marked."""

    sample: Sample
    source: list[Span]
    references: list[list[Span]]


@dataclass(frozen=True)
class ChangedSample:
    change: Change
    old: Side | None
    new: Side | None

    @property
    def label(self) -> str:
        return str(LABELS[self.change])


def changed_page(
    old: DatasetVersion, new: DatasetVersion, query: Mapping[str, Any]
) -> Page[ChangedSample]:
    diff = diff_of(old, new)
    places = diff.places_of(query["change"])
    shown = places[page_slice(query)]
    before, after = diff.old_positions[shown].tolist(), diff.new_positions[shown].tolist()
    olds, news = samples_by(old, "position", before), samples_by(new, "position", after)
    items = [
        ChangedSample(KINDS[kind], *_sides(olds.get(was), news.get(now)))
        for kind, was, now in zip(diff.kinds[shown].tolist(), before, after, strict=True)
    ]
    return Page(items, len(places), query["page"], query["page_size"])


def _sides(old: Sample | None, new: Sample | None) -> tuple[Side | None, Side | None]:
    if not (old and new):
        return old and _unmarked(old), new and _unmarked(new)
    sources = _marked(old.source, new.source)
    references = [
        _marked(*pair) for pair in zip_longest(old.references, new.references, fillvalue="")
    ]
    return (
        Side(old, sources[0], [before for before, _after in references if before]),
        Side(new, sources[1], [after for _before, after in references if after]),
    )


def _marked(old: str, new: str) -> tuple[list[Span], list[Span]]:
    if old == new:
        return [Span(old, changed=False)], [Span(new, changed=False)]
    return mark_differences(old, new)


def _unmarked(sample: Sample) -> Side:
    references = [[Span(text, changed=False)] for text in sample.references]
    return Side(sample, [Span(sample.source, changed=False)], references)
