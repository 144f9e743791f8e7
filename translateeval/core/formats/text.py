"""Lines of UTF-8 text, and the one form in which texts are stored."""

import codecs
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from translateeval.core.formats.faults import FileError
from translateeval.core.formats.limits import MIB, Limits
from translateeval.core.messages import Message

# Blank lines and cells of several lines are not rows, but they are not free to read.
LINES_PER_ROW = 10

NUL_IN_TEXT = Message(
    "The text holds a NUL character, which cannot be stored. Remove it or, if the file was "
    "saved as UTF-16, save it as UTF-8."
)


@dataclass(frozen=True)
class File:
    """A file to read: the name that its user knows it by, and where its bytes are."""

    name: str
    path: Path

    @property
    def base_name(self) -> str:
        return PurePosixPath(self.name).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()


def normalise(text: str) -> str:
    """CRLF and CR become LF, then NFC. Nothing is trimmed."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def raw_lines(file: File, limits: Limits) -> Iterator[tuple[int, bytes]]:
    """Each line's number and bytes, with its ending. Only LF ends a line; a BOM is dropped."""
    with file.path.open("rb", buffering=MIB) as stream:
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        lines = iter(partial(stream.readline, limits.line_bytes + 3), b"")
        for number, line in enumerate(islice(lines, LINES_PER_ROW * limits.rows), 1):
            if len(line) > limits.line_bytes and len(without_ending(line)) > limits.line_bytes:
                raise line_too_long(file, number, limits)
            if number == 1 and not line.endswith(b"\n") and b"\r" in line.rstrip():
                decode(line, file, number)
                raise FileError(
                    "line_endings",
                    Message("The lines end with CR alone. Save the file with LF or CRLF endings."),
                    file.name,
                    number,
                )
            yield number, line
        if stream.read(1):
            raise too_many_rows(file.name, limits)


def without_ending(line: bytes) -> bytes:
    return line.removesuffix(b"\n").removesuffix(b"\r")


def text_lines(file: File, limits: Limits) -> Iterator[tuple[int, str]]:
    """Each line's number and text, without its ending. A blank line is a line."""
    for number, line in raw_lines(file, limits):
        yield number, decode(without_ending(line), file, number)


def count_lines(file: File, limits: Limits) -> int:
    """The number of lines. Raises FileError where the file is not text."""
    number = 0
    for number, _ in text_lines(file, limits):
        if number > limits.rows:
            raise too_many_rows(file.name, limits)
    return number


def decode(line: bytes, file: File, number: int) -> str:
    try:
        text = line.decode()
    except UnicodeDecodeError as error:
        raise not_utf8(file, number) from error
    if "\0" in text:
        raise FileError("encoding", NUL_IN_TEXT, file.name, number)
    return text


def not_utf8(file: File, line: int) -> FileError:
    message = Message(
        "This is not UTF-8 text: it was probably saved as GBK or UTF-16. Save it as UTF-8 "
        '(in Excel, as "CSV UTF-8" or as a workbook).'
    )
    return FileError("encoding", message, file.name, line)


def line_too_long(file: File, line: int, limits: Limits) -> FileError:
    excess = Message("The line or entry has too many bytes.")
    return FileError("limit", limits.exceeded("line_bytes", excess), file.name, line)


def too_many_rows(name: str, limits: Limits) -> FileError:
    return FileError("limit", limits.exceeded("rows", Message("There are too many rows.")), name)
