"""From the files of a test set, in any form, to samples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from translateeval.core.formats.aligned import UNKNOWN, Layout, aligned_rows, find_layout
from translateeval.core.formats.bundle import called, named_file
from translateeval.core.formats.cells import CellReader, Cells, is_empty, numbered_id
from translateeval.core.formats.columns import SAMPLE_FIELDS
from translateeval.core.formats.faults import Fault, FileError, Findings, excerpt, listed
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.manifests import Reading
from translateeval.core.formats.tables import Form, Table, form_of
from translateeval.core.formats.text import File, is_blank, normalise
from translateeval.core.messages import Message
from translateeval.core.records import SampleRecord

# The file and line that a sample came from, and the sample.
Located = tuple[str, int, SampleRecord]

_NO_LANGUAGE = Message("The file does not say which language its sources are in. Give its code.")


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
        yield from _aligned_samples(opened, findings, limits)
    else:
        yield from _table_samples(opened, reading.source_language, findings)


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


def _references(
    reader: CellReader, cells: Cells, columns: Sequence[str]
) -> tuple[str, tuple[str, ...]]:
    """The main reference, which must be there, and the further ones that are not blank."""
    main = columns[0]
    if type(cells.get(main)) is list:
        first, *further = reader.texts(cells, main) or [reader.text({main: ""}, main)]
    else:
        first, further = reader.text(cells, main), []
    for column in columns[1:]:
        further += reader.texts(cells, column)
    return first, tuple(further)


def repeated_id(sample_id: str, file: str, line: int) -> Message:
    return Message(
        'The id "%(id)s" is repeated: it is first used in %(file)s, line %(line)s.',
        id=excerpt(sample_id),
        file=file,
        line=line,
    )


def distinct_ids(rows: Iterable[tuple], findings: Findings) -> Iterator[tuple]:
    """The first of each id among sorted (id, line, file, ...) rows. The others are errors."""
    first: tuple = (None,)
    for row in rows:
        if row[0] != first[0]:
            first = row
            yield row
        else:
            message = repeated_id(row[0], first[2], first[1])
            findings.error(Fault("row", message, row[2], row[1], {"sample_ids": [row[0]]}))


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


def _aligned_samples(opened: AlignedFiles, findings: Findings, limits: Limits) -> Iterator[Located]:
    layout = opened.layout
    _check_layout(opened)
    for warning in layout.warnings:
        findings.warn(warning)
    blank_lines: set[tuple[str, int]] = set()
    for language, source in layout.sources.items():
        names = (source, *layout.references[language])
        files = [named_file(opened.files, name) for name in names]
        reader = CellReader()
        for line, cells in aligned_rows(files, limits):
            assert isinstance(cells, dict)
            text = reader.text(cells, source)
            reference, extra = _references(reader, cells, names[1:])
            if not reader.problems:
                sample_id = numbered_id(language, line)
                yield source, line, SampleRecord(sample_id, language, text, reference, extra)
            # A reference file is read once for each language, but its faults are told once.
            for name in {name for name, _ in reader.take_problems()}:
                if (name, line) not in blank_lines:
                    blank_lines.add((name, line))
                    findings.error(Fault("row", Message("The line is blank."), name, line))
            if findings.full:
                return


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
        raise FileError("source_language", _NO_LANGUAGE, layout.sources[UNKNOWN])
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


def _table_samples(table: Table, language: str | None, findings: Findings) -> Iterator[Located]:
    name, mapping = table.file.name, table.mapping
    if table.form == Form.TEXT and len(table.columns) == 1:
        message = Message("Line-aligned text needs a source file and a reference file, together.")
        raise FileError("files", message, name)
    table.report_to(findings)
    if not mapping["source_language"] and not language:
        raise FileError("source_language", _NO_LANGUAGE, name)
    samples = _SampleReader(table, language)
    for line, cells in table.rows():
        if isinstance(cells, Message):
            findings.error(Fault("row", cells, name, line))
        elif sample := samples.read(cells):
            yield name, line, sample
            continue
        for _, problem in samples.take_problems():
            findings.error(Fault("row", problem, name, line))
        if findings.full:
            return
    if not mapping["sample_id"] and not table.envelope.is_corpus:
        message = Message(
            "There is no id column, so each language's samples were numbered in file order."
        )
        findings.warn(Fault("numbered_ids", message, name))


class _SampleReader(CellReader):
    def __init__(self, table: Table, language: str | None) -> None:
        super().__init__(table)
        self._mapping = table.mapping
        self._language = language
        self._is_corpus = table.envelope.is_corpus
        self._counts: Counter[str] = Counter()

    def read(self, cells: Cells) -> SampleRecord | None:
        mapping = self._mapping
        language = self._row_language(cells)
        if mapping["sample_id"]:
            sample_id = self.sample_id(cells, mapping["sample_id"][0])
        else:
            sample_id = self._next_id(language)
        source = self.text(cells, mapping["source_text"][0])
        columns = mapping["reference"] + mapping["extra_references"]
        reference, extra = _references(self, cells, columns)
        if self.problems:
            return None
        # Most rows have just the four usual cells.
        usual = len(cells) == 4 and mapping["sample_id"] and not self._language
        tags = {} if usual else _tags(cells, mapping)
        return SampleRecord(sample_id, language, source, reference, extra, tags)

    def _row_language(self, cells: Cells) -> str:
        columns = self._mapping["source_language"]
        if self._language and (not columns or is_empty(cells.get(columns[0]))):
            return self._language
        return self.language(cells, columns[0])

    def _next_id(self, language: str) -> str:
        self._counts[language] += 1
        # A corpus numbers its entries from 0.
        if self._is_corpus:
            return str(self._counts.total() - 1)
        return numbered_id(language, self._counts[language])


def _tags(cells: Cells, mapping: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    used = sum(mapping.values(), ())
    others = {column: value for column, value in cells.items() if column not in used}
    if isinstance(others.get("tags"), dict):
        others |= others.pop("tags")
    texts = {name: _tag_text(value) for name, value in others.items() if value is not None}
    return {name: text for name, text in texts.items() if not is_blank(text)}


def _tag_text(value: object) -> str:
    if isinstance(value, list | dict | bool):
        return msgspec.json.encode(value).decode()
    return normalise(str(value))
