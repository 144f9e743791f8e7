"""The report on a test set and its manifest."""

from collections.abc import Mapping
from typing import Any

from apps.datasets.models import Dataset, DatasetVersion
from apps.datasets.services import WOULD_REVEAL, clashing_version, other_target
from apps.imports.models import Report
from apps.imports.scans import scan_dataset
from translateeval.core.formats.faults import Fault, Findings
from translateeval.core.formats.manifests import check_dataset_manifest, dataset_reading


def fill_dataset_report(report: Report, given: Mapping[str, Any], findings: Findings) -> None:
    """Fills in the unsaved report's manifest, content and scans."""
    manifest = check_dataset_manifest(given, findings)
    dataset = Dataset.objects.filter(key=manifest["dataset_key"]).first()
    reading = dataset_reading(_with_languages(given, report, dataset), findings)
    if dataset and (mismatch := other_target(dataset, reading.target_language)):
        findings.error(Fault("manifest", mismatch, facts={"field": "target_language"}))
    if report.upload.derived_from:
        # Other columns or a preview could bring hidden references to light.
        reading = dataset_reading({"target_language": reading.target_language}, findings)
    if report.upload.hides_references and dataset and not dataset.hides_references:
        findings.error(Fault("manifest", WOULD_REVEAL, facts={"field": "dataset_key"}))
    if findings.error_count:
        return
    base = dataset.versions.order_by("-created_at").first() if dataset else None
    scan = scan_dataset(report.upload, reading, base)
    findings.include(Findings.from_json(scan.findings))
    figures = dict(scan.figures)
    diff, preview = figures.pop("diff"), figures.pop("preview")
    report.manifest = manifest | {"target_language": reading.target_language}
    report.scan_ids = [str(scan.pk)]
    report.content["preview"] = None if report.upload.derived_from else preview
    report.content["summary"] = {
        "dataset_key": manifest["dataset_key"],
        "name": dataset.name if dataset else manifest["name"],
        "version_label": manifest["version_label"],
        "target_language": reading.target_language,
        "is_new_dataset": dataset is None,
        **figures,
    }
    report.content["detected_languages"] = figures["languages"]
    report.content["diff"] = diff and {
        "base_version_id": base and str(base.pk),
        "base_version_label": base and base.label,
        **diff,
    }
    report.content["existing_versions"] = _same_content(report.content["summary"])
    _check_novelty(report.content["summary"], findings)


def _with_languages(
    given: Mapping[str, Any], report: Report, dataset: Dataset | None
) -> dict[str, Any]:
    """A language that the manifest leaves out is the corpus header's, or else the dataset's."""
    suggested = report.content["suggested"]
    source = given.get("source_language") or suggested.get("source_language")
    target = given.get("target_language") or suggested.get("target_language")
    inherited = dataset and dataset.target_language
    return {**given, "source_language": source, "target_language": target or inherited}


def _same_content(summary: Mapping[str, Any]) -> list[dict[str, str]]:
    versions = DatasetVersion.objects.select_related("dataset").filter(
        content_sha256=summary["content_sha256"],
        dataset__target_language=summary["target_language"],
    )
    return [
        {
            "dataset_key": version.dataset.key,
            "dataset_version_id": str(version.pk),
            "version_label": version.label,
            "content_sha256": version.content_sha256,
        }
        for version in sorted(
            versions, key=lambda v: (v.dataset.key != summary["dataset_key"], v.created_at)
        )
    ]


def _check_novelty(summary: Mapping[str, Any], findings: Findings) -> None:
    digest = summary["content_sha256"]
    clash = clashing_version(
        summary["dataset_key"], label=summary["version_label"], content_sha256=digest
    )
    if clash:
        version, message = clash
        code = "same_content" if version.content_sha256 == digest else "same_label"
        facts = {"existing_version_id": str(version.pk), "version_label": version.label}
        findings.error(Fault(code, message, facts=facts))
