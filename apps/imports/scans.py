"""The passes over an upload's rows. Each is made once for given options."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from apps.datasets.models import DatasetVersion
from apps.imports.configuration import limits
from apps.imports.models import Scan, Upload
from apps.imports.stored import StoredVersion
from apps.imports.uploads import disk_faults
from translateeval.core.formats.dataset_check import check_dataset
from translateeval.core.formats.disk import require_room
from translateeval.core.formats.faults import Findings
from translateeval.core.formats.manifests import Reading
from translateeval.core.formats.prediction_check import check_predictions
from translateeval.core.formats.predictions import preview_predictions, read_predictions
from translateeval.core.formats.samples import preview_samples, read_samples
from translateeval.core.formats.tables import TableOptions
from translateeval.core.formats.text import File


def scan_dataset(upload: Upload, reading: Reading, base: DatasetVersion | None) -> Scan:
    def read(scan: Scan, findings: Findings) -> dict[str, Any]:
        checked = check_dataset(
            read_samples(upload.files, reading, findings, limits()),
            base_by_id=StoredVersion(base).samples_by_id() if base else (),
            spool=scan.spool,
            findings=findings,
            limits=limits(),
        )
        scan.checksum = checked.checksum
        return {
            "sample_count": checked.languages.total(),
            "languages": sorted(checked.languages),
            "reference_count": checked.reference_count,
            "content_sha256": checked.content_sha256,
            "diff": checked.diff,
            "preview": preview_samples(upload.files, reading, limits()),
        }

    return _scan(upload, (reading, base and base.pk), read)


def scan_predictions(
    upload: Upload,
    files: Sequence[File],
    version: DatasetVersion,
    options: TableOptions,
    *,
    allow_blank: bool,
) -> Scan:
    others = version.dataset.versions.exclude(pk=version.pk).order_by("-created_at")

    def read(scan: Scan, findings: Findings) -> dict[str, Any]:
        stored = StoredVersion(version)
        checked = check_predictions(
            read_predictions(files, stored, options, findings, limits()),
            version=stored,
            other_versions=[StoredVersion(other) for other in others],
            allow_blank=allow_blank,
            spool=scan.spool,
            findings=findings,
            limits=limits(),
        )
        scan.checksum = checked.checksum
        return {
            "prediction_count": checked.count,
            "predictions_sha256": checked.sha256,
            "missing_count": checked.missing.count,
            "unknown_count": checked.unknown.count,
            "blank_count": checked.blank.count,
            "preview": preview_predictions(files[0], options, limits()),
        }

    return _scan(upload, (files, version.pk, len(others), options, allow_blank), read)


def _scan(
    upload: Upload, inputs: tuple[object, ...], read: Callable[[Scan, Findings], dict[str, Any]]
) -> Scan:
    key = hashlib.sha256(ascii((inputs, limits())).encode()).hexdigest()
    if earlier := upload.scans.filter(key=key).first():
        return earlier
    scan, findings = Scan(upload=upload, key=key), Findings()
    is_sound = False
    try:
        with disk_faults():
            require_room(upload.folder, 2 * sum(file.path.stat().st_size for file in upload.files))
            scan.figures = read(scan, findings)
        is_sound = not findings.error_count
    finally:
        if not is_sound:
            scan.spool.unlink(missing_ok=True)
    scan.findings = findings.to_json()
    scan.save()
    return scan
