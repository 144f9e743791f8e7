"""Copying an upload, a folder or an archive to a private folder, within the limits.

Staged files are called 1, 2, 3...; the names that users gave them never reach the file system.
"""

import gzip
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import IO

from translateeval.core.formats.archives import (
    DAMAGE,
    check_unpacked,
    damaged,
    open_archive,
    too_many_entries,
)
from translateeval.core.formats.clutter import (
    has_unreadable_form,
    is_checkpoint,
    is_checkpoint_file,
    is_wanted,
    suffix_of,
    walk,
    without_gz,
)
from translateeval.core.formats.disk import require_room
from translateeval.core.formats.faults import FileError
from translateeval.core.formats.limits import MIB, Limits
from translateeval.core.formats.text import File
from translateeval.core.messages import Message

MAX_NAME_BYTES = 1024


def stage_uploads(
    uploads: Iterable[tuple[str, IO[bytes]]], folder: Path, limits: Limits
) -> list[File]:
    """Stage named, seekable streams. Raises FileError for what cannot or may not be read."""
    stage = _Stage(folder, limits)
    for name, stream in uploads:
        stage.add_upload(_safe_name(name), stream)
    return stage.finish()


def stage_path(path: Path, folder: Path, limits: Limits) -> list[File]:
    """Stage a file or a folder. A link may not lead out of the folder."""
    if path.is_file():
        with path.open("rb") as stream:
            return stage_uploads([(path.name, stream)], folder, limits)
    wanted = {}
    for count, inside in enumerate(walk(path), 1):
        name = _safe_name(inside.relative_to(path).as_posix())
        if count > limits.archive_entries:
            raise too_many_entries(_safe_name(path.name), limits)
        if not inside.resolve().is_relative_to(path.resolve()):
            raise _leaves_folder(name)
        if inside.is_file() and is_wanted(name) and not is_checkpoint_file(inside):
            wanted[inside] = name
    if sum(inside.stat().st_size for inside in wanted) > limits.upload_bytes:
        raise upload_too_large(limits)
    stage = _Stage(folder, limits)
    for inside, name in wanted.items():
        with inside.open("rb") as stream:
            stage.receive(name, stream)
            stage.add_file(name, stream)
    return stage.finish()


class _Stage:
    def __init__(self, folder: Path, limits: Limits) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._limits = limits
        self._files: dict[str, Path] = {}
        self._received = 0
        self._written = 0

    def receive(self, name: str, stream: IO[bytes]) -> None:
        self._received += stream.seek(0, os.SEEK_END)
        stream.seek(0)
        if self._received > self._limits.upload_bytes:
            raise upload_too_large(self._limits, name)

    def add_upload(self, name: str, stream: IO[bytes]) -> None:
        self.receive(name, stream)
        if "/" not in name and suffix_of(name) == ".zip":
            self._add_archive(name, stream)
        elif "/" not in name and (has_unreadable_form(name) or is_checkpoint(name, stream)):
            message = Message(
                "This kind of file cannot be read. Use JSONL, JSON, CSV, TSV, XLSX or plain text, "
                "alone, gzipped or in a ZIP."
            )
            raise FileError("form", message, name)
        elif is_wanted(name):
            self.add_file(name, stream)

    def _add_archive(self, name: str, stream: IO[bytes]) -> None:
        with open_archive(stream, name, self._limits) as archive:
            for member in archive.infolist():
                inner = _safe_name(member.filename)
                if stat.S_ISLNK(member.external_attr >> 16):
                    raise _leaves_folder(inner)
                if member.filename.endswith(("/", "\\")) or not is_wanted(inner):
                    continue
                try:
                    with archive.open(member) as packed:
                        self.add_file(inner, packed)
                except (*DAMAGE, ValueError, OverflowError) as error:
                    raise damaged(name) from error

    def add_file(self, name: str, stream: IO[bytes]) -> None:
        if is_checkpoint(name, stream):
            return
        plain_name = without_gz(name)
        if plain_name in self._files:
            raise FileError("archive", Message("Two files have this name."), plain_name)
        plain = stream if plain_name == name else gzip.GzipFile(fileobj=stream, mode="rb")
        path = self._files[plain_name] = self._folder / str(len(self._files) + 1)
        with path.open("wb") as copy:
            try:
                while chunk := plain.read(MIB):
                    self._written += len(chunk)
                    check_unpacked(name, self._written, self._received, self._limits)
                    require_room(self._folder, len(chunk))
                    copy.write(chunk)
            except DAMAGE as error:
                raise damaged(name) from error

    def finish(self) -> list[File]:
        if not self._files:
            raise nothing_to_import()
        return [File(name, path) for name, path in sorted(self._files.items())]


def _safe_name(name: str) -> str:
    # A name on disk need not be UTF-8, and it is only ever shown.
    name = name.encode(errors="replace")[-MAX_NAME_BYTES:].decode(errors="ignore")
    path = PurePosixPath(name.replace("\\", "/").replace("\0", ""))
    if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", str(path)):
        raise _leaves_folder(str(path))
    return str(path)


def nothing_to_import() -> FileError:
    return FileError("form", Message("There is no file of samples or predictions here."))


def upload_too_large(limits: Limits, name: str | None = None) -> FileError:
    excess = Message("The upload has too many bytes.")
    return FileError("limit", limits.exceeded("upload_bytes", excess), name)


def _leaves_folder(name: str) -> FileError:
    return FileError("archive", Message("A path or link may not lead out of its folder."), name)
