"""A user's files as one upload. Only the server reads what is in them."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from translateeval.cli.output import CommandError
from translateeval.core.formats.staging import is_wanted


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
    if skipped := [name for name in names.values() if not is_wanted(name)]:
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


def title_of(path: Path) -> str:
    """The path's last part, also where it is typed as `.`."""
    return path.resolve().name if path.is_dir() else path.name


def _inside(folder: Path) -> Iterator[tuple[Path, str]]:
    """The files that the server would read: a checkpoint beside its outputs stays here."""
    for parent, folders, files in os.walk(folder, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in sorted(Path(parent, name) for name in files):
            name = file.relative_to(folder).as_posix()
            if is_wanted(name):
                yield file, name


def _raise(error: OSError) -> None:
    raise error
