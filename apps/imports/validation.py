"""Making reports: what is found in a draft's files and a manifest."""

from collections.abc import Mapping
from typing import Any

from apps.accounts.models import User
from apps.imports.configuration import limits
from apps.imports.dataset_reports import fill_dataset_report
from apps.imports.models import Kind, Report
from apps.imports.submission_reports import fill_submission_report
from apps.imports.uploads import keep_alive, require_access
from translateeval.core.formats.faults import Fault, Findings
from translateeval.core.formats.manifests import (
    DATASET_MANIFEST,
    RESULT_MANIFEST,
    storable_manifest,
)
from translateeval.core.messages import ConflictError, Message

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
    require_access(earlier.upload, user)
    keep_alive(earlier.upload)
    given = storable_manifest(manifest, None, limits())
    report, findings = _successor(earlier, given, user), Findings()
    if report.kind == Kind.DATASET:
        fill_dataset_report(report, given, findings)
    else:
        fill_submission_report(report, given, findings, version_overrides or {})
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


def _successor(earlier: Report, manifest: dict[str, Any], user: User) -> Report:
    carried = {key: earlier.content[key] for key in _CARRIED if key in earlier.content}
    return Report(
        upload=earlier.upload, given=manifest, manifest=manifest, content=carried, created_by=user
    )


def _conclude(report: Report, findings: Findings) -> Report:
    valid = not findings.error_count
    report.status = Report.Status.VALIDATED if valid else Report.Status.INVALID
    report.content |= {"valid": valid, **findings.to_json()}
    report.save()
    return report
