"""From files of predictions, in any form, to translations with sample ids."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from translateeval.core.formats.cells import CellReader, Cells, is_empty, numbered_id
from translateeval.core.formats.codes import language_in_name
from translateeval.core.formats.columns import PREDICTION_FIELDS, SOURCE, recognise
from translateeval.core.formats.faults import Fault, FileError, Findings, listed
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.suspicions import source_mark
from translateeval.core.formats.tables import Form, Table, TableOptions, form_of
from translateeval.core.formats.text import File, count_lines, normalise, text_lines
from translateeval.core.formats.versions import Version, sample_count
from translateeval.core.messages import Message


class Predicted(NamedTuple):
    """A row, which sorts by id. A faulty row has no translation, but still accounts for its id."""

    sample_id: str
    line: int
    file: str
    translation: str | None
    predicted_language: str | None = None
    details_json: bytes | None = None
    source_mark: int | None = None


class UnequalLinesError(FileError):
    def __init__(self, file: File, count: int, expected: int, language: str | None) -> None:
        message = Message(
            "The file has %(count)s lines or rows, but there are %(expected)s samples. Without "
            "ids they must be equal; in plain text a blank line counts as a line.",
            count=count,
            expected=expected,
        )
        super().__init__("line_counts", message, file.name)
        self.whole_count = None if language else count


def open_table(file: File, options: TableOptions, limits: Limits) -> Table | None:
    """None for plain text, unless the user chose columns."""
    if form_of(file) == Form.TEXT and not any(options.columns.values()):
        return None
    return Table(file, PREDICTION_FIELDS, options, limits)


def preview_predictions(file: File, options: TableOptions, limits: Limits) -> dict[str, Any] | None:
    try:
        table = open_table(file, options, limits)
    except FileError:
        return None  # Validation reports it.
    return table.preview() if table else None


def read_predictions(
    files: Sequence[File],
    version: Version,
    options: TableOptions,
    findings: Findings,
    limits: Limits,
) -> Iterator[Predicted]:
    """The rows of all files. Raises FileError where a file cannot be read to its end."""
    for file in files:
        table = open_table(file, options, limits)
        if table is None:
            ids = _ids_by_order(file, count_lines(file, limits), version, alone=len(files) == 1)
            yield from _text_rows(file, ids, findings, limits)
            continue
        table.report_to(findings)
        if table.mapping["sample_id"]:
            yield from _table_rows(table, None, findings)
            continue
        count = sum(1 for _ in Table(file, PREDICTION_FIELDS, options, limits).rows())
        ids = _ids_by_order(file, count, version, alone=len(files) == 1)
        message = Message("There is no id column, so rows were matched to samples by their order.")
        findings.warn(Fault("matched_by_order", message, file.name))
        yield from _table_rows(table, ids, findings)


def _text_rows(
    file: File, ids: Iterator[str], findings: Findings, limits: Limits
) -> Iterator[Predicted]:
    has_tabs_throughout = True
    for (line, text), sample_id in zip(text_lines(file, limits), ids, strict=True):
        has_tabs_throughout = has_tabs_throughout and "\t" in text
        yield Predicted(sample_id, line, file.name, normalise(text))
    if has_tabs_throughout:
        message = Message(
            "Every line has a tab, and was read whole as a translation. If this is a table, "
            "give it a header or the extension .tsv."
        )
        findings.warn(Fault("tabs", message, file.name))


def _table_rows(table: Table, ids: Iterator[str] | None, findings: Findings) -> Iterator[Predicted]:
    name, mapping = table.file.name, table.mapping
    reader = CellReader(table)
    sources = recognise(SOURCE, table.columns)
    for line, cells in table.rows():
        sample_id = next(ids) if ids else ""
        if isinstance(cells, Message):
            findings.error(Fault("row", cells, name, line))
            row = Predicted(sample_id, line, name, None)
        else:
            row = Predicted(
                sample_id or reader.sample_id(cells, mapping["sample_id"][0]),
                line,
                name,
                reader.text_or_blank(cells, mapping["translation"][0]),
                _predicted_language(reader, cells, mapping["predicted_language"]),
                _details(cells),
                source_mark(cells.get(sources[0])) if sources else None,
            )
        if reader.problems:
            for _, problem in reader.take_problems():
                findings.error(Fault("row", problem, name, line))
            row = row._replace(translation=None)
        if row.sample_id:
            yield row
        if row.translation is None and findings.full:
            return


def _predicted_language(reader: CellReader, cells: Cells, columns: tuple[str, ...]) -> str | None:
    if not columns or is_empty(cells.get(columns[0])):
        return None
    return reader.language(cells, columns[0])


def _details(cells: Cells) -> bytes | None:
    details = cells.get("details")
    return msgspec.json.encode(details) if isinstance(details, dict) else None


def _ids_by_order(file: File, count: int, version: Version, *, alone: bool) -> Iterator[str]:
    """The ids that a file's rows stand for: the whole version's, or one language's."""
    languages = version.language_counts
    language = None
    if not alone or (count != sample_count(version) and len(languages) > 1):
        language = language_in_name(file.base_name, languages, version.target_language)
    if not alone and language is None:
        message = Message(
            "Each of several files without ids needs one of the dataset's languages in its name: "
            "%(languages)s.",
            languages=listed(sorted(languages), 10),
        )
        raise FileError("files", message, file.name)
    expected = languages[language] if language else sample_count(version)
    if count != expected:
        raise UnequalLinesError(file, count, expected, language)
    if len(languages) == 1:
        [language] = languages
    if language and _is_numbered(version, language):
        # These ids are line numbers, even if the version was imported in another row order.
        return (numbered_id(language, number) for number in range(1, count + 1))
    return version.ids_in_order(language)


def _is_numbered(version: Version, language: str) -> bool:
    count = version.language_counts[language]
    for sample_id in version.ids_in_order(language):
        digits = sample_id.rpartition("-")[2]
        number = int(digits) if digits.isdecimal() else 0
        if not 1 <= number <= count or sample_id != numbered_id(language, number):
            return False
    return True
