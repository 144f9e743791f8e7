"""dataset_info.json and result_info.json."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from translateeval.core.formats.codes import DEFAULT_TARGET
from translateeval.core.formats.columns import PREDICTION_FIELDS, SAMPLE_FIELDS
from translateeval.core.formats.faults import FileError, Findings
from translateeval.core.formats.json_rows import flaw_in
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.manifest_fields import Fields
from translateeval.core.formats.tables import TableOptions
from translateeval.core.formats.text import File, decode, line_too_long
from translateeval.core.messages import Message

DATASET_MANIFEST = "dataset_info.json"
RESULT_MANIFEST = "result_info.json"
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
    fields = Fields(raw, DATASET_MANIFEST, findings)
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
    fields = Fields(raw, DATASET_MANIFEST, findings)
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
    fields = Fields(raw, RESULT_MANIFEST, findings)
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
    return Fields(raw, RESULT_MANIFEST, findings).table_options(PREDICTION_FIELDS)


def _datasets(fields: Fields) -> list[dict[str, str]]:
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
