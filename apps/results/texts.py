"""The filters and orders of a result's sentences that only Postgres can work out."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet
from django.db.models.functions import Collate
from numpy.typing import NDArray

from apps.datasets.models import Sample
from apps.runs.models import EvaluatorJob, Prediction, Score
from translateeval.web.paging import ordered

TEXT_SORTS = ("sample_id", "translation_zh", "reason")


class Texts:
    """Unless `is_open`, references and reasons take no part: a search would spell them out."""

    def __init__(self, job: EvaluatorJob, *, is_open: bool) -> None:
        self.size = job.total_items
        self.is_open = is_open
        self.samples = Sample.objects.filter(version=job.version)
        self.predictions = Prediction.objects.filter(
            prediction_set=job.dataset_job.prediction_set_id
        )
        reasons = Score.objects.filter(job=job).exclude(reason="")
        self.reasons = reasons if is_open else reasons.none()

    def conditions(self, query: Mapping[str, Any]) -> Iterator[NDArray[np.bool_]]:
        if "sample_id" in query:
            yield self._among(self.samples.filter(sample_id=query["sample_id"]))
        if "tag" in query:
            name, _, value = query["tag"].partition(":")
            yield self._among(self.samples.filter(tags__contains={name: value}))
        if "q" in query:
            text = unicodedata.normalize("NFC", query["q"])
            in_reference = Q(reference__icontains=text) if self.is_open else Q()
            yield self._among(
                self.samples.filter(Q(source__icontains=text) | in_reference),
                self.predictions.filter(translation__icontains=text),
                self.reasons.filter(reason__icontains=text),
            )

    def ranks(self, sort: str, direction: str) -> NDArray[np.float64]:
        """Each position's place in one of TEXT_SORTS, by code point. Infinite without a text."""
        columns: dict[str, tuple[QuerySet[Any], str]] = {
            "sample_id": (self.samples, "sample_id"),
            "translation_zh": (self.predictions, "translation"),
            "reason": (self.reasons, "reason"),
        }
        rows, field = columns[sort]
        order = _positions(ordered(rows, Collate(field, "C"), direction, ties="position"))
        ranks = np.full(self.size, np.inf)
        ranks[order] = np.arange(len(order))
        return ranks

    def _among(self, *selections: QuerySet[Any]) -> NDArray[np.bool_]:
        found = np.zeros(self.size, bool)
        for rows in selections:
            found[_positions(rows)] = True
        return found


def _positions(rows: QuerySet[Any]) -> NDArray[np.intp]:
    return np.fromiter(rows.values_list("position", flat=True).iterator(20_000), np.intp)
