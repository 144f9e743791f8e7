"""Holding each mirrored artifact against its pin."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from translateeval.core.methods.dependencies import Dependency
from translateeval.core.methods.digests import digest_listing
from translateeval.harness.folder import MethodFolder


@dataclass(frozen=True)
class PinCheck:
    id: str
    status: Literal["verified", "unverifiable", "missing", "mismatch"]
    detail: str


def check_pin(dependency: Dependency, folder: MethodFolder) -> PinCheck:
    """The artifact is at the dependency's `path`; else it has the pinned hash, or the id's name."""
    pin = (dependency.pin or "").strip().lower()
    pinned = pin.removeprefix("sha256:") if re.fullmatch(r"sha256:.*|[0-9a-f]{64}", pin) else None
    place = dependency.path or _find(dependency, pinned, folder)
    actual = _hash_at(PurePosixPath(place).as_posix(), folder) if place else None
    if actual is None:
        detail = "it is not in the method's folder. Copy it there, and give its “path”."
        return PinCheck(dependency.id, "missing", detail)
    if pinned is None:
        detail = f"only a content hash can be checked. The pin of {place} is sha256:{actual}."
        return PinCheck(dependency.id, "unverifiable", detail)
    if actual != pinned:
        detail = f"{place} has sha256:{actual}, but its pin is {dependency.pin}."
        return PinCheck(dependency.id, "mismatch", detail)
    return PinCheck(dependency.id, "verified", f"{place} matches its pin.")


def _find(dependency: Dependency, pinned: str | None, folder: MethodFolder) -> str | None:
    for name, digest in folder.files.items():
        if digest == pinned:
            return name
    for name in folder.files:
        for place in (*reversed(PurePosixPath(name).parents), PurePosixPath(name)):
            if dependency.id in (place.name, place.stem):
                return place.as_posix()
    return None


def _hash_at(place: str, folder: MethodFolder) -> str | None:
    """A file's hash, or the hash of a folder's listing."""
    if place in folder.files:
        return folder.files[place]
    inside = {
        name.removeprefix(f"{place}/"): digest
        for name, digest in folder.files.items()
        if name.startswith(f"{place}/")
    }
    return digest_listing(inside) if inside else None
