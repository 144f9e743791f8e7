"""The part of the form that chooses a dataset version for each folder of predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from apps.datasets.models import DatasetVersion
from apps.imports.models import Report

LEAVE_OUT = "leave-out"


@dataclass(frozen=True)
class Slot:
    """`entry` is the manifest's, and None if it was left out. `folder` is empty at the top."""

    folder: str
    entry: Mapping[str, Any] | None
    version: DatasetVersion | None


def all_versions() -> list[DatasetVersion]:
    """By dataset, newest first."""
    versions = DatasetVersion.objects.select_related("dataset").defer("language_counts")
    return list(versions.order_by("dataset__name", "dataset__key", "-created_at"))


def slots_of(report: Report, versions: Sequence[DatasetVersion]) -> list[Slot]:
    """One for each dataset of the draft, so that a choice can be taken back."""
    draft = report.upload.reports.get(status=Report.Status.DRAFT)
    first, current = _entries(draft.given) or [{}], _entries(report.given)
    slots = []
    for original in first:
        entry: Mapping[str, Any] | None = next(iter(current), {})
        if len(first) > 1:
            entry = next((e for e in current if _folder(e) == _folder(original)), None)
        version = next((v for v in versions if entry and _names(entry, v)), None)
        is_at_top = report.content["root_predictions"] and len(first) == 1
        slots.append(Slot("" if is_at_top else _folder(original), entry, version))
    return slots


def with_versions(manifest: dict[str, Any], report: Report, posted: QueryDict) -> dict[str, Any]:
    versions = all_versions()
    by_id = {str(version.pk): version for version in versions}
    entries = []
    for slot, chosen in zip(slots_of(report, versions), posted.getlist("version"), strict=False):
        if chosen in by_id:
            entries.append(entry_for(by_id[chosen], slot.folder))
        elif chosen != LEAVE_OUT and (slot.entry or slot.folder):
            entries.append(dict(slot.entry or {"dataset_key": slot.folder}))
    return {**manifest, "datasets": entries}


def entry_for(version: DatasetVersion, folder: str) -> dict[str, str]:
    entry = {"dataset_key": version.dataset.key, "dataset_content_sha256": version.content_sha256}
    return entry if folder in ("", version.dataset.key) else entry | {"folder": folder}


def _entries(manifest: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    entries = manifest.get("datasets")
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _folder(entry: Mapping[str, Any]) -> str:
    return str(entry.get("folder") or entry.get("dataset_key") or "")


def _names(entry: Mapping[str, Any], version: DatasetVersion) -> bool:
    """An entry with only a key stands for the newest version. A wrong hash stands for none."""
    digest = str(entry.get("dataset_content_sha256") or version.content_sha256).lower()
    return (
        entry.get("dataset_key") == version.dataset.key
        and digest == version.content_sha256
        and (entry.get("version_label") or version.label) == version.label
    )
