"""Judge jobs on a real installation, against a scripted server in a process of its own.

    python -m tests.benchmarks.judge [rate] [resume] [memory]

rate    calls a second at 200 ms a reply, beside a bare loop of the openai package
resume  seconds from killing the calling process to the next saved score
memory  the calling process's peak memory with no delay, and the same job answered from the cache
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import django
import openai
import psutil

# Before any model is imported: a new data folder, and a global limit that allows 64 calls.
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
os.environ["TRANSLATION_EVAL_WORKER_CONCURRENCY"] = "64"

import shutil  # noqa: E402

from django.conf import settings  # noqa: E402
from django.utils import timezone  # noqa: E402

from apps.runs.evaluations import cancel  # noqa: E402
from apps.runs.models import EvaluatorJob  # noqa: E402
from tests.builders import finished, jobs_of, make_run, make_version, start  # noqa: E402
from tests.judges import make_judge  # noqa: E402
from tests.waiting import wait_until  # noqa: E402
from translateeval.core.judge.client import request_body  # noqa: E402
from translateeval.core.judge.inputs import JudgeInput  # noqa: E402
from translateeval.core.records import SampleRecord  # noqa: E402
from translateeval.local.server import find  # noqa: E402

SOURCE = "Die Fähre legt morgen früh um sechs Uhr ab, sofern sich der Sturm bis dahin gelegt hat."
REFERENCE = "只要风暴在那之前平息，渡船就会在明天早上六点出发。"
TRANSLATION = "如果暴风雨到那时已经停了，渡轮明早六点开。"
SECONDS_A_ROUND = 10
ROUNDS = 3


@contextmanager
def running(*arguments):
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments], stdout=subprocess.PIPE, text=True
    )
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


@contextmanager
def scripted(delay):
    with running("tests.scripted_judge", "--delay", str(delay)) as process:
        yield SimpleNamespace(base_url=process.stdout.readline().strip())


def distinct_run(count):
    samples = (SampleRecord(str(n), "de", f"{SOURCE} {n}", REFERENCE) for n in range(count))
    return make_run(make_version(samples), [f"{TRANSLATION}{n}" for n in range(count)])


def progress(job):
    return EvaluatorJob.objects.values_list("completed_items", flat=True).get(pk=job.pk)


def judge_processes(server):
    """The children of this installation's judge worker."""
    family = psutil.Process(server.pid).children(recursive=True)
    workers = [each for each in family if "judges" in " ".join(each.cmdline())]
    return [each for each in workers if each.parent() in workers]


async def bare_rate(judge, count):
    config = judge.revision.scorer.settings
    sample = JudgeInput("de", "zh", SOURCE, (REFERENCE,), TRANSLATION)
    body = request_body(config, judge.prompt_version.text.messages(sample))
    left = iter(range(count))
    async with openai.AsyncOpenAI(base_url=config.base_url, api_key="none") as client:

        async def call_until_none_is_left():
            for _ in left:
                await client.chat.completions.create(**body)

        await client.chat.completions.create(**body)
        began = time.monotonic()
        await asyncio.gather(*(call_until_none_is_left() for _ in range(config.concurrency)))
        return count / (time.monotonic() - began)


def job_rate(judge, run):
    """From the first saved scores to the job's end. The bare loop, too, is timed once warm."""
    [job] = jobs_of(start(run, judge, force=True))
    before = wait_until(lambda: progress(job))
    began = timezone.now()
    while job.is_active:
        time.sleep(0.5)
        job.refresh_from_db()
    assert job.status == "completed"
    return (job.total_items - before) / (job.finished_at - began).total_seconds()


def rate(server):
    with scripted(0.2) as remote:
        for concurrency in (32, 64):
            judge = make_judge(remote, f"rate {concurrency}", concurrency=concurrency)
            count = concurrency * 5 * SECONDS_A_ROUND
            run = distinct_run(count)
            rounds = [
                (asyncio.run(bare_rate(judge, count)), job_rate(judge, run)) for _ in range(ROUNDS)
            ]
            bare, ours = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"concurrency {concurrency}: {ours:.0f} calls/s, bare loop {bare:.0f}, "
                f"ideal {concurrency * 5}: {ours / bare:.0%} of the bare loop"
            )


def resume(server):
    with scripted(0.2) as remote:
        evaluation = start(distinct_run(20_000), make_judge(remote, "resume"), force=True)
        [job] = jobs_of(evaluation)
        wait_until(lambda: progress(job) > 100)
        port = int(remote.base_url.split(":")[2].removesuffix("/v1"))
        [caller] = [
            each
            for each in judge_processes(server)
            if any(link.raddr and link.raddr.port == port for link in each.net_connections())
        ]
        caller.kill()
        killed = time.monotonic()
        time.sleep(0.1)  # A commit that was under way is not the resumption.
        before = progress(job)
        wait_until(lambda: progress(job) > before)
        print(f"resumed {time.monotonic() - killed:.1f} s after kill -9")
        cancel(evaluation=evaluation)
        finished(evaluation)


def memory(server):
    with scripted(0) as remote:
        for count in (20_000, 200_000):
            judge = make_judge(remote, f"memory {count}", model=str(count), concurrency=64)
            run, processes = distinct_run(count), judge_processes(server)
            for way in ("by calls", "from the cache"):
                [job], peak = jobs_of(start(run, judge)), 0
                while job.is_active:
                    time.sleep(0.1)
                    job.refresh_from_db()
                    with suppress(psutil.NoSuchProcess):
                        peak = max(peak, *(each.memory_info().rss for each in processes))
                assert job.status == "completed"
                speed = count / (job.finished_at - job.started_at).total_seconds()
                print(f"{count:,} samples {way}: {speed:,.0f} a second, peak {peak >> 20} MB")


def main():
    parts = {part.__name__: part for part in (rate, resume, memory)}
    try:
        with running("translateeval", "serve", "--port", "0", "--no-browser") as server:
            wait_until(lambda: find(settings.HOME), "the server", 200)
            for name in sys.argv[1:] or parts:
                parts[name](server)
    finally:
        shutil.rmtree(settings.HOME.path, ignore_errors=True)


if __name__ == "__main__":
    main()
