"""A first look at staged files: enough to pre-fill a manifest, with nothing validated yet."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from translateeval.core.formats.aligned import UNKNOWN
from translateeval.core.formats.bundle import (
    ROOT,
    find_manifest,
    named_file,
    prediction_folders,
    unwrap_dataset,
    unwrap_submission,
)
from translateeval.core.formats.codes import MAX_LANGUAGES, language_code
from translateeval.core.formats.corpus import language_pair
from translateeval.core.formats.faults import MAX_FAULTS, FileError, Findings
from translateeval.core.formats.limits import Limits
from translateeval.core.formats.manifests import (
    DATASET_MANIFEST,
    RESULT_MANIFEST,
    dataset_reading,
    read_manifest,
    result_reading,
)
from translateeval.core.formats.predictions import preview_predictions
from translateeval.core.formats.samples import AlignedFiles, open_samples
from translateeval.core.formats.staging import nothing_to_import
from translateeval.core.formats.tables import Table
from translateeval.core.formats.text import File, count_lines


@dataclass(frozen=True)
class Draft:
    """`files` leaves out the manifest. `facts` go into the report."""

    files: list[File]
    manifest: dict[str, Any]
    facts: dict[str, Any]


def draft_dataset(staged: Sequence[File], title: str, now: datetime, limits: Limits) -> Draft:
    """`title` is the name of what was uploaded. Raises FileError for an unreadable manifest."""
    files, manifest, has_manifest = _split(unwrap_dataset(staged), DATASET_MANIFEST, limits)
    reading = dataset_reading(manifest, Findings())
    counts: Counter[str] = Counter()
    preview = None
    header: dict[str, Any] = {}
    with suppress(FileError):  # Validation reports it.
        opened = open_samples(files, reading, limits)
        preview = opened.preview()
        if isinstance(opened, AlignedFiles):
            for language, name in opened.layout.sources.items():
                counts[language] = count_lines(named_file(files, name), limits)
        else:
            header = opened.envelope.header
            _count_rows(opened, counts, limits)
    suggested = _suggest_dataset(title, header, now)
    default_language = reading.source_language or suggested.get("source_language")
    languages = {language or default_language for language in counts} - {None}
    facts = {
        "has_manifest": has_manifest,
        "detected_languages": sorted(map(str, languages)),
        "sample_count": counts.total(),
        "preview": preview,
        "suggested": suggested,
    }
    return Draft(files, manifest, facts)


def draft_submission(staged: Sequence[File], title: str, limits: Limits) -> Draft:
    unwrapped = unwrap_submission(staged, RESULT_MANIFEST)
    files, manifest, has_manifest = _split(unwrapped, RESULT_MANIFEST, limits)
    datasets = manifest.get("datasets") or []
    entries = [e for e in datasets if isinstance(e, dict)] if isinstance(datasets, list) else []
    listed = [entry.get("folder") or entry.get("dataset_key") for entry in entries]
    folders = prediction_folders(files, listed)
    directories = sorted(set(folders) - {ROOT})
    if isinstance(datasets, list):
        unlisted = [{"dataset_key": key} for key in directories if key not in listed]
        manifest["datasets"] = [*datasets, *unlisted] or [{}]
    first = next(iter(folders.values()))[0]
    name = _stem(title)[:200]
    facts = {
        "has_manifest": has_manifest,
        "root_predictions": ROOT in folders,
        "prediction_directories": directories,
        "preview": preview_predictions(first, result_reading(manifest, Findings()), limits),
        "suggested": {
            **dict.fromkeys(("run_name", "model_family", "checkpoint_name"), name),
            "inference": {"platform": "unknown", "mode": "default"},
        },
    }
    return Draft(files, manifest, facts)


def _split(
    files: list[File], manifest_name: str, limits: Limits
) -> tuple[list[File], dict[str, Any], bool]:
    manifest_file = find_manifest(files, manifest_name)
    others = [file for file in files if file != manifest_file]
    if not others:
        raise nothing_to_import()
    manifest = read_manifest(manifest_file, limits) if manifest_file else {}
    return others, {"schema_version": 1, **manifest}, manifest_file is not None


def _count_rows(table: Table, counts: Counter[str], limits: Limits) -> None:
    """Gives up where validation will: at a limit, or at more faults than a report lists."""
    unreadable = 0
    for _, cells in islice(table.rows(), limits.rows + 1):
        if isinstance(cells, dict):
            columns = table.mapping["source_language"]
            stated = cells.get(columns[0]) if columns else None
            counts[(isinstance(stated, str) and language_code(stated[:99])) or UNKNOWN] += 1
        else:
            unreadable += 1
        if unreadable > MAX_FAULTS or len(counts) > MAX_LANGUAGES:
            return


def _suggest_dataset(title: str, header: dict[str, Any], now: datetime) -> dict[str, str]:
    def stated(key: str) -> str:
        value = header.get(key)
        return str(value).strip() if isinstance(value, str | int | float) else ""

    name = stated("id") or _stem(title)
    source, target = language_pair(header)
    suggested = {
        "dataset_key": re.sub("[^A-Za-z0-9._]+", "-", name)[:120].strip("-._") or "dataset",
        "name": (stated("name") or name)[:200],
        "version_label": stated("version")[:120] or f"{now:%Y%m%d-%H%M%S}",
        "description": stated("description"),
        "source_language": source,
        "target_language": target,
    }
    return {key: value for key, value in suggested.items() if value}


def _stem(title: str) -> str:
    name = PurePosixPath(title.replace("\\", "/")).name
    return re.sub(r"(?i)(\.(zip|jsonl?|ndjson|csv|tsv|xlsx|txt))?(\.gz)?$", "", name) or name
