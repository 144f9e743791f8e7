"""The checks on single values, which rows of every form go through."""

import re
from typing import Any

from translateeval.core.formats.codes import bad_language, language_code
from translateeval.core.formats.faults import excerpt
from translateeval.core.formats.tables import Form, Table
from translateeval.core.formats.text import is_blank, normalise
from translateeval.core.messages import Message

MAX_ID_LENGTH = 240

Cells = dict[str, Any]


def numbered_id(language: str, number: int) -> str:
    """The id of a language's nth sample, from 1, in a file that has no ids."""
    return f"{language}-{number:06d}"


class CellReader:
    """Reads the cells of a row. What is wrong with them gathers in `problems`, by column."""

    def __init__(self, table: Table | None = None) -> None:
        self.problems: list[tuple[str, Message]] = []
        self._ids_have_decimals = table is not None and _ids_have_decimals(table)

    def take_problems(self) -> list[tuple[str, Message]]:
        problems, self.problems = self.problems, []
        return problems

    def sample_id(self, cells: Cells, column: str) -> str:
        """An id is kept exactly, except that a whole number becomes its digits."""
        value = cells.get(column)
        if type(value) is not str:
            if type(value) is int or (
                type(value) is float and abs(value) < 1e15 and value % 1 == 0
            ):
                value = str(int(value))
            else:
                return self._refuse(cells, column)
        if is_blank(value):
            return self._refuse(cells, column)
        if len(value) > MAX_ID_LENGTH:
            self.problems.append((column, too_long(column, MAX_ID_LENGTH)))
            return ""
        return value.removesuffix(".0") if self._ids_have_decimals else value

    def text(self, cells: Cells, column: str) -> str:
        value = cells.get(column)
        if type(value) is str and value and not value.isspace():
            return normalise(value)
        return self._refuse(cells, column)

    def text_or_blank(self, cells: Cells, column: str) -> str:
        """A null counts as blank; an absent key does not."""
        value = cells.get(column)
        if type(value) is str:
            return normalise(value)
        return "" if value is None and column in cells else self._refuse(cells, column)

    def texts(self, cells: Cells, column: str) -> list[str]:
        """The texts that are not blank, from a cell with none, one or a list of them."""
        value = cells.get(column)
        values = value if isinstance(value, list) else [value]
        texts = (self.text_or_blank({column: item}, column) for item in values)
        return [text for text in texts if not is_blank(text)]

    def language(self, cells: Cells, column: str) -> str:
        value = cells.get(column)
        if type(value) is str and (code := language_code(value[:100])):
            return code
        if is_empty(value):
            return self._refuse(cells, column)
        self.problems.append((column, bad_language(column, value)))
        return ""

    def _refuse(self, cells: Cells, column: str) -> str:
        if column not in cells:
            problem = Message("%(field)s is missing.", field=column)
        elif is_empty(cells[column]):
            problem = Message("%(field)s is blank.", field=column)
        else:
            problem = Message(
                "%(field)s is %(value)s, which is not text. In JSON, put it in quotes; in a "
                "spreadsheet, format the column as Text and type it again.",
                field=column,
                value=excerpt(cells[column]),
            )
        self.problems.append((column, problem))
        return ""


def is_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and is_blank(value))


def too_long(field: str, most: int) -> Message:
    return Message("%(field)s is longer than %(most)s characters.", field=field, most=most)


def _ids_have_decimals(table: Table) -> bool:
    """Whether a CSV has whole numbers written 1.0, 2.0, as opposed to ids such as 1.0, 1.1."""
    if table.form not in (Form.CSV, Form.TSV) or not table.mapping["sample_id"]:
        return False
    column = table.mapping["sample_id"][0]
    return all(re.fullmatch(r"\d+\.0", cells[column]) for cells in table.first_rows)
