"""The hashes that identify a dataset version and a set of predictions.

Both take rows in order of sample id by code point, so neither depends on a file's form or order.
"""

import hashlib
import unicodedata
from collections.abc import Iterable
from json.encoder import encode_basestring

import msgspec

from translateeval.core.records import SampleRecord

_encode = msgspec.json.Encoder().encode


def row_digest(sample: SampleRecord) -> str:
    """Hex SHA-256 of the compact JSON array of id, language, source and reference.

    Further references, where there are some, are a fifth element. Tags are not hashed.
    """
    row: tuple[object, ...] = (sample.sample_id, sample.language, sample.source, sample.reference)
    if sample.extra_references:
        row += (sample.extra_references,)
    return hashlib.sha256(_encode(row)).hexdigest()


class ContentHash:
    """SHA-256 over row digests, which are added in id order, each followed by a line feed."""

    def __init__(self) -> None:
        self._total = hashlib.sha256()

    def add(self, digest: str) -> None:
        self._total.update(f"{digest}\n".encode())

    def hexdigest(self) -> str:
        return self._total.hexdigest()


def content_hash_of_digests(digests_by_id: Iterable[str]) -> str:
    total = ContentHash()
    for digest in digests_by_id:
        total.add(digest)
    return total.hexdigest()


def content_hash(samples: Iterable[SampleRecord]) -> str:
    """The content hash of samples in any order. They are sorted in memory."""
    ordered = sorted(samples, key=lambda sample: sample.sample_id)
    return content_hash_of_digests(map(row_digest, ordered))


class PredictionsHash:
    """SHA-256 of the NFC form of a JSON array of predictions, which are added in id order."""

    def __init__(self) -> None:
        self._total = hashlib.sha256(b"[")
        self._separator = ""

    def add(self, sample_id: str, translation: str, predicted_language: str | None) -> None:
        language = "null" if predicted_language is None else encode_basestring(predicted_language)
        row = (
            f'{self._separator}{{"predicted_language":{language},'
            f'"sample_id":{encode_basestring(sample_id)},'
            f'"translation_zh":{encode_basestring(translation)}}}'
        )
        self._total.update(unicodedata.normalize("NFC", row).encode())
        self._separator = ","

    def hexdigest(self) -> str:
        closed = self._total.copy()
        closed.update(b"]")
        return closed.hexdigest()
