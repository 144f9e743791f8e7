"""What a judge is shown of one sample, and the key under which its score is reused."""

import hashlib
from typing import NamedTuple

import msgspec


class JudgeInput(NamedTuple):
    """Languages are codes. Texts are as stored, that is normalised."""

    source_language: str
    target_language: str
    source: str
    references: tuple[str, ...]
    translation: str

    @property
    def is_blank(self) -> bool:
        return not self.translation.strip()

    def cache_key(self, model: str) -> bytes:
        """Sixteen bytes, equal exactly when the same model would be shown the same sample.

        Stored scores are found by it, so its recipe can never change.
        """
        return hashlib.sha256(msgspec.json.encode((model, *self))).digest()[:16]
