"""A user's files as one upload. Only the server reads what is in them."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from translateeval.cli.output import CommandError
from translateeval.core.formats.clutter import is_checkpoint_file, is_wanted

# The server reads such a table in preference to others, so a renamed twin would go unread.
_MAIN_TABLE = re.compile(
    r"(.*/)?(samples|predictions)\.(jsonl?|ndjson|csv|tsv|tab|xls[xm])(\.gz)?", re.IGNORECASE
)


def name_files(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file, given or inside a given folder, by absolute path, with a name of its own."""
    names: dict[Path, str] = {}
    taken = set()
    for path in paths:
        for file, wanted in _inside(path) if path.is_dir() else [(path, path.name)]:
            if file.absolute() in names:
                continue
            # A name on disk need not be UTF-8, as the upload's must be.
            name = wanted.encode(errors="replace").decode()
            if name.removesuffix(".gz") in taken and _MAIN_TABLE.fullmatch(name):
                raise CommandError(
                    f"Two files are called {name}, and only one would be read. "
                    "Join them into one file, or import them separately."
                )
            while name.removesuffix(".gz") in taken:
                name = f"{len(names) + 1}-{name}"
            taken.add(name.removesuffix(".gz"))
            names[file.absolute()] = name
    return names


@contextmanager
def packed(names: Mapping[Path, str], title: str) -> Iterator[Path]:
    """One ordinary file as it is; anything else, a pipe included, in a ZIP called `title`."""
    if not names:
        raise CommandError(f"There is no file to import in {title}.")
    (first, first_name), *others = names.items()
    if not others and first.is_file() and first_name == title:
        yield first
        return
    if skipped := [name for file, name in names.items() if not _is_read(file, name)]:
        raise CommandError(
            f"Among other files, {skipped[0]} would be skipped because of its name. "
            "Rename it if it is text, or unpack it if it is an archive."
        )
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{title.encode(errors='replace').decode()}.zip")
        with ZipFile(path, "w") as archive:
            for file, name in names.items():
                with file.open("rb") as content, archive.open(name, "w", force_zip64=True) as entry:
                    shutil.copyfileobj(content, entry)
        yield path


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """An ordinary file as it is; a pipe as a copy, since an upload needs a known size."""
    if path.is_file():
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with path.open("rb") as content, copy.open("wb") as target:
            shutil.copyfileobj(content, target)
        yield copy


def title_of(path: Path) -> str:
    """The path's last part, also where it is typed as `.`."""
    return path.resolve().name if path.is_dir() else path.name


def _inside(folder: Path) -> Iterator[tuple[Path, str]]:
    """The files that the server would read: a checkpoint beside its outputs stays here."""
    for parent, folders, files in os.walk(folder, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in sorted(Path(parent, name) for name in files):
            name = file.relative_to(folder).as_posix()
            if _is_read(file, name):
                yield file, name


def _is_read(file: Path, name: str) -> bool:
    return is_wanted(name) and not is_checkpoint_file(file)


def _raise(error: OSError) -> None:
    raise error
