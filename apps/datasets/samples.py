"""Pages of a version's samples. Positions are chosen first, and only the page's text is read."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.db.models import Func, Q, QuerySet, TextField, Value
from rest_framework import serializers

from apps.datasets.arrays import language_places
from apps.datasets.models import DatasetVersion, Sample
from translateeval.web.paging import Page, SentencePageQuery, direction_field, page_slice

SORTS = {
    "id": "position",
    "sample_id": "sample_id",
    "source_language": "language",
    "source_text": "source",
    "reference_zh": "reference",
}


class SampleQuery(SentencePageQuery):
    language = serializers.CharField(default="", max_length=200)
    sample_id = serializers.CharField(default="", max_length=240, trim_whitespace=False)
    q = serializers.CharField(default="", max_length=200, help_text="In the source or reference")
    sort = serializers.ChoiceField(list(SORTS), default="id")
    direction = direction_field("asc")


def sample_page(
    version: DatasetVersion, query: Mapping[str, Any], languages: Sequence[str]
) -> Page[Sample]:
    """The samples in any of these languages that the query's other filters leave."""
    needs_text = query["sample_id"] or query["q"] or query["sort"] not in ("id", "source_language")
    choose = _choose_in_database if needs_text else _choose_by_position
    items, total = choose(version, query, languages)
    return Page(items, total, query["page"], query["page_size"])


def samples_by(version: DatasetVersion, field: str, keys: Sequence[Any]) -> dict[Any, Sample]:
    """The samples at some positions, or with some ids, by that field."""
    found = Sample.objects.filter(version=version, **{f"{field}__in": keys})
    return {getattr(sample, field): sample for sample in found}


def _in_order(version: DatasetVersion, field: str, keys: Sequence[Any]) -> list[Sample]:
    found = samples_by(version, field, keys)
    return [found[key] for key in keys]


def _choose_by_position(
    version: DatasetVersion, query: Mapping[str, Any], languages: Sequence[str]
) -> tuple[list[Sample], int]:
    places = language_places(version.pk)
    positions = np.flatnonzero(np.isin(version.languages, languages)[places])
    sign = -1 if query["direction"] == "desc" else 1
    if query["sort"] == "source_language":
        positions = positions[np.argsort(sign * places[positions].astype(np.int64), kind="stable")]
    else:
        positions = positions[::sign]
    return _in_order(version, "position", positions[page_slice(query)].tolist()), len(positions)


def _choose_in_database(
    version: DatasetVersion, query: Mapping[str, Any], languages: Sequence[str]
) -> tuple[list[Sample], int]:
    samples: QuerySet[Sample] = Sample.objects.filter(version=version)
    if list(languages) != version.languages:
        samples = samples.filter(language__in=languages)
    if query["sample_id"]:
        samples = samples.filter(sample_id=query["sample_id"])
    if q := unicodedata.normalize("NFC", query["q"]):
        others = Func(
            "extra_references", Value("\n"), function="array_to_string", output_field=TextField()
        )
        samples = samples.alias(others=others).filter(
            Q(source__icontains=q) | Q(reference__icontains=q) | Q(others__icontains=q)
        )
    if query["sample_id"] or q:
        total = samples.count()
    else:
        total = sum(version.language_counts.get(code, 0) for code in languages)

    field = SORTS[query["sort"]]
    order = f"-{field}" if query["direction"] == "desc" else field
    # Ids are unique, so their index alone can give a page far down the list.
    key = "sample_id" if field == "sample_id" else "position"
    keys = samples.order_by(order, key).values_list(key, flat=True)[page_slice(query)]
    return _in_order(version, key, list(keys)), total
