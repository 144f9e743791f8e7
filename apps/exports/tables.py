"""Rows as JSONL, CSV or XLSX, a piece at a time. Users' text never becomes a formula."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from apps.exports.workbooks import Cell, workbook

# A spreadsheet program reads such a start, in either width, as that of a formula.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_PIECE_SIZE = 64 * 1024


@dataclass(frozen=True)
class Table:
    """`rows` can be read once. A row lacks the columns in which it has no value."""

    title: str
    columns: Sequence[str]
    rows: Iterable[Mapping[str, Cell]]

    def cells(self) -> Iterator[list[Cell]]:
        return ([row.get(column) for column in self.columns] for row in self.rows)


def json_lines(rows: Iterable[object]) -> Iterator[bytes]:
    encoder, piece = msgspec.json.Encoder(), bytearray()
    for row in rows:
        encoder.encode_into(row, piece, -1)
        piece += b"\n"
        if len(piece) >= _PIECE_SIZE:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def _as_jsonl(table: Table) -> Iterator[bytes]:
    return json_lines(dict(zip(table.columns, cells, strict=True)) for cells in table.cells())


def _as_csv(table: Table) -> Iterator[bytes]:
    piece = io.StringIO()
    # Without the byte order mark, Excel reads Chinese in the system's legacy encoding.
    piece.write("\ufeff")
    writer = csv.writer(piece)
    writer.writerow(table.columns)
    for cells in table.cells():
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
        )
        if piece.tell() >= _PIECE_SIZE:
            yield piece.getvalue().encode()
            piece.seek(0)
            piece.truncate()
    yield piece.getvalue().encode()


def _as_xlsx(table: Table) -> Iterator[bytes]:
    return workbook(table.title, table.columns, table.cells())


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[Table], Iterator[bytes]]


FORMATS = {
    "csv": Format("text/csv", _as_csv),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _as_xlsx),
    "jsonl": Format("application/jsonl", _as_jsonl),
}
