"""Publishing what a report validated: all of it, once."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from django.conf import settings
from django.db import OperationalError, transaction
from psycopg.errors import DiskFull

from apps.accounts.models import User
from apps.datasets.models import DatasetVersion
from apps.datasets.services import publish_version
from apps.imports.models import Kind, Report, Scan
from apps.imports.uploads import disk_fault, disk_faults, remove_after_commit
from apps.runs.evaluations import start_evaluation
from apps.runs.selection import resolve_selection
from apps.runs.services import Predictions, create_run
from translateeval.core.formats.disk import require_room
from translateeval.core.formats.spool import EXPIRED, read_records
from translateeval.core.messages import InputError, Message
from translateeval.core.records import PredictionRecord, SampleRecord
from translateeval.web.stopping import Interrupted, is_stopping

T = TypeVar("T")

# Rows, their indexes and the write-ahead log, as a multiple of the validated records' size.
DATABASE_GROWTH = 3


def require_valid(report: Report) -> None:
    if report.status == Report.Status.DRAFT:
        raise InputError(Message("A draft cannot be committed. Validate it, and use the new id."))
    if report.status == Report.Status.INVALID:
        raise InputError(Message("This report has errors. Mend them and validate again."))


def commit(*, report: Report, selection: Mapping[str, Any], user: User | None) -> dict[str, str]:
    """The ids of what was published. A repeat waits for the first commit, and returns the same."""
    require_valid(report)
    try:
        with transaction.atomic():
            locked = Report.objects.select_for_update(no_key=True).get(pk=report.pk)
            if locked.status != Report.Status.COMMITTED:
                with disk_faults():
                    _publish(locked, selection, user)
    except OperationalError as error:
        if isinstance(error.__cause__, DiskFull):
            raise InputError(disk_fault(str(error).partition("\n")[0])) from error
        raise
    remove_after_commit(locked)
    return dict(locked.outcome)


def translations_of(report: Report) -> list[tuple[DatasetVersion, Iterator[tuple[int, str]]]]:
    """A validated submission's positions and translations, for each of its versions."""
    return [
        (part.version, ((record.position, record.translation) for record in part.records))
        for part in _predictions(report, _scans(report))
    ]


def _scans(report: Report) -> list[Scan]:
    found = {str(scan.pk): scan for scan in report.upload.scans.filter(pk__in=report.scan_ids)}
    if len(found) < len(report.scan_ids):
        raise InputError(EXPIRED)
    return [found[scan_id] for scan_id in report.scan_ids]


def _publish(report: Report, selection: Mapping[str, Any], user: User | None) -> None:
    scans = _scans(report)
    size = sum(scan.spool.stat().st_size for scan in scans)
    require_room(settings.HOME.path, DATABASE_GROWTH * size)
    if report.kind == Kind.DATASET:
        version = _publish_version(report, scans[0], user)
        report.outcome = {
            "dataset_version_id": str(version.pk),
            "content_sha256": version.content_sha256,
        }
        report.content["committed_version_id"] = str(version.pk)
    else:
        report.outcome = _publish_run(report, scans, selection, user)
        report.content |= report.outcome
    report.status = Report.Status.COMMITTED
    report.save()


def _publish_version(report: Report, scan: Scan, user: User | None) -> DatasetVersion:
    manifest = report.manifest
    return publish_version(
        key=manifest["dataset_key"],
        name=manifest["name"],
        description=manifest["description"],
        target_language=manifest["target_language"],
        label=manifest["version_label"],
        change_note=manifest["change_note"],
        content_sha256=scan.figures["content_sha256"],
        hides_references=report.upload.hides_references,
        samples=_records(scan, SampleRecord),
        user=user,
    )


def _publish_run(
    report: Report, scans: list[Scan], selection: Mapping[str, Any], user: User | None
) -> dict[str, str]:
    chosen = resolve_selection(selection)
    run = create_run(manifest=report.manifest, predictions=_predictions(report, scans), user=user)
    evaluation = start_evaluation(run=run, selection=chosen, user=user)
    return {"submission_id": str(run.pk), "task_id": str(evaluation.pk)}


def _predictions(report: Report, scans: list[Scan]) -> list[Predictions]:
    return [
        Predictions(
            DatasetVersion.objects.get(pk=row["dataset_version_id"]),
            row["predictions_sha256"],
            _records(scan, PredictionRecord),
        )
        for row, scan in zip(report.content["datasets"], scans, strict=True)
    ]


def _records(scan: Scan, kind: type[T]) -> Iterator[T]:
    for block in read_records(scan.spool, kind, scan.checksum):
        if is_stopping():
            raise Interrupted
        yield from block
