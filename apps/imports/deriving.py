"""A dataset made of some languages of another. It takes the same road as an upload."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from apps.accounts.models import User
from apps.datasets.models import DatasetVersion
from apps.imports.commits import commit
from apps.imports.models import Kind, Report
from apps.imports.stored import StoredVersion
from apps.imports.uploads import prepare
from apps.imports.validation import validate
from translateeval.core.formats.faults import listed
from translateeval.core.formats.text import File
from translateeval.core.messages import InputError, Message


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
    draft = prepare(Kind.DATASET, str(version), stage, user, derived_from=dataset)
    return validate(earlier=draft, manifest=manifest, user=user)


def publish_derived(*, version_id: str, languages: Sequence[str], user: User) -> DatasetVersion:
    """The version with just these languages, which is published unless it exists."""
    version = DatasetVersion.objects.get(pk=version_id)
    report = derive_dataset(version=version, languages=languages, user=user)
    if existing := report.content.get("existing_versions"):
        return DatasetVersion.objects.get(pk=existing[0]["dataset_version_id"])
    if errors := report.content["errors"]:
        raise InputError(Message.from_json(errors[0]["message"]))
    outcome = commit(report=report, selection={}, user=user)
    return DatasetVersion.objects.get(pk=outcome["dataset_version_id"])
