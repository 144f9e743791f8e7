"""What the templates of the import form need."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.http import QueryDict

from apps.datasets.models import Dataset
from apps.imports.models import Kind, Report
from apps.imports.pages.details import DETAILS
from apps.imports.pages.mapping import ROLES, column_roles, file_roles
from apps.imports.pages.versions import LEAVE_OUT, all_versions, slots_of
from apps.methods.selectors import enabled_options, known_sdks
from translateeval.core.formats.faults import Fault
from translateeval.core.messages import Message


def form_context(report: Report, query: QueryDict) -> dict[str, Any]:
    """`query` may name the dataset key or the version that a draft starts with."""
    values = _first_values(report, query) if report.status == Report.Status.DRAFT else report.given
    details = [(detail, detail.read(values)) for detail in DETAILS[report.kind]]
    context = {
        "details": [pair for pair in details if not pair[0].is_rare],
        "rare_details": [pair for pair in details if pair[0].is_rare],
        **report_context(report),
        **option_lists(report.kind),
    }
    if report.kind == Kind.SUBMISSION:
        versions = all_versions()
        slots = slots_of(report, versions)
        asked = next((v for v in versions if str(v.pk) == query.get("version")), None)
        if asked and len(slots) == 1 and not (slots[0].entry or {}).get("dataset_content_sha256"):
            slots = [replace(slots[0], version=asked)]
        context |= {"versions": versions, "slots": slots, "leave_out": LEAVE_OUT}
    return context


def report_context(report: Report) -> dict[str, Any]:
    preview = report.content.get("preview") or {}
    labels = {detail.name: str(detail.label) for detail in DETAILS[report.kind]}
    labels |= {field: str(label) for field, label in ROLES.items() if field not in labels}
    files = file_roles(preview) if "files" in preview else []
    return {
        "report": report,
        "content": report.content,
        "errors": [_labelled(fault, labels) for fault in report.content["errors"]],
        "warnings": [_labelled(fault, labels) for fault in report.content["warnings"]],
        "preview": preview,
        "file_roles": files,
        "reference_files": [name for name, role, _code in files if role == "reference"][:5],
        "column_roles": column_roles(preview) if "columns" in preview else [],
        "roles": [pair for pair in ROLES.items() if pair[0] in preview.get("mapping", ())],
        "file_names": sorted(report.upload.staged),
    }


def option_lists(kind: str) -> dict[str, Any]:
    if kind == Kind.DATASET:
        return {"datasets": Dataset.objects.order_by("key")}
    return {"option_lists": enabled_options(), "sdks": known_sdks()}


def _first_values(report: Report, query: QueryDict) -> dict[str, Any]:
    suggested = dict(report.content["suggested"])
    if report.kind == Kind.DATASET:
        values = {**suggested, **report.given}
        if dataset := Dataset.objects.filter(
            key=query.get("dataset_key", "").replace("\0", "")
        ).first():
            values |= {"dataset_key": dataset.key, "name": dataset.name}
        return values
    # A guessed model or platform would end up in the option lists.
    del suggested["model_family"]
    inference = report.given.get("inference")
    stated = inference if isinstance(inference, dict) else {}
    return {**suggested, **report.given, "inference": {"mode": "default", **stated}}


def _labelled(stored: Mapping[str, Any], labels: Mapping[str, str]) -> Fault:
    """Speaks of the form's fields, where a message for the API names the manifest's keys."""
    fault = Fault.from_json(stored)
    if fault.code not in ("manifest", "columns", "columns_passed_over"):
        return fault
    values = dict(fault.message.values)
    if values.get("field") in labels:
        values["field"] = labels[str(values["field"])]
    file = None if fault.code == "manifest" else fault.file
    return replace(fault, message=Message(fault.message.template, **values), file=file)
