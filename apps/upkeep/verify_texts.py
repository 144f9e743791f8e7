"""Checks samples and predictions against the hashes that were taken when they were published."""

from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
from django.db import connection, transaction

from apps.datasets.models import DatasetVersion, LanguageIndex
from apps.runs.models import PredictionSet
from apps.upkeep.faults import Fault, damaged, stale
from translateeval.core.hashes import PredictionsHash, content_hash_of_digests, row_digest
from translateeval.core.records import SampleRecord

_PAGE = 2000
_SAMPLES = """
    SELECT position, sample_id, language, source, reference, extra_references
    FROM datasets_sample WHERE version_id = %s ORDER BY sample_id
"""
_PREDICTIONS = """
    SELECT sample_id, translation, predicted_language
    FROM runs_prediction JOIN datasets_sample USING (position)
    WHERE prediction_set_id = %s AND version_id = %s ORDER BY sample_id
"""


def check_version(version: DatasetVersion, *, rebuild: bool) -> Fault | None:
    place_of = {code: place for place, code in enumerate(version.languages)}
    positions, found_places = array("i"), array("I")

    def digests() -> Iterator[str]:
        for position, *texts in _stream(_SAMPLES, version.pk):
            sample = SampleRecord(*texts)
            positions.append(position)
            found_places.append(place_of.get(sample.language, len(place_of)))
            yield row_digest(sample)

    content = content_hash_of_digests(digests())
    if len(positions) != version.sample_count:
        return damaged(version, f"It has {len(positions)} of its {version.sample_count} samples.")
    if content != version.content_sha256:
        return damaged(version, f"Its samples hash to {content}, not {version.content_sha256}.")
    if not np.array_equal(np.sort(positions), np.arange(len(positions))):
        return damaged(version, "Its samples' positions have changed.")
    if np.bincount(found_places).tolist() != [count for _, count in version.samples_by_language]:
        return damaged(version, "Its counts by language differ from its samples.")

    places = np.array(found_places, "<u4")[np.argsort(positions)].tobytes()
    if LanguageIndex.objects.filter(version=version, places=places).exists():
        return None
    if rebuild:
        LanguageIndex.objects.update_or_create(version=version, defaults={"places": places})
    return stale(version, "Its language index differed from its samples.", rebuilt=rebuild)


def check_predictions(predictions: PredictionSet) -> Fault | None:
    digest, count, total = PredictionsHash(), 0, predictions.version.sample_count
    for sample_id, text, language in _stream(_PREDICTIONS, predictions.pk, predictions.version_id):
        digest.add(sample_id, text, language or None)
        count += 1
    if count != total:
        return damaged(predictions, f"It has predictions for {count} of {total} samples.")
    if (found := digest.hexdigest()) != predictions.sha256:
        return damaged(predictions, f"Its predictions hash to {found}, not {predictions.sha256}.")
    return None


def _stream(statement: str, *values: Any) -> Iterator[tuple[Any, ...]]:
    """Outside a transaction, Postgres would first copy all the rows aside."""
    with transaction.atomic(), connection.chunked_cursor() as cursor:
        cursor.execute(statement, values)
        while page := cursor.fetchmany(_PAGE):
            yield from page
