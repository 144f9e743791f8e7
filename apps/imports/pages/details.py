"""The manifest's plain fields, as the form shows and posts them.

The form checks nothing itself: what it posts becomes a manifest, and is validated like any other.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from apps.imports.models import Kind


@dataclass(frozen=True)
class Detail:
    """`name` is a path in the manifest. `options` names a list of values to offer."""

    name: str
    label: Any
    widget: str = "text"
    required: bool = False
    options: str = ""
    hint: Any = ""
    is_rare: bool = False

    def read(self, manifest: Mapping[str, Any]) -> str:
        value: Any = manifest
        for key in self.name.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is None or value == {}:
            return ""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def write(self, manifest: dict[str, Any], typed: str) -> None:
        *parents, key = self.name.split(".")
        for parent in parents:
            if not isinstance(manifest.get(parent), dict):
                manifest[parent] = {}
            manifest = manifest[parent]
        manifest[key] = typed.replace("\r\n", "\n") or None
        if self.widget in ("json", "flag", "switch"):
            # What is not JSON stays as typed, and validation says so.
            with suppress(ValueError, RecursionError):
                manifest[key] = json.loads(typed)


DETAILS: dict[str, tuple[Detail, ...]] = {
    Kind.DATASET: (
        Detail(
            "dataset_key",
            _("Dataset key"),
            required=True,
            options="dataset",
            hint=_("An existing key adds a version to that dataset."),
        ),
        Detail("name", _("Name"), required=True),
        Detail("version_label", _("Version label"), required=True),
        Detail(
            "source_language", _("Source language"), "code", hint=_("Only if the files do not say.")
        ),
        Detail(
            "target_language",
            _("Target language"),
            "code",
            hint=_("A new dataset's default is zh."),
        ),
        Detail("change_note", _("Change note")),
        Detail("description", _("Description"), "area"),
    ),
    Kind.SUBMISSION: (
        Detail("run_name", _("Run name"), required=True),
        Detail("model_family", _("Model"), required=True, options="model"),
        Detail("checkpoint_name", _("Checkpoint"), required=True),
        Detail("inference.device", _("Device"), options="device"),
        Detail("inference.platform", _("Platform"), required=True, options="platform"),
        Detail("inference.precision", _("Precision"), options="precision"),
        Detail("inference.mode", _("Inference mode"), required=True, options="inference_mode"),
        Detail("inference.sdk", _("SDK"), options="sdk"),
        Detail("inference.sdk_version", _("SDK version")),
        Detail(
            "allow_blank", _("Allow blank translations, and score them as empty output"), "flag"
        ),
        Detail("model_version", _("Model version"), is_rare=True),
        Detail("inference.code_revision", _("Code revision"), is_rare=True),
        Detail(
            "inference.generated_at", _("Generated at"), hint="2026-08-30T14:05:00Z", is_rare=True
        ),
        Detail(
            "inference.detects_language",
            _("Identifies the source language"),
            "switch",
            is_rare=True,
        ),
        Detail("model_notes", _("Notes"), "area", is_rare=True),
        Detail("inference.decoding", _("Decoding settings (JSON)"), "json", is_rare=True),
        Detail("method_card", _("Method card (JSON)"), "json", is_rare=True),
    ),
}


def with_details(kind: str, manifest: Mapping[str, Any], posted: QueryDict) -> dict[str, Any]:
    """The manifest with the posted values. Keys that the form does not show are kept."""
    edited = deepcopy(dict(manifest))
    for detail in DETAILS[kind]:
        detail.write(edited, posted.get(detail.name, ""))
    return edited
