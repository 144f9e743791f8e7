"""A self-contained method: all that it needs lies in this folder."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any


class GlossaryMethod:
    def __init__(self, manifest: dict, method_dir: Path) -> None:
        """Runs once. Load models and data here."""
        lines = (method_dir / "glossary.tsv").read_text(encoding="utf-8-sig").splitlines()
        self.glossary = dict(line.split("\t", 1) for line in lines if "\t" in line)

    async def translate(self, entries: list[dict], config: Any) -> list[dict]:
        """Runs for each batch. Return every id once, with `predicted` or with `error`."""
        return [{"id": entry["id"], "predicted": self.gloss(entry["source"])} for entry in entries]

    def gloss(self, sentence: str) -> str:
        words = re.findall(r"\w+|\S", sentence)
        return "".join(self.glossary.get(word.lower(), f" {word} ") for word in words).strip()
