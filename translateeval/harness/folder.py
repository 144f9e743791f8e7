"""The files of a method, which together are its identity."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from translateeval.core.messages import InputError, Message
from translateeval.core.methods.digests import digest_listing
from translateeval.harness.journal import PROGRESS_FOLDER

MAX_FILES = 100_000
# What tools leave in a folder, and secrets. They are not hashed, so the sandbox hides them.
_CLUTTER = frozenset(
    {
        *("__pycache__", ".cache", ".git", ".hg", ".env", ".DS_Store", ".idea", ".vscode"),
        *(".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".champollion"),
    }
)
_MARKERS_OF_OTHER_FOLDERS = ("pyvenv.cfg", "conda-meta", PROGRESS_FOLDER)


@dataclass(frozen=True)
class MethodFolder:
    """`files` maps each relative path to its SHA-256. `left_out` are relative paths too."""

    path: Path
    files: dict[str, str]
    left_out: tuple[str, ...]

    @property
    def files_sha256(self) -> str:
        return digest_listing(self.files)

    @property
    def code_sha256(self) -> str:
        """The narrower hash that other tools give: the manifest and Python files only."""
        return digest_listing(
            {
                name: digest
                for name, digest in self.files.items()
                if (name == "method.json" or name.endswith(".py")) and "/." not in f"/{name}"
            }
        )


def read_folder(path: Path) -> MethodFolder:
    names, left_out = list_files(path)
    return MethodFolder(path, {name: hash_file(path / name) for name in names}, tuple(left_out))


def list_files(path: Path) -> tuple[list[str], list[str]]:
    """The method's files, and what is left out. Links are followed, each folder only once."""
    names: list[str] = []
    left_out: list[str] = []
    seen = {path.resolve()}
    pending = [path]
    while pending:
        for child in sorted(pending.pop().iterdir()):
            name = child.relative_to(path).as_posix()
            if child.name not in _CLUTTER and child.is_file():
                names.append(name)
            elif _is_method_folder(child) and child.resolve() not in seen:
                seen.add(child.resolve())
                pending.append(child)
            elif not child.is_symlink():
                left_out.append(name)
        if len(names) > MAX_FILES:
            raise InputError(
                Message(
                    "%(folder)s holds more than %(limit)s files; is it the method's own folder?",
                    folder=str(path),
                    limit=MAX_FILES,
                )
            )
    return sorted(names), left_out


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_method_folder(path: Path) -> bool:
    return (
        path.is_dir()
        and path.name not in _CLUTTER
        and not any(os.path.lexists(path / marker) for marker in _MARKERS_OF_OTHER_FOLDERS)
    )
