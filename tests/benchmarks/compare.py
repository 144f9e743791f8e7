"""Two runs of 400,000 sentences in 40 languages, compared over HTTP on a real installation.

    python -m tests.benchmarks.compare [SAMPLES [ROUNDS]]

No reference repeats, which is the most work for the tests. Each round has new results to compare,
so nothing is kept from the round before. CPU seconds tell the most on a busy machine.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import django
import httpx
import psutil

# Before any model is imported: a new data folder.
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.conf import settings  # noqa: E402

from apps.comparisons.kept import patiently  # noqa: E402
from tests.builders import jobs_of, make_run, make_version, start  # noqa: E402
from tests.comparisons.ledgers import CHARACTERS, sentences  # noqa: E402
from tests.waiting import wait_until  # noqa: E402
from translateeval.local.server import find  # noqa: E402

LANGUAGES = [f"qa-{number:02d}" for number in range(40)]


def scored_run(version, references, seed):
    """A fifth of each sentence is replaced; in the first language of odd runs, a little more."""
    generator = random.Random(seed)

    def translate(position, text):
        is_worse = seed % 2 and position % len(LANGUAGES) == 0
        size = round(len(text) * (0.25 if is_worse else 0.2))
        start = generator.randrange(len(text) - size)
        return text[:start] + "".join(generator.choices(CHARACTERS, k=size)) + text[start + size :]

    evaluation = start(make_run(version, [translate(*each) for each in enumerate(references)]))
    return patiently(lambda: jobs_of(evaluation)[0], lambda job: not job.is_active, 3600)


def processes(server):
    return psutil.Process(server.pid).children(recursive=True)


def cpu_seconds(server):
    """Used so far by the web server, the workers and the database."""
    used = Counter()
    for process in processes(server):
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            for part in ("gunicorn", "celery", "postgres"):
                used[part] += sum(process.cpu_times()[:2]) * (part in command)
    return used


def peak_megabytes(server):
    """Of the largest Python process, since it started. Linux only."""
    peaks = [
        int(line.split()[1]) / 1024
        for process in processes(server)
        if "python" in process.exe()
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        if line.startswith("VmHWM")
    ]
    return max(peaks)


@contextmanager
def timed(label, server):
    began, used = time.perf_counter(), cpu_seconds(server)
    yield
    elapsed = time.perf_counter() - began
    parts = ", ".join(f"{name} {now - used[name]:.2f}" for name, now in cpu_seconds(server).items())
    print(f"{label:26}{elapsed:7.2f} s   CPU: {parts}", flush=True)


def measure(server, samples, rounds):
    found = find(settings.HOME)
    http = httpx.Client(base_url=found.url, timeout=300, trust_env=False)
    http.get("/sign-in", params={"token": found.token})
    http.get("/compare").raise_for_status()

    def get(path, **query):
        return http.get(path, params=query).raise_for_status()

    references = [f"{text}{n}。" for n, text in enumerate(sentences(samples))]
    version = make_version([(LANGUAGES[n % 40], text) for n, text in enumerate(references)])
    for round_number in range(rounds):
        jobs = [scored_run(version, references, 2 * round_number + side) for side in (0, 1)]
        ids = [str(job.pk) for job in jobs]
        with timed("all tests and intervals", server):
            with timed("first matrix", server):
                get("/api/results/compare", job=ids, wait=0)
            while not (reply := get("/api/results/compare", job=ids, wait=60).json())["ready"]:
                pass
        print(reply["columns"][1]["verdict"])
        with timed("kept comparison", server):
            get("/api/results/compare", job=ids)
    with timed("comparison page", server):
        get("/compare", job=ids)
    with timed("sentences, by loss", server):
        get("/api/results/compare/sentences", job=ids)
    print(f"peak memory {peak_megabytes(server):.0f} MB")


def main(samples=400_000, rounds=3):
    command = [sys.executable, "-m", "translateeval", "serve", "--port", "0", "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: find(settings.HOME), "the server", 300)
        measure(server, samples, rounds)
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(settings.HOME.path)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
