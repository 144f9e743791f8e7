"""Telling data from what lies beside it: notes, system files, checkpoints and the like."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

_CLUTTER = re.compile(r"\..*|__macosx|__pycache__|thumbs\.db|desktop\.ini|~\$.*", re.IGNORECASE)
_NOTES = re.compile(r"(readme|licen[cs]e|changelog|notice)([-_.].*)?|.*\.md", re.IGNORECASE)
_UNREADABLE_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".parquet", ".arrow", ".xml"),
    *(".rar", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".png", ".jpg", ".exe"),
    *(".bin", ".pth", ".ckpt", ".safetensors", ".onnx", ".pkl", ".npy", ".py", ".html"),
}


def walk(folder: Path) -> Iterator[Path]:
    """The folders and files inside, in order of name, without hidden and system ones."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _CLUTTER.fullmatch(name))
        yield from (Path(parent, name) for name in folders)
        yield from (Path(parent, name) for name in sorted(names) if not _CLUTTER.fullmatch(name))


def is_wanted(name: str) -> bool:
    parts = PurePosixPath(without_gz(name)).parts
    return bool(parts) and not (
        any(_CLUTTER.fullmatch(part) for part in parts)
        or _NOTES.fullmatch(parts[-1])
        or has_unreadable_form(name)
    )


def has_unreadable_form(name: str) -> bool:
    return suffix_of(without_gz(name)) in _UNREADABLE_SUFFIXES


def is_checkpoint_file(path: Path) -> bool:
    """Whether a `.pt` file is PyTorch's, and not Portuguese text. A pipe is left unread."""
    if suffix_of(path.name) != ".pt" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return is_checkpoint(path.name, stream)


def is_checkpoint(name: str, stream: IO[bytes]) -> bool:
    if suffix_of(name) != ".pt":
        return False
    start = stream.read(4)
    stream.seek(0)
    # A ZIP, or the older pickle.
    return start.startswith((b"PK\x03\x04", b"\x80"))


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def without_gz(name: str) -> str:
    return name[:-3] if suffix_of(name) == ".gz" else name
