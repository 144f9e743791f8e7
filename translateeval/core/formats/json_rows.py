"""Rows from JSON Lines, and from a JSON array read an entry at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import msgspec

from translateeval.core.formats.faults import FileError
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.text import (
    NUL_IN_TEXT,
    File,
    decode,
    line_too_long,
    not_utf8,
    raw_lines,
)
from translateeval.core.messages import Message

# A line's number, with its cells by column name or the reason why it cannot be read.
Row = tuple[int, dict[str, Any] | Message]

ROW_LIST_KEYS = ("entries", "samples", "predictions", "results", "translations", "data", "rows")

_NOT_AN_OBJECT = Message('A row must be a JSON object, such as {"id": "1", ...}.')
_RISKY_ESCAPE = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPEN_LIST, _OPEN_OBJECT, _BACKSLASH = b"[{\\"
_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass
class Envelope:
    """What lies around the rows of a JSON document: a corpus's `dataset` object, and their key."""

    header: dict[str, Any] = field(default_factory=dict)
    rows_key: str = ""

    @property
    def is_corpus(self) -> bool:
        return self.rows_key == "entries"


def json_lines(file: File, limits: Limits) -> Iterator[Row]:
    parse = msgspec.json.Decoder(dict).decode
    for number, line in raw_lines(file, limits):
        # Looking for one byte is many times faster than counting it, or than finding several.
        is_flat = _OPEN_LIST not in line and line.find(_OPEN_OBJECT, 1) < 0
        is_shallow = is_flat or line.count(b"[") + line.count(b"{") <= limits.json_depth
        if is_shallow and (_BACKSLASH not in line or b"\\u0000" not in line):
            try:
                cells = parse(line)
            except ValueError:
                pass
            else:
                yield number, cells
                continue
        # The standard parser is slower, but reads Python's NaN and says where a fault lies.
        text = decode(line, file, number).removeprefix("\ufeff").rstrip()
        if text:
            yield number, _parse_line(text, file, number, limits)


def _parse_line(text: str, file: File, number: int, limits: Limits) -> dict[str, Any] | Message:
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise FileError("limit", _too_deep(limits), file.name, number) from error
    except ValueError as error:
        return _not_json(error)
    return flaw_in(value, limits) or (value if isinstance(value, dict) else _NOT_AN_OBJECT)


def flaw_in(value: object, limits: Limits) -> Message | None:
    """Why a parsed JSON value cannot be stored, if it cannot."""
    pending = [(value, 1)]
    while pending:
        item, depth = pending.pop()
        if isinstance(item, str):
            if "\0" in item:
                return NUL_IN_TEXT
            if _SURROGATE.search(item):
                return Message("The text holds half of a surrogate pair, which is no character.")
        elif isinstance(item, list | dict):
            if depth > limits.json_depth:
                return _too_deep(limits)
            inner = [*item, *item.values()] if isinstance(item, dict) else item
            pending.extend((part, depth + 1) for part in inner)
    return None


def json_document(file: File, limits: Limits, envelope: Envelope) -> Iterator[Row]:
    """The entries of an array: the whole document, or a member such as a corpus's `entries`.

    `envelope` is filled in as its parts are met, and the header may come last.
    """
    with file.path.open("rb") as stream:
        scanner = _Scanner(stream, file, limits)
        if scanner.peek() == "{":
            yield from _wrapped_entries(scanner, envelope)
        elif scanner.peek():
            yield from _entries(scanner)
        if scanner.peek():
            raise scanner.fault(Message("There is more text after the end of the JSON document."))


def _wrapped_entries(scanner: "_Scanner", envelope: Envelope) -> Iterator[Row]:
    for _ in scanner.items("{", "}"):
        key = scanner.value()
        scanner.take(":")
        if key in ROW_LIST_KEYS and scanner.peek() == "[":
            if envelope.rows_key:
                raise scanner.fault(Message("The document has two lists of rows. Keep one."))
            envelope.rows_key = key
            yield from _entries(scanner)
            continue
        value = scanner.value()
        if key == "dataset" and isinstance(value, dict) and not flaw_in(value, scanner.limits):
            envelope.header.update(value)
    if not envelope.rows_key:
        raise scanner.fault(
            Message('Expected a JSON array of rows, or an object with one under "entries".')
        )


