"""The checks on single members of a manifest."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from translateeval.core.formats.cells import is_empty, too_long
from translateeval.core.formats.codes import bad_language, language_code
from translateeval.core.formats.columns import Field
from translateeval.core.formats.faults import Fault, Findings, excerpt, listed
from translateeval.core.formats.tables import TableOptions
from translateeval.core.messages import Message

DATASET_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,119}")

_KINDS = {
    str: Message("text in quotes"),
    bool: Message("true or false"),
    int: Message("a whole number"),
    dict: Message("a JSON object"),
    list: Message("a JSON array"),
}


class Fields:
    """Reads the members of one JSON object, adding an error for each that is wrong."""

    def __init__(
        self, raw: Mapping[str, Any], file: str, findings: Findings, prefix: str = ""
    ) -> None:
        self.raw = raw
        self._file = file
        self._findings = findings
        self._prefix = prefix

    def fail(self, key: str, message: Message) -> None:
        facts = {"field": self._prefix + key}
        self._findings.error(Fault("manifest", message, self._file, facts=facts))

    def given(self, *keys: str) -> dict[str, Any]:
        return {key: self.raw[key] for key in keys if self.raw.get(key) is not None}

    def typed(self, key: str, kind: type) -> Any:
        return self._checked(key, self.raw.get(key), kind)

    def inner(self, key: str) -> "Fields":
        return self.within(key, self.raw.get(key))

    def within(self, key: str, value: object) -> "Fields":
        members = self._checked(key, value, dict) or {}
        return Fields(members, self._file, self._findings, f"{self._prefix}{key}.")

    def text(self, key: str, most: int | None = None, *, required: bool = False) -> str:
        field = self._prefix + key
        if required and is_empty(self.raw.get(key)):
            self.fail(key, Message("%(field)s is required.", field=field))
        text: str = (self.typed(key, str) or "").strip()
        if most and len(text) > most:
            self.fail(key, too_long(field, most))
        return text

    def names(self, key: str) -> tuple[str, ...]:
        """One name, a list of names, or null for none."""
        value = self.raw.get(key)
        names = value if isinstance(value, list) else [value]
        return tuple(filter(None, (self._checked(key, name, str) for name in names)))

    def language(self, key: str) -> str | None:
        text = self.text(key)
        return self._language(key, text) if text else None

    def language_key(self, key: str) -> str:
        return self._language(key, key)

    def moment(self, key: str) -> str | None:
        text = self.text(key)
        try:
            if text:
                datetime.fromisoformat(text)
        except ValueError:
            message = Message(
                '%(field)s is "%(value)s", which is not a time such as 2026-08-30T14:05:00Z.',
                field=self._prefix + key,
                value=excerpt(text),
            )
            self.fail(key, message)
        return text or None

    def schema_version(self) -> int:
        version = self.raw.get("schema_version", 1)
        if version != 1 or version is True:
            self.fail("schema_version", Message("schema_version must be 1."))
        return 1

    def dataset_key(self) -> str:
        key = self.text("dataset_key", required=True)
        if key and not DATASET_KEY.fullmatch(key):
            message = Message(
                "dataset_key must start with a letter or digit, and have at most 120 letters, "
                "digits, dots, hyphens and underscores."
            )
            self.fail("dataset_key", message)
        return key

    def table_options(self, fields: tuple[Field, ...]) -> TableOptions:
        columns = self.inner("columns")
        known = [field.name for field in fields]
        if unknown := [key for key in columns.raw if key not in known]:
            message = Message(
                "columns names %(unknown)s, but the fields are %(known)s.",
                unknown=listed(unknown),
                known=listed(known),
            )
            self.fail("columns", message)
        header_row = self.typed("header_row", int)
        return TableOptions(
            columns={key: columns.names(key) for key in columns.raw if key in known},
            sheet=self.typed("sheet", str) or None,
            header_row=header_row and max(header_row, 0),
            quoted=self.typed("quoted", bool),
        )

    def _language(self, key: str, text: str) -> str:
        code = language_code(text)
        if code is None:
            self.fail(key, bad_language(self._prefix + key, text))
        return code or ""

    def _checked(self, key: str, value: object, kind: type) -> Any:
        if value is None or type(value) is kind:
            return value
        field = self._prefix + key
        self.fail(key, Message("%(field)s must be %(kind)s.", field=field, kind=_KINDS[kind]))
        return None
