"""The files of one import, and which of them hold the manifest, the samples or the predictions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from translateeval.core.formats.faults import FileError, listed
from translateeval.core.formats.manifest_fields import DATASET_KEY
from translateeval.core.formats.text import File
from translateeval.core.messages import Message

ROOT = ""


def unwrap_dataset(files: Sequence[File]) -> list[File]:
    """The files without the folders that wrap all of them."""
    unwrapped = list(files)
    while _wrapping_folder(unwrapped):
        unwrapped = _one_level_down(unwrapped)
    return unwrapped


def unwrap_submission(files: Sequence[File], manifest_name: str) -> list[File]:
    """Likewise, but a last folder that holds `predictions.*` and no manifest names its dataset."""
    unwrapped = list(files)
    while folder := _wrapping_folder(unwrapped):
        inside = _one_level_down(unwrapped)
        names_dataset = DATASET_KEY.fullmatch(folder) and called(inside, "predictions")
        if names_dataset and not find_manifest(inside, manifest_name):
            break
        unwrapped = inside
    return unwrapped


def find_manifest(files: Sequence[File], name: str) -> File | None:
    return next((file for file in files if file.name.lower() == name), None)


def called(files: Sequence[File], stem: str, folder: str = ROOT) -> list[File]:
    """The files of one folder whose name, without its extension, is `stem` in any case."""
    return [
        file
        for file in files
        if _folder(file) == folder and PurePosixPath(file.name).stem.lower() == stem
    ]


def named_file(files: Sequence[File], name: str) -> File:
    """The file that a manifest names, with or without the `.gz` that staging removed."""
    # The longest name first, as the manifest's may begin with a folder that was unwrapped.
    for file in sorted(files, key=lambda file: -len(file.name)):
        if f"/{name}".endswith((f"/{file.name}", f"/{file.name}.gz")):
            return file
    message = Message(
        'There is no file "%(name)s". The files are %(files)s.',
        name=name,
        files=listed((file.name for file in files), 10),
    )
    raise FileError("files", message)


def prediction_folders(files: Sequence[File], listed: Collection[object]) -> dict[str, list[File]]:
    """The prediction files by folder.

    Once any file is called `predictions.*`, files of other names count only in `listed` folders.
    """
    folders = defaultdict(list)
    for file in files:
        folders[_folder(file)].append(file)
    usual = {folder: called(inside, "predictions", folder) for folder, inside in folders.items()}
    if not any(usual.values()):
        return dict(folders)
    return {
        folder: usual[folder] or inside
        for folder, inside in folders.items()
        if usual[folder] or (folder != ROOT and folder in listed)
    }


def _folder(file: File) -> str:
    return file.name.rpartition("/")[0]


def _wrapping_folder(files: Sequence[File]) -> str | None:
    tops = {file.name.partition("/")[0] if "/" in file.name else None for file in files}
    return tops.pop() if len(tops) == 1 else None


def _one_level_down(files: Sequence[File]) -> list[File]:
    return [File(file.name.partition("/")[2], file.path) for file in files]