def _entries(scanner: "_Scanner") -> Iterator[Row]:
    for _ in scanner.items("[", "]"):
        line = scanner.line
        value = scanner.value()
        if scanner.needs_a_look and (flaw := flaw_in(value, scanner.limits)):
            yield line, flaw
        elif isinstance(value, str):
            yield line, {"translation": value}
        else:
            yield line, value if isinstance(value, dict) else _NOT_AN_OBJECT


class _Scanner:
    """Walks a JSON document, holding a few times the longest permitted entry in memory."""

    def __init__(self, stream: IO[bytes], file: File, limits: Limits) -> None:
        self.limits = limits
        self.line = 1
        self.needs_a_look = False
        self._stream = stream
        self._file = file
        self._decode = codecs.getincrementaldecoder("utf-8-sig")().decode
        self._parse = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._ended = False

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._fill()
            spaces = _SPACE.match(self._text, self._at)
            if not spaces or not spaces[0]:
                return self._text[self._at : self._at + 1]
            self.line += spaces[0].count("\n")
            self._at = spaces.end()

    def take(self, expected: str) -> None:
        if self.peek() != expected:
            cause = f"Expecting '{expected}'"
            raise self.fault(Message("This is not valid JSON: %(cause)s.", cause=cause))
        self._at += 1

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each item of an array or object, for the caller to read it."""
        self.take(opening)
        more = self.peek() != closing
        while more:
            self.peek()
            yield
            if more := self.peek() == ",":
                self.take(",")
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        try:
            value, end = self._parse(self._text, self._at)
        except RecursionError as error:
            raise FileError("limit", _too_deep(self.limits), self._file.name, self.line) from error
        except ValueError as error:
            raise self._unparsed(error) from error
        source = self._text[self._at : end]
        if len(source) > self.limits.line_bytes:
            raise line_too_long(self._file, self.line, self.limits)
        nested = source.count("[") + source.count("{") > self.limits.json_depth
        self.needs_a_look = nested or bool(_RISKY_ESCAPE.search(source))
        self.line += source.count("\n")
        self._at = end
        return value

    def fault(self, message: Message) -> FileError:
        return FileError("json", message, self._file.name, self.line)

    def _unparsed(self, error: ValueError) -> FileError:
        if isinstance(error, json.JSONDecodeError):
            cut_short = error.msg.startswith("Unterminated") and not self._ended
            if cut_short or error.pos - self._at > self.limits.line_bytes:
                return line_too_long(self._file, self.line, self.limits)
            self.line += self._text.count("\n", self._at, error.pos)
        return self.fault(_not_json(error))

    def _fill(self) -> None:
        while not self._ended and len(self._text) - self._at <= self.limits.line_bytes + 16:
            chunk = self._stream.read(self.limits.line_bytes + 4096)
            self._ended = not chunk
            rest = self._text[self._at :]
            try:
                self._text = rest + self._decode(chunk, self._ended)
            except UnicodeDecodeError as error:
                ahead = rest.count("\n") + error.object[: error.start].count(b"\n")
                raise not_utf8(self._file, self.line + ahead) from error
            self._at = 0
            if (nul := self._text.find("\0")) >= 0:
                line = self.line + self._text.count("\n", 0, nul)
                raise FileError("encoding", NUL_IN_TEXT, self._file.name, line)


def _not_json(error: ValueError) -> Message:
    cause = str(error).partition(":")[0]
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')}, column {error.colno}"
    return Message("This is not valid JSON: %(cause)s.", cause=cause)


def _too_deep(limits: Limits) -> Message:
    return limits.exceeded("json_depth", Message("The JSON has too many levels."))
