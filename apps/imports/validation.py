"""Making reports: from a draft and a manifest, or from part of a published version."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from apps.accounts.models import User
from apps.datasets.models import DatasetVersion
from apps.imports.configuration import limits
from apps.imports.dataset_reports import judge_dataset
from apps.imports.models import Kind, Report
from apps.imports.stored import StoredVersion
from apps.imports.submission_reports import judge_submission
from apps.imports.uploads import keep_alive, prepare
from translateeval.core.formats.faults import Fault, Findings, listed
from translateeval.core.formats.manifests import (
    DATASET_MANIFEST,
    RESULT_MANIFEST,
    storable_manifest,
)
from translateeval.core.formats.text import File
from translateeval.core.messages import ConflictError, InputError, Message

_CARRIED = (
    *("has_manifest", "suggested", "preview", "detected_languages"),
    *("root_predictions", "prediction_directories"),
)


def validate(
    *,
    earlier: Report,
    manifest: Mapping[str, Any],
    user: User,
    version_overrides: Mapping[str, str] | None = None,
) -> Report:
    """A new report, valid or not, on the files of an earlier one."""
    if earlier.status == Report.Status.COMMITTED:
        raise ConflictError(Message("This import has been committed. Start a new one."))
    keep_alive(earlier.upload)
    given = storable_manifest(manifest, None, limits())
    report, findings = _successor(earlier, given, user), Findings()
    if report.kind == Kind.DATASET:
        judge_dataset(report, given, findings)
    else:
        judge_submission(report, given, findings, version_overrides or {})
    return _conclude(report, findings)


def validate_as_given(
    *, draft: Report, user: User, version_overrides: Mapping[str, str] | None = None
) -> Report:
    """Validates a draft with the manifest file that came with it."""
    if draft.content["has_manifest"]:
        return validate(
            earlier=draft, manifest=draft.manifest, user=user, version_overrides=version_overrides
        )
    findings = Findings()
    name = DATASET_MANIFEST if draft.kind == Kind.DATASET else RESULT_MANIFEST
    findings.error(Fault("manifest", Message("%(field)s is missing.", field=name), name))
    return _conclude(_successor(draft, draft.manifest, user), findings)


def derive_dataset(
    *, version: DatasetVersion, languages: Sequence[str], user: User, key: str = "", name: str = ""
) -> Report:
    """The report on a new dataset with a version's samples in some languages, ids unchanged."""
    chosen = sorted({language.strip().lower() for language in languages})
    if absent := [language for language in chosen if language not in version.language_counts]:
        raise InputError(Message("This version has no %(languages)s.", languages=listed(absent)))

    def stage(folder: Path) -> list[File]:
        columns = ("sample_id", "language", "source", "reference", "extra_references", "tags")
        with (folder / "1").open("wb") as stream:
            for sample in StoredVersion(version).samples_in(chosen):
                row = {column: getattr(sample, column) for column in columns}
                stream.write(msgspec.json.encode(row) + b"\n")
        return [File("samples.jsonl", folder / "1")]

    dataset, codes = version.dataset, "-".join(chosen)
    if len(codes) > 30:
        codes = f"{len(chosen)}-languages-{hashlib.sha256(codes.encode()).hexdigest()[:6]}"
    manifest = {
        "schema_version": 1,
        "dataset_key": key or f"{dataset.key[:89]}-{codes}",
        "name": name or f"{dataset.name[:160]} ({codes})",
        "version_label": version.label,
        "description": f"{dataset.key} · {version.label}: {', '.join(chosen)}",
        "target_language": dataset.target_language,
    }
    draft = prepare(Kind.DATASET, str(version), stage, user)
    return validate(earlier=draft, manifest=manifest, user=user)


def _successor(earlier: Report, manifest: dict[str, Any], user: User) -> Report:
    carried = {key: earlier.content[key] for key in _CARRIED if key in earlier.content}
    return Report(upload=earlier.upload, manifest=manifest, content=carried, created_by=user)


def _conclude(report: Report, findings: Findings) -> Report:
    valid = not findings.error_count
    report.status = Report.Status.VALIDATED if valid else Report.Status.INVALID
    report.content |= {"valid": valid, **findings.to_json()}
    report.save()
    return report
