"""New plugins, copied from the examples."""

import json
import shutil
from pathlib import Path

from translateeval.core.messages import InputError, Message
from translateeval.harness.plugins import CARD, MANIFEST, read_document, slug


def write_starter(target: Path, *, example: Path, pair: tuple[str, str] | None) -> None:
    if target.exists() and any(target.iterdir()):
        raise InputError(Message("%(folder)s is not empty.", folder=str(target)))
    shutil.copytree(
        example, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    name = target.resolve().name
    identity = {"method_id": slug(name), "name": name}
    pairs = {"supported_pairs": [">".join(pair)]} if pair else {}
    for path in (target / MANIFEST, target / CARD):
        document = read_document(path) | identity | pairs
        path.write_text(json.dumps(document, ensure_ascii=False, indent=2) + "\n", "utf-8")
