"""Which of a test set's files hold its samples, and reading them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from translateeval.core.formats.aligned import UNKNOWN, Layout, find_layout
from translateeval.core.formats.bundle import called, named_file
from translateeval.core.formats.columns import SAMPLE_FIELDS
from translateeval.core.formats.faults import Fault, FileError, Findings, listed
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.manifests import Reading
from translateeval.core.formats.sample_rows import (
    NO_LANGUAGE,
    Located,
    aligned_samples,
    table_samples,
)
from translateeval.core.formats.tables import Form, Table, form_of
from translateeval.core.formats.text import File
from translateeval.core.messages import Message


@dataclass(frozen=True)
class AlignedFiles:
    files: Sequence[File]
    layout: Layout

    def preview(self) -> dict[str, Any]:
        return {
            "form": str(Form.TEXT),
            "files": [file.name for file in self.files],
            "sources": self.layout.sources,
            "references": {code: list(names) for code, names in self.layout.references.items()},
        }


def open_samples(files: Sequence[File], reading: Reading, limits: Limits) -> Table | AlignedFiles:
    """Find the table, or the line-aligned files, that hold the samples. Raises FileError."""
    at_root = [file for file in files if "/" not in file.name]
    texts = [file for file in at_root if form_of(file) == Form.TEXT]
    tables = [file for file in called(files, "samples") if file not in texts]
    if reading.file:
        tables = [named_file(files, reading.file)]
    elif reading.sources or reading.references or (len(texts) > 1 and not tables):
        return _aligned_files(files, texts, reading)
    tables = tables or [file for file in at_root if file not in texts] or texts
    if not tables:
        return _aligned_files(files, texts, reading)
    if len(tables) > 1:
        message = Message(
            'Several files could hold the samples: %(files)s. Choose one as "file".',
            files=listed(file.name for file in tables),
        )
        raise FileError("files", message)
    return Table(tables[0], SAMPLE_FIELDS, reading.table, limits)


def preview_samples(
    files: Sequence[File], reading: Reading, limits: Limits
) -> dict[str, Any] | None:
    try:
        return open_samples(files, reading, limits).preview()
    except FileError:
        return None  # Validation reports it.


def read_samples(
    files: Sequence[File], reading: Reading, findings: Findings, limits: Limits
) -> Iterator[Located]:
    """The sound samples in file order. The faults of the others go to `findings`."""
    opened = open_samples(files, reading, limits)
    _warn_of_unread(files, opened, findings)
    if isinstance(opened, AlignedFiles):
        _check_layout(opened)
        yield from aligned_samples(files, opened.layout, findings, limits)
    else:
        yield from table_samples(opened, reading.source_language, findings)


def _warn_of_unread(
    files: Sequence[File], opened: Table | AlignedFiles, findings: Findings
) -> None:
    tables = [file.name for file in files if form_of(file) != Form.TEXT]
    if isinstance(opened, Table):
        names = [name for name in tables if name != opened.file.name]
        message = Message(
            "Only %(file)s was read. Left out: %(files)s.",
            file=opened.file.name,
            files=listed(names, 10),
        )
    else:
        layout = opened.layout
        read = set(layout.sources.values()).union(*layout.references.values())
        names = [name for name in tables if name not in read] + layout.left_out
        message = Message(
            "Left out, as neither a source nor a reference in the target language's script: "
            "%(files)s.",
            files=listed(names, 10),
        )
    if names:
        findings.warn(Fault("files_left_out", message, facts={"files": names}))


def _aligned_files(files: Sequence[File], texts: Sequence[File], reading: Reading) -> AlignedFiles:
    def resolved(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(named_file(files, name).name for name in names)

    references = reading.references
    layout = find_layout(
        [file.name for file in texts],
        source_language=reading.source_language,
        target_language=reading.target_language,
        sources=dict(zip(reading.sources, resolved(list(reading.sources.values())), strict=True)),
        references=resolved(references)
        if isinstance(references, tuple)
        else {language: resolved(names) for language, names in references.items()},
    )
    return AlignedFiles(files, layout)


def _check_layout(opened: AlignedFiles) -> None:
    layout = opened.layout
    names = listed((file.name for file in opened.files), 8)
    if not layout.sources:
        message = Message(
            'No source file was recognised among %(files)s. Choose the "sources", or put a '
            "language code in each name, as in test.de and test.zh.",
            files=names,
        )
        raise FileError("files", message)
    if UNKNOWN in layout.sources:
        raise FileError("source_language", NO_LANGUAGE, layout.sources[UNKNOWN])
    for language, references in layout.references.items():
        if language in layout.unsettled:
            message = Message(
                'Several files could be its reference: %(files)s. Choose the "references".',
                files=listed(layout.unsettled[language], 10),
            )
            raise FileError("files", message, layout.sources[language])
        if not references:
            message = Message(
                'No single reference file was recognised for it. Choose the "references", or '
                "check the target language."
            )
            raise FileError("files", message, layout.sources[language])
