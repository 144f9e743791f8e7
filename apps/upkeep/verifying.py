"""Checks the whole ledger against its rows, which are the record."""

from dataclasses import asdict
from typing import Any

from apps.datasets.models import DatasetVersion
from apps.runs.models import EvaluatorJob
from apps.upkeep.verify_results import check_result
from apps.upkeep.verify_texts import check_predictions, check_version


def verify(*, rebuild: bool) -> dict[str, Any]:
    """The report that `translateeval verify --json` prints."""
    checked = dict.fromkeys(["dataset_versions", "prediction_sets", "results"], 0)
    faults = []
    for version in DatasetVersion.objects.select_related("dataset").order_by("created_at"):
        checked["dataset_versions"] += 1
        faults.append(fault := check_version(version, rebuild=rebuild))
        # A summary rests on its version's languages, so it is not rebuilt from wrong ones.
        is_sound = not fault or fault.state == "rebuilt"
        for predictions in version.prediction_sets.select_related("run"):
            checked["prediction_sets"] += 1
            faults.append(check_predictions(predictions))
            jobs = EvaluatorJob.objects.in_context().filter(dataset_job__prediction_set=predictions)
            for job in jobs if is_sound else []:
                checked["results"] += 1
                faults.append(check_result(job, rebuild=rebuild))
    found = [fault for fault in faults if fault]
    return {
        "ok": all(fault.state == "rebuilt" for fault in found),
        "checked": checked,
        "faults": [asdict(fault) for fault in found],
    }
