"""Runs as the harness records them, and boards of them."""

from apps.runs.models import Run
from tests.builders import make_run, make_version
from tests.harness.bench import REFERENCES
from tests.waiting import wait_until

CARD = {"method_id": "ferry", "name": "Ferry", "class": "pipeline"}
# Forty distinct references in each of two languages.
SAMPLES = [
    (language, f"第{number}句：{REFERENCES[number % 10]}")
    for language in ("km", "lo")
    for number in range(40)
]


def two_languages():
    return make_version(SAMPLES)


def shortened(km, lo=None):
    """Translations that lack so many of their reference's last characters."""
    cuts = {"km": km, "lo": km if lo is None else lo}
    return [text[: len(text) - cuts[language]] for language, text in SAMPLES]


def harness_run(version, translations, *, by, dependencies=(), name="run", **harness):
    record = {
        "fingerprint": {"hash": name},
        "condition": "pipeline",
        "method_config": {"model": "small"},
        "temperature": 0.3,
        "method_plugin": {"dependencies": None if dependencies is None else list(dependencies)},
    }
    run = make_run(version, translations, name=name, harness=record | harness)
    Run.objects.filter(pk=run.pk).update(created_by=by)
    return run


def publish(api, run, **body):
    return api.post("/api/leaderboard/entries", {"run_id": run.pk, **body})


def entry_of(api, run, **body):
    reply = publish(api, run, **body)
    assert reply.status_code == 200, reply.json()
    return reply.json()["entries"][0]


def board_of(api, version_id, **query):
    def read():
        board = api.get(f"/api/leaderboard/{version_id}", query).json()
        return board["ready"] and board

    return wait_until(read, "the board's figures")
