"""How the queue's commands print evaluations, workers and estimates."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from translateeval.cli.client import Api
from translateeval.cli.figures import status_words
from translateeval.cli.lookup import results_of, version_name
from translateeval.cli.output import number, print_table, say, warn

_HEADERS = ("Dataset", "Evaluator", "Status", "Scored", "Cached", "Failed", "Per second", "Left")


def with_failures(api: Api, task: Any) -> Any:
    """Adds `failures`, grouped by cause, to each of the evaluation's jobs."""
    for job in (result["evaluator"] for result in results_of(task)):
        path = f"/evaluator-jobs/{job['id']}/failures"
        job["failures"] = api.get(path) if job["failed_items"] else []
    return task


def print_workers(api: Api, health: Any) -> None:
    if api.temporary:
        say("No server is running. `translateeval serve` starts one, with its workers.\n")
        return
    say("Workers: " + ", ".join(f"{q['name']} {q['workers']}" for q in health["queues"]) + "\n")
    for name in (queue["name"] for queue in health["queues"] if not queue["workers"]):
        warn(f"Work on '{name}' waits for a worker: `translateeval worker --queue {name}`.")


def print_tasks(tasks: Sequence[Any]) -> None:
    """Takes evaluations from `with_failures`."""
    if not tasks:
        say("The queue is empty.")
    for index, task in enumerate(tasks):
        if index:
            say()
        say(f"{task['run_name']}: {status_words(task['status'])}  ({task['id']})", style="bold")
        results = results_of(task)
        print_table(_HEADERS, map(_row, results), right=_HEADERS[3:])
        for result in results:
            job = result["evaluator"]
            where = f"{job['name']} on {version_name(result['dataset'])}"
            for group in job["failures"]:
                say(f"{where}: {group['count']:,} failed: {group['message']}", style="red")
            if job["error"] and not job["failures"]:
                say(f"{where}: {job['error']}", style="red")


def print_estimates(estimates: Sequence[Any]) -> None:
    if not estimates:
        say("No judge is chosen, so there is no call to pay for.")
    for each in estimates:
        about = "about " if each["is_sampled"] else ""
        cost = "" if each["cost"] is None else f", about {each['cost']:,.4f} {each['currency']}"
        say(
            f"{each['name']}: {about}{each['calls']:,} calls for {each['samples']:,} samples "
            f"({each['cached']:,} cached, {each['repeated']:,} repeated, {each['blank']:,} blank); "
            f"about {each['input_tokens']:,} tokens in and {each['output_tokens']:,} out{cost}."
        )
        for warning in each["warnings"]:
            warn(warning)


def _row(result: Any) -> list[object]:
    job = result["evaluator"]
    left = job["seconds_left"]
    return [
        version_name(result["dataset"]),
        job["name"],
        status_words(job["status"]),
        f"{job['completed_items']:,}/{job['total_items']:,}",
        f"{job['cached_items']:,}",
        f"{job['failed_items']:,}",
        number(job["items_per_second"], 1),
        None if left is None else timedelta(seconds=round(left)),
    ]
