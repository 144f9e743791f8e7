"""The steps of an import: upload, validate, say what is wrong, commit."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from translateeval.cli.client import Api
from translateeval.cli.output import CommandError, progress, warn
from translateeval.cli.packing import packed
from translateeval.cli.waiting import wait_for_import

Kind = Literal["dataset", "submission"]

_MOST_FAULTS = 20
# The way on after each kind of fault, in this command's own flags.
_HINTS = {
    "blank_translations": "To score blank translations as empty output, add --allow-blank.",
    "columns": "Say which column is which with --column FIELD=NAME.",
    "source_language": "Give the languages with -l, such as -l en-zh.",
    "other_version": "To use that version, add --dataset {dataset_key}@{version_label}.",
    "partial_languages": "To score the run on a dataset of its languages alone, add --derive.",
}


def upload(api: Api, kind: Kind, names: Mapping[Path, str], title: str) -> Any:
    """Send files, named as by `name_files`, and return the draft."""
    with packed(names, title) as file:
        return api.upload(f"/{kind}-imports/prepare-upload", file)


def manifest_of(draft: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The user's flags over their manifest file, over the server's suggestions. None is unset."""
    manifest: dict[str, Any] = {}
    for layer in (draft["report"]["suggested"], draft["manifest"], given):
        _merge(manifest, layer)
    return manifest


def validate(api: Api, draft: Any, manifest: Mapping[str, Any]) -> Any:
    """The new report, valid or not."""
    with progress("Validating"):
        return api.post(f"/import-reports/{draft['id']}/validate", {"manifest": manifest})


def require_valid(*reports: Any) -> None:
    """Print the reports' warnings, and raise CommandError with their errors if they have any."""
    for report in reports:
        subject = f"{report['manifest'].get('run_name')}: " if len(reports) > 1 else ""
        for warning in report["report"]["warnings"]:
            warn(_describe(warning) if warning.get("file") else subject + warning["message"])
    if not all(report["report"]["valid"] for report in reports):
        raise _refusal(reports)


def _refusal(reports: Sequence[Any]) -> CommandError:
    errors = [error for report in reports for error in report["report"]["errors"]]
    count = sum(report["report"]["error_count"] for report in reports)
    noun = "dataset version" if reports[0]["kind"] == "dataset" else "run"
    lines = [
        f"No {noun} was imported.",
        *(f"  {_describe(error)}" for error in errors[:_MOST_FAULTS]),
    ]
    if count > _MOST_FAULTS:
        lines.append(f"  ... and {count - _MOST_FAULTS:,} more. --json lists up to 1,000.")
    hints = (_HINTS[error["code"]].format(**error) for error in errors if error["code"] in _HINTS)
    lines += dict.fromkeys(hints)
    return CommandError("\n".join(lines), errors=errors, error_count=count)


def commit(api: Api, report: Any, selection: Mapping[str, Any] | None = None) -> Any:
    """Publish a valid report. Predictions need the Selection that will score them."""
    job = api.post(f"/import-reports/{report['id']}/commit-job", selection or {})
    return wait_for_import(api, job)


def existing_version(report: Any, key: str | None = None) -> str | None:
    """The id of a version with a dataset report's content: in any dataset, or in `key` only."""
    for version in report["report"].get("existing_versions", ()):
        if key in (None, version["dataset_key"]):
            return str(version["dataset_version_id"])
    return None


def reuse_or_commit(api: Api, report: Any, *, key: str | None = None) -> Any:
    """The `existing_version`, or else the one that the report publishes."""
    if not (version_id := existing_version(report, key)):
        require_valid(report)
        version_id = commit(api, report)["dataset_version_id"]
    return api.get(f"/dataset-versions/{version_id}")


def dataset_entry(version: Any) -> dict[str, str]:
    """A version as the `datasets` of a run's manifest name it."""
    return {
        "dataset_key": version["dataset_key"],
        "dataset_content_sha256": version["content_sha256"],
    }


def _merge(manifest: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for key, value in layer.items():
        if key == "inference" and isinstance(value, dict) and isinstance(manifest.get(key), dict):
            _merge(manifest[key], value)
        elif value is not None:
            manifest[key] = deepcopy(value)


def _describe(fault: Mapping[str, Any]) -> str:
    place = ":".join(str(fault[key]) for key in ("file", "line") if fault.get(key))
    return f"{place}: {fault['message']}" if place else str(fault["message"])
