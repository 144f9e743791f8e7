"""Copying an upload, a folder or an archive to a private folder, within the limits.

Staged files are called 1, 2, 3...; the names that users gave them never reach the file system.
"""

import gzip
import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from translateeval.core.formats.disk import require_room
from translateeval.core.formats.faults import FileError
from translateeval.core.formats.limits import MIB, Limits
from translateeval.core.formats.text import File
from translateeval.core.messages import Message

# Small files may pack as tightly as they like.
RATIO_APPLIES_FROM = 64 * MIB
MAX_NAME_BYTES = 1024

_CLUTTER = re.compile(r"\..*|__macosx|__pycache__|thumbs\.db|desktop\.ini|~\$.*", re.IGNORECASE)
_NOTES = re.compile(r"(readme|licen[cs]e|changelog|notice)([-_.].*)?|.*\.md", re.IGNORECASE)
_UNREADABLE_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".parquet", ".arrow", ".xml"),
    *(".rar", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".png", ".jpg", ".exe"),
    *(".bin", ".pth", ".ckpt", ".safetensors", ".onnx", ".pkl", ".npy", ".py", ".html"),
}
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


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
    for count, inside in enumerate(_walk(path), 1):
        name = _safe_name(inside.relative_to(path).as_posix())
        if count > limits.archive_entries:
            raise _too_many_entries(_safe_name(path.name), limits)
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


@contextmanager
def open_archive(stream: IO[bytes], name: str, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """A ZIP whose table of contents is within the limits."""
    guarded = _BoundedReads(stream, name, limits)
    # Without the UTF-8 flag, names are UTF-8 from macOS and GBK from Chinese Windows.
    for encoding in ("utf-8", "gb18030", "cp437"):
        try:
            archive = zipfile.ZipFile(guarded, metadata_encoding=encoding)
        except UnicodeDecodeError:
            continue
        except (*_DAMAGE, ValueError, OverflowError, OSError) as error:
            raise _damaged(name) from error
        with archive:
            _check_contents(archive, name, limits)
            yield archive
        return
    raise _damaged(name)


def _check_contents(archive: zipfile.ZipFile, name: str, limits: Limits) -> None:
    members = archive.infolist()
    if len(members) > limits.archive_entries:
        raise _too_many_entries(name, limits)
    packed = sum(member.compress_size for member in members)
    _check_unpacked(name, sum(member.file_size for member in members), packed, limits)
    for member in members:
        if member.flag_bits & 1:
            message = Message("The archive is encrypted. Pack it again without a password.")
            raise FileError("archive", message, name)
        if member.header_offset < 0:
            raise _damaged(name)
        # zipfile cannot bound the memory that the other methods take.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            message = Message("The archive uses a rare compression method. Pack it with Deflate.")
            raise FileError("archive", message, name)


def _check_unpacked(name: str, unpacked: int, packed: int, limits: Limits) -> None:
    if unpacked > limits.unpacked_bytes:
        excess = Message("It unpacks to too many bytes.")
        raise FileError("limit", limits.exceeded("unpacked_bytes", excess), name)
    if unpacked > max(RATIO_APPLIES_FROM, packed * limits.unpack_ratio):
        excess = Message("It unpacks to too many times its own size.")
        raise FileError("limit", limits.exceeded("unpack_ratio", excess), name)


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
        if "/" not in name and _suffix(name) == ".zip":
            self._add_archive(name, stream)
        elif "/" not in name and (
            _suffix(_without_gz(name)) in _UNREADABLE_SUFFIXES or _is_checkpoint(name, stream)
        ):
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
                except (*_DAMAGE, ValueError, OverflowError) as error:
                    raise _damaged(name) from error

    def add_file(self, name: str, stream: IO[bytes]) -> None:
        if _is_checkpoint(name, stream):
            return
        plain_name = _without_gz(name)
        if plain_name in self._files:
            raise FileError("archive", Message("Two files have this name."), plain_name)
        plain = stream if plain_name == name else gzip.GzipFile(fileobj=stream, mode="rb")
        path = self._files[plain_name] = self._folder / str(len(self._files) + 1)
        with path.open("wb") as copy:
            try:
                while chunk := plain.read(MIB):
                    self._written += len(chunk)
                    _check_unpacked(name, self._written, self._received, self._limits)
                    require_room(self._folder, len(chunk))
                    copy.write(chunk)
            except _DAMAGE as error:
                raise _damaged(name) from error

    def finish(self) -> list[File]:
        if not self._files:
            raise nothing_to_import()
        return [File(name, path) for name, path in sorted(self._files.items())]


class _BoundedReads(io.RawIOBase):
    """zipfile reads a table of contents whole, so its size is refused before it is read."""

    def __init__(self, stream: IO[bytes], name: str, limits: Limits) -> None:
        self._stream = stream
        self._name = name
        self._limits = limits

    def read(self, size: int = -1) -> bytes:
        if size > 2 * MIB + 512 * self._limits.archive_entries:
            raise _too_many_entries(self._name, self._limits)
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _CLUTTER.fullmatch(name))
        yield from (Path(parent, name) for name in folders)
        yield from (Path(parent, name) for name in sorted(names) if not _CLUTTER.fullmatch(name))


def _safe_name(name: str) -> str:
    # A name on disk need not be UTF-8, and it is only ever shown.
    name = name.encode(errors="replace")[-MAX_NAME_BYTES:].decode(errors="ignore")
    path = PurePosixPath(name.replace("\\", "/").replace("\0", ""))
    if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:/", str(path)):
        raise _leaves_folder(str(path))
    return str(path)


def is_wanted(name: str) -> bool:
    """False for what lies beside the data: notes, system files, checkpoints and the like."""
    parts = PurePosixPath(_without_gz(name)).parts
    return bool(parts) and not (
        any(_CLUTTER.fullmatch(part) for part in parts)
        or _NOTES.fullmatch(parts[-1])
        or _suffix(parts[-1]) in _UNREADABLE_SUFFIXES
    )


def is_checkpoint_file(path: Path) -> bool:
    """Whether a `.pt` file is PyTorch's, and not Portuguese text. A pipe is left unread."""
    if _suffix(path.name) != ".pt" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return _is_checkpoint(path.name, stream)


def _is_checkpoint(name: str, stream: IO[bytes]) -> bool:
    if _suffix(name) != ".pt":
        return False
    start = stream.read(4)
    stream.seek(0)
    # A ZIP, or the older pickle.
    return start.startswith((b"PK\x03\x04", b"\x80"))


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _without_gz(name: str) -> str:
    return name[:-3] if _suffix(name) == ".gz" else name


def nothing_to_import() -> FileError:
    return FileError("form", Message("There is no file of samples or predictions here."))


def upload_too_large(limits: Limits, name: str | None = None) -> FileError:
    excess = Message("The upload has too many bytes.")
    return FileError("limit", limits.exceeded("upload_bytes", excess), name)


def _too_many_entries(name: str, limits: Limits) -> FileError:
    excess = Message("It holds too many files.")
    return FileError("limit", limits.exceeded("archive_entries", excess), name)


def _leaves_folder(name: str) -> FileError:
    return FileError("archive", Message("A path or link may not lead out of its folder."), name)


def _damaged(name: str) -> FileError:
    message = Message("The file is damaged, or is not what its extension says. Save it again.")
    return FileError("archive", message, name)
