"""A harness run in the ledger: its test set as a dataset version, its results as predictions."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from translateeval.cli import imports
from translateeval.cli.client import Api
from translateeval.cli.lookup import find_version
from translateeval.cli.output import progress
from translateeval.core.methods.cards import card_faults
from translateeval.core.methods.digests import digest_json
from translateeval.harness.entries import Entry, Testset

# What the ledger keeps of a run card. Not its figures, which the server works out for itself,
# nor the prompt, which may be its author's secret.
_KEPT_FIELDS = (
    *("run_id", "harness_version", "timestamp", "elapsed_seconds", "model_slug", "condition"),
    *("system_prompt_sha256", "temperature", "max_tokens", "tools_enabled", "method_config"),
    *("method_plugin", "method_card_gaps", "reference_overlap", "sandbox", "fingerprint"),
)


def fetch_testset(api: Api, name: str) -> Testset:
    """The dataset version that `KEY[@LABEL]` names."""
    version = find_version(api, name)
    entries = []
    with progress(f"Fetching {name}") as advance:
        for row in api.items(f"/dataset-versions/{version['id']}/samples", page_size=200):
            references = tuple(filter(None, [row["reference_zh"], *row["extra_references"]]))
            language = row["source_language"]
            fields = row["tags"] | {"source_language": language}
            entries.append(
                Entry(row["sample_id"], row["source_text"], references, language, fields)
            )
            advance(len(entries), version["sample_count"])
    target = version["language_pairs"][0]["target_language"]
    key, label = version["dataset_key"], version["version_label"]
    hidden = not entries[0].references
    return Testset(key, label, None, target, entries, version["content_sha256"], None, hidden)


def find_testset(api: Api, content_sha256: str, target_language: str, key: str) -> Any:
    """The server's dataset version with this content, that of `key` first; or None."""
    query = {"content_sha256": content_sha256, "target_language": target_language}
    found = api.get("/harness/dataset-version", dataset_key=key, **query)
    return found["id"] and api.get(f"/dataset-versions/{found['id']}")


def record_testset(api: Api, testset: Testset) -> Any:
    """The dataset version that holds the test set, imported if there is none."""
    key = "-".join(re.findall(r"[A-Za-z0-9][A-Za-z0-9._]*", testset.id))[:100] or "corpus"
    if version := find_testset(api, testset.content_sha256, testset.target_language, key):
        return version
    samples = (entry.as_sample() for entry in testset.entries)
    rows = (
        {
            "sample_id": sample.sample_id,
            "source_language": sample.language,
            "source_text": sample.source,
            "reference": sample.reference,
            "extra_references": sample.extra_references,
            "tags": sample.tags,
        }
        for sample in samples
    )
    draft = _upload(api, "dataset", "samples.jsonl", rows)
    manifest = {
        "schema_version": 1,
        "dataset_key": key,
        "name": testset.id[:180],
        "version_label": testset.version[:120] or "v1",
        "target_language": testset.target_language,
    }
    if not testset.selection_sha256:
        report = imports.validate(api, draft, manifest)
        found = report["report"]
        # Only a corpus that numbers its versions may add one to a dataset of its name.
        if found["valid"] and (testset.version or found["summary"]["is_new_dataset"]):
            return imports.reuse_or_commit(api, report)
    manifest["dataset_key"] = f"{key}-{testset.content_sha256[:8]}"
    if testset.selection_sha256:
        manifest["name"] = f"{manifest['name']} ({len(testset.entries):,})"
    return imports.reuse_or_commit(api, imports.validate(api, draft, manifest))


def standard_selection(api: Api, target_language: str) -> Any:
    """chrF++ and BLEU, by which the leaderboard scores a run."""
    return api.post("/harness/evaluators", {"target_language": target_language})


def results_sha256(card: Mapping[str, Any]) -> str:
    """By this a server knows the run again."""
    return digest_json([card["run_id"], card["results"]])


def record_run(api: Api, card: Mapping[str, Any], version: Any, selection: Any) -> Any:
    """Import a run card's results, and return the commit's `submission_id` and `task_id`."""
    rows = (
        {
            "sample_id": result["id"],
            "translation": "" if result.get("error") else result["predicted"],
            "details": {name: result[name] for name in result.keys() - {"id", "predicted"}},
        }
        for result in card["results"]
    )
    draft = _upload(api, "submission", "predictions.jsonl", rows)
    plugin, method_card = card.get("method_plugin") or {}, card.get("method_card")
    family = card["model_slug"][:200]
    revision = (plugin.get("files_sha256") or card["fingerprint"]["hash"])[:12]
    manifest = {
        "schema_version": 1,
        "run_name": card["name"],
        "model_family": family,
        "checkpoint_name": f"{(plugin.get('model_given') or family)[-200:]}@{revision}",
        "model_version": plugin.get("version") or "",
        "inference": {
            "platform": "harness",
            "mode": "default",
            "generated_at": card["timestamp"],
            "code_revision": plugin.get("code_sha256") or "",
            "decoding": {name: card.get(name) for name in ("temperature", "max_tokens")},
        },
        "datasets": [imports.dataset_entry(version)],
        "allow_blank": True,
        "harness": {name: card.get(name) for name in _KEPT_FIELDS}
        | {"results_sha256": results_sha256(card)},
    }
    if not card_faults(method_card):
        manifest["method_card"] = method_card
    report = imports.validate(api, draft, manifest)
    imports.require_valid(report)
    return imports.commit(api, report, selection)


def _upload(api: Api, kind: imports.Kind, name: str, rows: Iterable[Any]) -> Any:
    with TemporaryDirectory() as folder:
        path = Path(folder, name)
        with path.open("wb") as file:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
        return imports.upload(api, kind, {path: name}, name)
