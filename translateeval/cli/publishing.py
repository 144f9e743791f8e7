"""The steps of publishing: read the run card, settle the method card, record, list."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from translateeval.cli.client import Api
from translateeval.cli.output import CommandError, note, plain, say, warn
from translateeval.cli.recording import (
    find_testset,
    record_run,
    record_testset,
    results_sha256,
    standard_selection,
)
from translateeval.cli.waiting import wait_for_evaluation
from translateeval.core.formats.corpus import read_corpus
from translateeval.core.methods.cards import (
    CARD_SHAPES,
    METHOD_CLASSES,
    REQUIRED_FIELDS,
    card_faults,
    parse_card,
)
from translateeval.core.methods.digests import digest_run_card
from translateeval.core.methods.listings import listed_class
from translateeval.harness.entries import from_corpus, select
from translateeval.harness.outcomes import Outcome
from translateeval.harness.plugins import MAX_RUN_CARD_BYTES, read_document, slug
from translateeval.harness.seals import seal_of


class _Dataset(msgspec.Struct):
    id: str
    language_pair: str
    content_sha256: str
    source_field: str
    target_field: str


class _Fingerprint(msgspec.Struct):
    hash: str


class _Plugin(msgspec.Struct):
    files_sha256: str
    model_given: str | None = None


class _RunCard(msgspec.Struct):
    """The parts of a run card that publishing relies on."""

    results: list[Outcome]
    run_id: str
    name: str
    timestamp: str
    model_slug: str
    dataset: _Dataset
    fingerprint: _Fingerprint
    method_plugin: _Plugin | None = None
    method_card: dict[str, Any] | None = None
    method_card_gaps: list[str] = []


def read_run_card(path: Path) -> dict[str, Any]:
    card: dict[str, Any] = read_document(path, MAX_RUN_CARD_BYTES)
    try:
        msgspec.convert(card, _RunCard)
    except msgspec.ValidationError as error:
        raise CommandError(f"{path} is not a run card of `translateeval run`: {error}") from None
    if card.get("run_card_hash") != digest_run_card(card):
        warn(f"{path} has been edited since its run.")
    if card.get("sandbox") and card.get("sandbox_seal") != seal_of(card):
        warn(f"Nothing shows that {path} was sandboxed here. As a new run it is on the open track.")
        card["sandbox"] = None
    return card


def description_of(run: Any) -> dict[str, Any]:
    """What a run card would say of a run that the server has."""
    manifest = run["result_info"]
    own = {"name": run["run_name"], "method_card": manifest.get("method_card")}
    return (manifest.get("harness") or {}) | own


def require_listable(described: Mapping[str, Any]) -> None:
    """Refuse what the server would refuse, before anything is asked or sent."""
    listed_class(described.get("method_plugin"), None)


def settle_card(described: Mapping[str, Any], *, may_ask: bool) -> dict[str, Any]:
    """The run's method card if it is complete; else one that the user fills in."""
    card = described.get("method_card") or {}
    defaulted = described.get("method_card_gaps") or []
    missing = [field for field in REQUIRED_FIELDS if field in defaulted or field not in card]
    if not (missing or card_faults(card)):
        return parse_card(card)
    if not (may_ask and sys.stdin.isatty()):
        raise CommandError(
            f"The run has no complete method card: it lacks {', '.join(missing)}. Publish it with "
            "--method-card FILE, or with --no-card to list it under its own configuration.",
            missing=missing,
        )
    condition = described.get("condition")
    defaults = {
        "name": described["name"],
        "class": condition if condition in METHOD_CLASSES else None,
    }
    return parse_card(card | _ask_for_card(defaults | card))


def require_testset(api: Api, card: Mapping[str, Any], corpus_path: Path | None) -> Any:
    """The server's version of the run's test set, which is uploaded only from `corpus_path`."""
    dataset = card["dataset"]
    source, _, target = dataset["language_pair"].partition(">")
    if version := find_testset(api, dataset["content_sha256"], target, dataset["id"]):
        return version
    if corpus_path is None:
        raise CommandError(
            f"{api.url} does not have the test set {dataset['id']} (content hash "
            f"{dataset['content_sha256'][:12]}). To upload it there, add --corpus FILE."
        )
    named = {
        field: dataset[field]
        for field, usual in (("source_field", "source"), ("target_field", "reference"))
        if dataset[field] != usual
    }
    corpus = read_corpus(corpus_path, **named)
    testset = from_corpus(corpus, corpus_path, source_language=source, target_language=target)
    testset = select(replace(testset, id=dataset["id"]), ids=[r["id"] for r in card["results"]])
    if testset.content_sha256 != dataset["content_sha256"]:
        raise CommandError(f"{corpus_path} is not the corpus that this run translated.")
    return record_testset(api, testset)


def find_or_record(api: Api, card: Mapping[str, Any], corpus_path: Path | None) -> str:
    """The id of the card's run on this server."""
    if run_id := api.get("/harness/run", results_sha256=results_sha256(card))["id"]:
        return str(run_id)
    version = require_testset(api, card, corpus_path)
    selection = standard_selection(api, card["dataset"]["language_pair"].partition(">")[2])
    return str(record_run(api, card, version, selection)["submission_id"])


def publish_run(api: Api, run_id: str, card: dict[str, Any] | None, quiet: bool) -> list[Any]:
    """List the run on the board of each of its dataset versions, and wait for its scores."""
    reply = api.post("/leaderboard/entries", {"run_id": run_id, "method_card": card})
    for task_id in reply["task_ids"]:
        if wait_for_evaluation(api, task_id)["status"] != "completed":
            warn("The server could not score every sample. See `translateeval status`.")
    entries = reply["entries"]
    for entry in entries:
        page = f"/leaderboard/{entry['dataset_version_id']}"
        entry["url"] = api.link(page)
        if entry["disqualified"]:
            warn(f"This entry stays disqualified: {entry['disqualification_reason']}")
        if not quiet:
            say(f"{entry['name']} is published on the {entry['track']} track.")
            api.print_link(page)
    return list(entries)


def _ask_for_card(known: Mapping[str, Any]) -> dict[str, Any]:
    note("The run has no method card. Describe the method for the leaderboard.")
    name = _ask("Name", "name", known.get("name"))
    return {
        "name": name,
        "method_id": _ask("Id", "method_id", known.get("method_id") or slug(name)),
        "class": _ask(f"Class ({', '.join(METHOD_CLASSES)})", "class", known.get("class")),
        "description": _ask("Description", "description", known.get("description", "")),
        "author": _ask("Author", "author", known.get("author", "")),
        "tools_used": _ask(
            "Tools, separated by commas",
            "tools_used",
            ", ".join(map(str, known.get("tools_used") or [])),
            lambda text: [tool.strip() for tool in text.split(",") if tool.strip()],
        ),
        "open_source": click.confirm("Open source?", known.get("open_source") is True, err=True),
    }


def _ask(question: str, field: str, default: Any, read: Callable[[str], Any] = str.strip) -> Any:
    def checked(text: str) -> Any:
        if not CARD_SHAPES[field].accepts(value := read(text)):
            raise click.UsageError(f"It must be {CARD_SHAPES[field].description}.")
        return value

    shown = None if default is None else plain(str(default))
    return click.prompt(question, shown, value_proc=checked, show_default=bool(shown), err=True)
