"""dataset_info.json and result_info.json."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from translateeval.core.formats.cells import is_empty, too_long
from translateeval.core.formats.codes import DEFAULT_TARGET, bad_language, language_code
from translateeval.core.formats.columns import PREDICTION_FIELDS, SAMPLE_FIELDS, Field
from translateeval.core.formats.faults import Fault, FileError, Findings, excerpt, listed
from translateeval.core.formats.json_rows import flaw_in
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.tables import TableOptions
from translateeval.core.formats.text import File, decode, line_too_long
from translateeval.core.messages import Message

DATASET_MANIFEST = "dataset_info.json"
RESULT_MANIFEST = "result_info.json"
DATASET_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,119}")
TABLE_KEYS = ("columns", "sheet", "header_row", "quoted")


@dataclass(frozen=True)
class Reading:
    """The part of a dataset's manifest that says how to read its files."""

    table: TableOptions
    target_language: str
    source_language: str | None
    file: str | None
    sources: dict[str, str]
    references: dict[str, tuple[str, ...]] | tuple[str, ...]


def read_manifest(file: File, limits: Limits) -> dict[str, Any]:
    """A manifest file as written. Raises FileError unless it is a JSON object."""
    if file.path.stat().st_size > limits.line_bytes:
        raise line_too_long(file, 1, limits)
    try:
        manifest = json.loads(decode(file.path.read_bytes(), file, 1).removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        message = Message("This is not valid JSON: %(cause)s.", cause=error.msg)
        raise FileError("manifest", message, file.name, error.lineno) from error
    except (ValueError, RecursionError):
        manifest = None
    return storable_manifest(manifest, file.name, limits)


def storable_manifest(manifest: object, name: str | None, limits: Limits) -> dict[str, Any]:
    if not isinstance(manifest, dict):
        raise FileError("manifest", Message("A manifest must be a JSON object."), name)
    if flaw := flaw_in(manifest, limits):
        raise FileError("manifest", flaw, name)
    # Python writes NaN for a missing number, which JSON columns refuse.
    return dict(json.loads(json.dumps(manifest), parse_constant=lambda _: None))


def check_dataset_manifest(raw: Mapping[str, Any], findings: Findings) -> dict[str, Any]:
    """The dataset's details, with defaults filled in. Sound only if no error was added."""
    fields = _Fields(raw, DATASET_MANIFEST, findings)
    return {
        "schema_version": fields.schema_version(),
        "dataset_key": fields.dataset_key(),
        "name": fields.text("name", 200, required=True),
        "version_label": fields.text("version_label", 120, required=True),
        "change_note": fields.text("change_note"),
        "description": fields.text("description"),
        **fields.given(
            *("target_language", "source_language", "file", "sources", "references"),
            *TABLE_KEYS,
        ),
    }


def dataset_reading(raw: Mapping[str, Any], findings: Findings) -> Reading:
    fields = _Fields(raw, DATASET_MANIFEST, findings)
    sources = fields.inner("sources")
    references: dict[str, tuple[str, ...]] | tuple[str, ...]
    if isinstance(raw.get("references"), dict):
        groups = fields.inner("references")
        references = {groups.language_key(key): groups.names(key) for key in groups.raw}
    else:
        references = fields.names("references")
    return Reading(
        table=fields.table_options(SAMPLE_FIELDS),
        target_language=fields.language("target_language") or DEFAULT_TARGET,
        source_language=fields.language("source_language"),
        file=fields.text("file") or None,
        sources={
            sources.language_key(key): sources.text(key, required=True) for key in sources.raw
        },
        references=references,
    )


def check_result_manifest(raw: Mapping[str, Any], findings: Findings) -> dict[str, Any]:
    """The run's details, with defaults filled in. Sound only if no error was added."""
    fields = _Fields(raw, RESULT_MANIFEST, findings)
    inference = fields.inner("inference")
    fields.typed("allow_blank", bool)
    fields.typed("method_card", dict)
    fields.typed("harness", dict)
    return {
        "schema_version": fields.schema_version(),
        "run_name": fields.text("run_name", 200, required=True),
        "model_family": fields.text("model_family", 200, required=True),
        "checkpoint_name": fields.text("checkpoint_name", 240, required=True),
        "model_version": fields.text("model_version", 120),
        "model_notes": fields.text("model_notes"),
        "inference": {
            "platform": inference.text("platform", 160, required=True),
            "mode": inference.text("mode", 40, required=True),
            **{key: inference.text(key, 200) for key in ("device", "sdk", "sdk_version")},
            "precision": inference.text("precision", 200),
            "detects_language": inference.typed("detects_language", bool),
            "generated_at": inference.moment("generated_at"),
            "code_revision": inference.text("code_revision"),
            "decoding": inference.typed("decoding", dict) or {},
        },
        "datasets": _datasets(fields),
        **fields.given("allow_blank", "method_card", "harness", *TABLE_KEYS),
    }


def result_reading(raw: Mapping[str, Any], findings: Findings) -> TableOptions:
    return _Fields(raw, RESULT_MANIFEST, findings).table_options(PREDICTION_FIELDS)


_KINDS = {
    str: Message("text in quotes"),
    bool: Message("true or false"),
    int: Message("a whole number"),
    dict: Message("a JSON object"),
    list: Message("a JSON array"),
}


def _datasets(fields: "_Fields") -> list[dict[str, str]]:
    entries = fields.typed("datasets", list) or []
    if not entries:
        fields.fail("datasets", Message("Choose at least one dataset."))
    datasets: dict[str, dict[str, str]] = {}
    for index, entry in enumerate(entries):
        one = fields.within(f"datasets.{index}", entry)
        key = one.dataset_key()
        label = one.text("version_label", 120)
        digest = one.text("dataset_content_sha256", required=not label).lower()
        if digest and not re.fullmatch("[0-9a-f]{64}", digest):
            one.fail(
                "dataset_content_sha256",
                Message("dataset_content_sha256 must be a version's hash: 64 hexadecimal digits."),
            )
        if key and key in datasets:
            one.fail("dataset_key", Message("The dataset %(key)s is listed twice.", key=key))
        optional = {"version_label": label, "folder": one.text("folder")}
        datasets[key] = {"dataset_key": key, "dataset_content_sha256": digest}
        datasets[key] |= {name: value for name, value in optional.items() if value}
    return list(datasets.values())


class _Fields:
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

    def inner(self, key: str) -> "_Fields":
        return self.within(key, self.raw.get(key))

    def within(self, key: str, value: object) -> "_Fields":
        members = self._checked(key, value, dict) or {}
        return _Fields(members, self._file, self._findings, f"{self._prefix}{key}.")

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
