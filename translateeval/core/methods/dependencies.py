"""Dependency classes: what a method needs in order to run, and whether it can be handed on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from translateeval.core.messages import Message
from translateeval.core.methods import licences, shapes

# From the freest to the strictest.
DEPENDENCY_CLASSES = ("S", "O", "A1", "A2", "X")
SANDBOX_CLASSES = ("S", "O", "A1")

_TEXT = shapes.text(200)
_SHAPES = {
    "id": _TEXT,
    "kind": shapes.one_of(("data", "model", "software", "service")),
    "license": shapes.Shape(
        lambda value: _TEXT.accepts(value) and licences.is_licence(value),
        Message("an SPDX identifier such as Apache-2.0, or proprietary, or none"),
    ),
    "access": shapes.one_of(("bundled", "mirrored", "gateway", "external-api")),
    "source": shapes.text(2000),
    "pin": _TEXT,
    "path": shapes.text(1000),
    "substitutable": shapes.BOOLEAN,
    "redistributable": shapes.BOOLEAN,
    "transferable": shapes.BOOLEAN,
    "notes": shapes.text(5000, blank=True),
}
_REQUIRED = ("id", "kind", "license", "access", "source", "redistributable", "transferable")
_LIST = shapes.list_of(shapes.OBJECT)


@dataclass(frozen=True)
class Dependency:
    """`path` is where a mirrored artifact lies within the method's folder."""

    id: str
    kind: str
    license: str
    access: str
    source: str
    redistributable: bool
    transferable: bool
    pin: str | None = None
    path: str | None = None
    substitutable: bool | None = None
    notes: str | None = None

    @property
    def is_shipped(self) -> bool:
        return self.access in ("bundled", "mirrored")


@dataclass(frozen=True)
class Ruling:
    """The class that one dependency contributes, and anything that a person should review."""

    dependency: Dependency
    dependency_class: str
    reason: Message
    review: Message | None = None


@dataclass(frozen=True)
class Audit:
    """`dependency_class` is the derived class: None where the list is absent or malformed."""

    dependency_class: str | None
    rulings: tuple[Ruling, ...] = ()
    errors: tuple[Message, ...] = ()

    @property
    def can_be_sandboxed(self) -> bool:
        return not self.errors and self.dependency_class in SANDBOX_CLASSES

    @property
    def is_prize_eligible(self) -> bool:
        return self.can_be_sandboxed and not self._untransferable

    @property
    def prize_note(self) -> Message:
        if self.errors or self.dependency_class is None:
            return Message("A prize needs a complete and valid list of dependencies.")
        if self.dependency_class == "X":
            return Message("It ships content that its author has no right to pass on.")
        if self.dependency_class == "A2":
            return Message("It relies on an outside service that nothing can replace.")
        if self._untransferable:
            return Message("%(ids)s cannot be transferred.", ids=", ".join(self._untransferable))
        if self.dependency_class == "A1":
            return Message("The prompts, data and code are transferred; the model is not.")
        if any(licences.is_copyleft(ruling.dependency.license) for ruling in self.rulings):
            return Message("Its copyleft terms stay in force after a transfer.")
        return Message("All that it needs can be transferred.")

    @property
    def _untransferable(self) -> list[str]:
        dependencies = (ruling.dependency for ruling in self.rulings)
        return [each.id for each in dependencies if each.is_shipped and not each.transferable]


def audit_dependencies(listed: Any, declared_class: str | None) -> Audit:
    """Derive the class from a manifest's `dependencies`, and hold the declared class against it.

    No list at all (None) is not an empty list: it claims nothing, so it has no class.
    """
    if listed is None:
        return Audit(None)
    if errors := _faults(listed):
        return Audit(None, errors=tuple(errors))
    rulings = tuple(
        _rule(Dependency(**{name: entry.get(name) for name in _SHAPES})) for entry in listed
    )
    derived = max(
        (ruling.dependency_class for ruling in rulings), key=DEPENDENCY_CLASSES.index, default="S"
    )
    if declared_class in (None, derived):
        return Audit(derived, rulings)
    causes = [ruling.dependency.id for ruling in rulings if ruling.dependency_class == derived]
    mismatch = Message(
        "Class %(declared)s is declared, but the dependencies give %(derived)s (%(causes)s).",
        declared=str(declared_class),
        derived=derived,
        causes=", ".join(causes) or Message("the list is empty"),
    )
    return Audit(derived, rulings, (mismatch,))


def _faults(listed: Any) -> list[Message]:
    if not _LIST.accepts(listed):
        return shapes.faults({"dependencies": listed}, {"dependencies": _LIST})
    names: Sequence[str] = [
        entry["id"] if _TEXT.accepts(entry.get("id")) else f"#{number}"
        for number, entry in enumerate(listed, 1)
    ]
    errors = [
        Message("Dependency %(id)s: %(fault)s", id=name, fault=fault)
        for name, entry in zip(names, listed, strict=True)
        for fault in _entry_faults(entry)
    ]
    return errors + [
        Message("Dependency %(id)s is listed more than once.", id=name)
        for name, count in Counter(names).items()
        if count > 1
    ]


def _entry_faults(entry: Mapping[str, Any]) -> list[Message]:
    access = entry.get("access")
    required = list(_REQUIRED)
    if access == "mirrored":
        required.append("pin")
    if access in ("gateway", "external-api"):
        required.append("substitutable")
    if access == "external-api" and entry.get("license") == licences.NO_LICENCE:
        # No other endpoint may serve unlicensed content, so the answer is already known.
        required.remove("substitutable")
    found = shapes.faults(entry, _SHAPES, required)
    if access == "gateway" and entry.get("kind") != "model":
        found.append(Message("The gateway serves only the kind “model”; use external-api."))
    return found


def _rule(dependency: Dependency) -> Ruling:
    if dependency.is_shipped:
        return _rule_shipped(dependency)
    if dependency.access == "external-api":
        return Ruling(dependency, "A2", Message("An outside service is called at run time."))
    if dependency.substitutable:
        return Ruling(dependency, "A1", Message("Any compatible model can serve it."))
    return Ruling(dependency, "A2", Message("It needs one provider's own model or state."))


def _rule_shipped(dependency: Dependency) -> Ruling:
    if dependency.license == licences.NO_LICENCE:
        contradiction = Message("It is called redistributable, yet has no licence.")
        reason = Message("It is shipped with the method, but has no licence.")
        return Ruling(
            dependency, "X", reason, contradiction if dependency.redistributable else None
        )
    if not dependency.redistributable:
        reason = Message("It is shipped with the method, but may not be redistributed.")
        return Ruling(dependency, "X", reason)
    review = None
    if not licences.is_open(dependency.license):
        review = Message(
            "“%(licence)s” is not known as an open licence: the claimed rights need a review.",
            licence=dependency.license,
        )
    if not dependency.transferable:
        reason = Message("It may be redistributed, but not transferred.")
        return Ruling(dependency, "O", reason, review)
    if dependency.access == "mirrored":
        reason = Message("It is a pinned copy of an outside work that may be redistributed.")
        return Ruling(dependency, "O", reason, review)
    reason = Message("It is bundled, and may be redistributed and transferred.")
    return Ruling(dependency, "S", reason, review)
