"""The method card: what a method is, told without giving away how it works."""

from collections.abc import Collection, Mapping
from typing import Any

from translateeval.core.messages import InputError, Message
from translateeval.core.methods import shapes
from translateeval.core.methods.dependencies import DEPENDENCY_CLASSES, audit_dependencies

METHOD_CLASSES = ("raw-llm", "coached-llm", "pipeline", "custom-plugin", "api", "human")
PARADIGMS = ("rule-based", "statistical", "neural-nmt", "llm", "hybrid", "human", "unknown")
REQUIRED_FIELDS = ("method_id", "name", "class")

METHOD_ID = shapes.matching(r"[a-z0-9][a-z0-9-]*", "my-method-v2")
CARD_SHAPES = {
    "method_id": METHOD_ID,
    "name": shapes.text(200),
    "class": shapes.one_of(METHOD_CLASSES),
    "paradigm": shapes.one_of(PARADIGMS),
    "description": shapes.text(5000, blank=True),
    "author": shapes.text(200, blank=True),
    "version": shapes.text(120, blank=True),
    "tools_used": shapes.list_of(shapes.text(200)),
    "supported_pairs": shapes.list_of(shapes.text(80)),
    "open_source": shapes.BOOLEAN,
    "prompt_published": shapes.BOOLEAN,
    "dependency_class": shapes.one_of(DEPENDENCY_CLASSES),
}


def card_faults(card: Any, required: Collection[str] = REQUIRED_FIELDS) -> list[Message]:
    if not isinstance(card, dict):
        return [Message("A method card is a JSON object.")]
    return shapes.faults(card, CARD_SHAPES, required)


def card_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the fields that belong on a card and have a value."""
    return {name: fields[name] for name in CARD_SHAPES if fields.get(name) is not None}


def parse_card(card: Any) -> dict[str, Any]:
    """The known fields of a valid card. Raises InputError with its first fault.

    A method without a manifest, such as a vendor's API, may list `dependencies` on its card.
    """
    if errors := card_faults(card):
        raise InputError(Message("Method card: %(fault)s", fault=errors[0]))
    audit = audit_dependencies(card.get("dependencies"), card.get("dependency_class"))
    if audit.errors:
        raise InputError(Message("Method card: %(fault)s", fault=audit.errors[0]))
    if audit.dependency_class is None:
        return card_fields(card)
    dependencies = [vars(ruling.dependency) for ruling in audit.rulings]
    return card_fields(card) | {"dependencies": dependencies}
