"""A ZIP that is sent while it is written."""

import io
from collections.abc import Iterable, Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

# A member's name, and its content in pieces.
Member = tuple[str, Iterable[bytes]]


class _Outlet(io.RawIOBase):
    """Keeps what is written until it is drained. Not seekable, so `zipfile` never looks back."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def drain(self) -> Iterator[bytes]:
        pieces, self._pieces = self._pieces, []
        if content := b"".join(pieces):
            yield content


def zipped(members: Iterable[Member], *, zip64: bool) -> Iterator[bytes]:
    """`zip64` lets a member pass 2 GB; some spreadsheet programs take it for damage."""
    outlet = _Outlet()
    with ZipFile(outlet, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in members:
            with archive.open(name, "w", force_zip64=zip64) as member:
                for piece in pieces:
                    member.write(piece)
                    yield from outlet.drain()
    yield from outlet.drain()
