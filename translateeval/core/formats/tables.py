"""Any tabular form, opened as the same thing: named columns and a stream of rows."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain, islice
from typing import Any

from translateeval.core.formats import delimited, workbook
from translateeval.core.formats.columns import (
    Choice,
    Field,
    go_together,
    known_names,
    map_columns,
    passed_over,
    recognise,
)
from translateeval.core.formats.faults import Fault, FileError, Findings, excerpt, listed
from translateeval.core.formats.grids import MAX_COLUMNS, Record, grid_rows, header_strength
from translateeval.core.formats.json_rows import (
    ROW_LIST_KEYS,
    Envelope,
    Row,
    json_document,
    json_lines,
)
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.text import File
from translateeval.core.messages import Message

HEAD_ROWS = 50
PREVIEW_ROWS = 5
SNIFF_BYTES = 1 << 16


class Form(StrEnum):
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    TEXT = "text"


_FORMS = {f".{form}": form for form in Form if form != Form.TEXT} | {
    ".ndjson": Form.JSONL,
    ".tab": Form.TSV,
    ".xlsm": Form.XLSX,
}


@dataclass(frozen=True)
class TableOptions:
    """What a user may say about a table. None leaves it to be found out."""

    columns: Choice = field(default_factory=dict)
    sheet: str | None = None
    header_row: int | None = None
    quoted: bool | None = None


def form_of(file: File) -> Form:
    """A file's form, by its extension and, where that is often wrong, by its first line."""
    form = _FORMS.get(file.suffix, Form.TEXT)
    if form in (Form.CSV, Form.TSV, Form.XLSX):
        return form
    with file.path.open("rb") as stream:
        start = stream.read(SNIFF_BYTES).decode("utf-8-sig", errors="replace").lstrip()
    first_line = start.partition("\n")[0]
    if _is_json_row(first_line, form) or (form == Form.JSON and re.match(r"{.*}\s*\n\s*{", start)):
        return Form.JSONL
    if form == Form.JSONL and re.match(r"\[\s*{", start):
        return Form.JSON
    if form == Form.TEXT and header_strength(first_line.split("\t"), known_names({})) > 1:
        return Form.TSV
    return form


def _is_json_row(line: str, form: Form) -> bool:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(value, dict) or not value:
        return False
    return form == Form.TEXT or (
        not any(isinstance(value.get(key), list) for key in ROW_LIST_KEYS)
        and header_strength(list(value), known_names({})) > 0
    )


class Table:
    """An open table. Its rows can be read once. Raises FileError if it cannot be read at all."""

    def __init__(
        self, file: File, fields: Sequence[Field], options: TableOptions, limits: Limits
    ) -> None:
        self.file = file
        self.form = form_of(file)
        self.envelope = Envelope()
        self.header_row: int | None = None
        self.sheets: list[str] = []
        self.sheet: str | None = None
        self.warnings: list[Fault] = []
        self.columns: list[str] = []
        self._fields = fields
        self._options = options
        self._rest = self._open(limits)
        self._head = list(islice(self._rest, HEAD_ROWS))
        if not self._head:
            raise FileError("empty", Message("The file has no rows."), file.name)
        self.columns = self.columns or list(dict.fromkeys(chain.from_iterable(self.first_rows)))
        if len(self.columns) > MAX_COLUMNS:
            message = Message("The file has more than %(most)s columns.", most=MAX_COLUMNS)
            raise FileError("limit", message, file.name)
        self.mapping, self.problems = map_columns(self.columns, fields, options.columns)
        self.warnings += self._guesses()

    @property
    def first_rows(self) -> list[dict[str, Any]]:
        return [cells for _, cells in self._head if isinstance(cells, dict)]

    def report_to(self, findings: Findings) -> None:
        """Record what the first rows show. Raises FileError unless the columns are settled."""
        for warning in self.warnings:
            findings.warn(warning)
        if not self.problems:
            return
        name = self.file.name
        faults = [Fault("row", why, name, at) for at, why in self._head if isinstance(why, Message)]
        if self.columns or not faults:
            faults += [Fault("columns", why, name, self.header_row) for why in self.problems]
        *others, last = faults
        for fault in others:
            findings.error(fault)
        raise FileError(last.code, last.message, name, last.line)

    def rows(self) -> Iterator[Row]:
        """Every row. `mapping` grows when a JSON row is the first to have an optional key."""
        seen = set(self.columns)
        for row in chain(self._head, self._rest):
            cells = row[1]
            if isinstance(cells, dict) and not seen.issuperset(cells):
                self._map_late([name for name in cells if name not in seen])
                if len(seen) < MAX_COLUMNS:
                    seen.update(cells)
            yield row

    def preview(self) -> dict[str, Any]:
        return {
            "file": self.file.name,
            "form": str(self.form),
            "sheets": self.sheets,
            "sheet": self.sheet,
            "header_row": self.header_row,
            "columns": self.columns,
            "rows": [
                [excerpt(cells.get(column, ""), 200) for column in self.columns]
                for cells in self.first_rows[:PREVIEW_ROWS]
            ],
            "mapping": {name: list(columns) for name, columns in self.mapping.items()},
        }

    def _guesses(self) -> Iterator[Fault]:
        """A warning for each required field whose column was picked among several."""
        for wanted in self._fields:
            taken = self.mapping[wanted.name]
            if not (wanted.required and taken) or wanted.name in self._options.columns:
                continue
            if others := passed_over(wanted, self.columns, self.mapping):
                message = Message(
                    "%(field)s was read from %(taken)s, not from %(others)s. If that is wrong, "
                    "choose the column.",
                    field=wanted.name,
                    taken=listed(taken),
                    others=listed(others),
                )
                yield Fault("columns_passed_over", message, self.file.name, self.header_row)

    def _map_late(self, columns: list[str]) -> None:
        for wanted in self._fields:
            if wanted.name in self._options.columns:
                continue
            found = recognise(wanted, [*self.mapping[wanted.name], *columns])
            if not self.mapping[wanted.name]:
                self.mapping[wanted.name] = found[:1]
            elif go_together(wanted, found) and set(found) > set(self.mapping[wanted.name]):
                self.mapping[wanted.name] = found

    def _open(self, limits: Limits) -> Iterator[Row]:
        if self.form == Form.JSONL:
            return json_lines(self.file, limits)
        if self.form == Form.JSON:
            return json_document(self.file, limits, self.envelope)
        known = known_names(self._options.columns, self._fields)
        read = self._sheet if self.form == Form.XLSX else self._delimited
        self.header_row, self.columns, rows = grid_rows(
            read(known, limits), known, self._options.header_row
        )
        return rows

    def _sheet(self, known: frozenset[str], limits: Limits) -> Iterator[Record]:
        self.sheets, self.sheet, records = workbook.sheet_records(
            self.file, limits, known, self._options.sheet
        )
        if len(self.sheets) > 1 and not self._options.sheet:
            message = Message(
                'Only the sheet "%(sheet)s" was read. The sheets are %(sheets)s.',
                sheet=self.sheet,
                sheets=listed(self.sheets),
            )
            self.warnings.append(Fault("sheet", message, self.file.name))
        return records

    def _delimited(self, known: frozenset[str], limits: Limits) -> Iterator[Record]:
        delimiter = delimited.choose_delimiter(self.file, limits, known)
        quoted = delimiter != "\t" or self._options.quoted
        if quoted is None:
            quoted, doubt = delimited.tsv_quoting(self.file, limits)
            self.warnings += [doubt] if doubt else []
        if quoted:
            return delimited.quoted_records(self.file, limits, delimiter)
        return delimited.plain_records(self.file, limits)
