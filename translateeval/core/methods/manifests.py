"""`method.json`, in its plain form and in the form that names the method/1 schema."""

from collections.abc import Mapping
from typing import Any

from translateeval.core.messages import Message
from translateeval.core.methods import shapes
from translateeval.core.methods.cards import CARD_SHAPES, METHOD_ID

SCHEMA = "https://champollion.dev/schemas/method/1.json"
SEMVER = shapes.matching(r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?", "1.0.0")

_PLAIN_SHAPES = CARD_SHAPES | {
    "entry_point": shapes.matching(r"[^:/\\]+:[^\W\d]\w*", "pipeline:MyMethod"),
    "model": shapes.text(200, blank=True),
}
_CODE = shapes.text(35)
_PAIR = shapes.Shape(
    lambda pair: (
        isinstance(pair, dict)
        and not shapes.faults(pair, {"source": _CODE, "target": _CODE}, ["target"])
    ),
    Message("written like %(example)s", example='{"source": "khm", "target": "cmn"}'),
)
_SCHEMA_SHAPES = {
    "$schema": shapes.one_of([SCHEMA]),
    "id": METHOD_ID,
    "kind": shapes.Shape(
        lambda kind: bool(kind == "python"), Message("python, the only kind that is a plugin")
    ),
    "version": SEMVER,
    "pairs": shapes.list_of(_PAIR),
    "card": shapes.OBJECT,
}
_SCHEMA_KEYS = frozenset(
    {
        *_SCHEMA_SHAPES,
        *("name", "description", "author", "entry_point", "dependency_class", "dependencies"),
        *("service", "engine", "provider", "model", "model_dir", "dictionary", "coaching"),
        *("decode", "provenance", "evidence", "runtimes", "written_by"),
    }
)


def parse_manifest(document: Any) -> tuple[dict[str, Any], list[Message]]:
    """The manifest in its plain form, and its faults. Its dependencies are audited apart."""
    if not isinstance(document, dict):
        return {}, [Message("A manifest is a JSON object.")]
    if "$schema" in document:
        if errors := _schema_faults(document):
            return document, errors
        document = _flatten(document)
    return document, shapes.faults(document, _PLAIN_SHAPES, ["name", "entry_point"])


def _schema_faults(document: Mapping[str, Any]) -> list[Message]:
    return shapes.faults(document, _SCHEMA_SHAPES, ["$schema", "id", "kind"]) + [
        Message("“%(field)s” is not a field of method/1; start your own with x-.", field=key)
        for key in document
        if key not in _SCHEMA_KEYS and not key.startswith("x-")
    ]


def _flatten(document: Mapping[str, Any]) -> dict[str, Any]:
    folded = ("$schema", "id", "pairs", "card")
    rest = {key: value for key, value in document.items() if key not in folded}
    plain = (document.get("card") or {}) | rest | {"method_id": document["id"]}
    if pairs := document.get("pairs"):
        plain["supported_pairs"] = [
            f"{pair.get('source') or '*'}>{pair['target']}" for pair in pairs
        ]
    return plain
