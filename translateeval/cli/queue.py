"""`status`, `evaluate`, `cancel` and `retry`: the queue from a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from translateeval.cli.client import Api, connect, server_options
from translateeval.cli.figures import report_started
from translateeval.cli.lookup import (
    choose_evaluators,
    evaluator_options,
    find_results,
    find_run,
    get_by_id,
    version_name,
)
from translateeval.cli.options import budget_options
from translateeval.cli.output import CommandError, note, print_json
from translateeval.cli.queue_output import (
    print_estimates,
    print_tasks,
    print_workers,
    with_failures,
)
from translateeval.cli.waiting import ACTIVE_STATUSES, note_unattended_scoring, wait_for_evaluation

RECENT = 5

wait_option = click.option("--wait", is_flag=True, help="Wait for the end; exit 1 if it is bad.")
dataset_option = click.option("-d", "--dataset", metavar="KEY[@LABEL]", help="Only this dataset.")


@click.command()
@click.argument("target", required=False)
@wait_option
@server_options
def status(
    target: str | None, wait: bool, url: str | None, token: str | None, as_json: bool
) -> None:
    """Show the workers, the active evaluations and the last few that ended.

    TARGET, an evaluation's id or a run's name or id, shows that evaluation or that run's newest.
    """
    with connect(url, token) as api:
        if target:
            tasks = _tasks_of(api, target)[:1]
        else:
            tasks = list(api.items("/tasks/page", group="active"))
        if not (target or wait):
            newest = api.get("/tasks", limit=min(200, len(tasks) + RECENT))
            tasks += [task for task in newest if task["status"] not in ACTIVE_STATUSES][:RECENT]
        health = api.get("/health")
        if not (as_json or target):
            print_workers(api, health)
        _report(api, tasks, wait, as_json, worker=health["worker"], queues=health["queues"])


@click.command()
@click.argument("run")
@evaluator_options
@budget_options
@wait_option
@click.option("--dry-run", is_flag=True, help="Only estimate the judges' calls and their cost.")
@server_options
def evaluate(
    run: str,
    evaluators: tuple[str, ...],
    prompt: str | None,
    force: bool,
    wait: bool,
    dry_run: bool,
    url: str | None,
    token: str | None,
    as_json: bool,
    **budget: Any,
) -> None:
    """Score a run's predictions again, as a new evaluation. RUN is a name or an id."""
    with connect(url, token) as api:
        run_id = find_run(api, run)["id"]
        selection = choose_evaluators(api, evaluators, prompt, force, **budget)
        estimates = api.post(f"/submissions/{run_id}/estimate", selection)
        outcome = {"run_id": run_id, "estimates": estimates}
        if not as_json and (estimates or dry_run):
            print_estimates(estimates)
        if not dry_run:
            started = api.post(f"/submissions/{run_id}/evaluations", selection)
            outcome["task_id"] = started["task_id"]
            report_started(api, outcome, wait=wait, as_json=as_json)
        elif as_json:
            print_json(outcome)


@click.command()
@click.argument("target")
@dataset_option
@server_options
def cancel(
    target: str, dataset: str | None, url: str | None, token: str | None, as_json: bool
) -> None:
    """Stop scoring. The scores so far are kept.

    TARGET is an evaluation's id, or a run's name or id for all of its active evaluations.
    """
    with connect(url, token) as api:
        tasks = _tasks_of(api, target)
        tasks = [task for task in tasks if task["status"] in ACTIVE_STATUSES] or tasks[:1]
        if dataset:
            paths = [
                f"/dataset-jobs/{job['id']}/cancel"
                for task in tasks
                for job in task["dataset_jobs"]
                if dataset in (job["dataset_key"], version_name(job))
            ]
        else:
            paths = [f"/tasks/{task['id']}/cancel" for task in tasks]
        if not paths:
            raise CommandError(f'"{target}" is not evaluated on a dataset "{dataset}".')
        if tasks[0]["status"] not in ACTIVE_STATUSES:
            note("It had already ended, and stays as it is.")
        for path in paths:
            api.post(path)
        _report(api, _fresh(api, tasks), False, as_json)


@click.command()
@click.argument("target")
@dataset_option
@click.option("-e", "--evaluator", metavar="NAME", help="Only this evaluator.")
@budget_options
@wait_option
@server_options
def retry(
    target: str,
    dataset: str | None,
    evaluator: str | None,
    wait: bool,
    url: str | None,
    token: str | None,
    as_json: bool,
    **budget: Any,
) -> None:
    """Score the failed samples again, with the same evaluator revision and prompt.

    TARGET is the id of an evaluation or a result, or a run's name or id. A new budget lets a
    judge that ran out of its old one go on.
    """
    with connect(url, token) as api:
        results = find_results(api, target, dataset=dataset, evaluator=evaluator)
        failed = [row for row in results if row["evaluator"]["can_be_retried"]]
        if not failed:
            active = any(row["evaluator"]["status"] in ACTIVE_STATUSES for row in results)
            raise CommandError("It is still active." if active else "No sample has failed.")
        for job in (row["evaluator"] for row in failed):
            path = f"/evaluator-jobs/{job['id']}"
            if any(budget.values()) and job["prompt_version_id"]:
                api.post(f"{path}/budget", budget)
            if api.get(path)["evaluator"]["can_be_retried"]:  # A new budget may have restarted it.
                api.post(f"{path}/retry-failed")
        _report(api, _fresh(api, (row["task"] for row in failed)), wait, as_json)
        if not wait:
            note_unattended_scoring(api)


def _tasks_of(api: Api, target: str) -> list[Any]:
    """The evaluation with this id, or a run's evaluations, newest first."""
    if task := get_by_id(api, "/tasks", target):
        return [task]
    tasks = list(api.items("/tasks/page", submission_id=find_run(api, target)["id"]))
    if not tasks:
        raise CommandError(
            f'"{target}" has no evaluation. Start one with `translateeval evaluate`.'
        )
    return tasks


def _fresh(api: Api, tasks: Iterable[Any]) -> list[Any]:
    return [api.get(f"/tasks/{id}") for id in dict.fromkeys(task["id"] for task in tasks)]


def _report(api: Api, tasks: Sequence[Any], wait: bool, as_json: bool, **more: Any) -> None:
    if wait:
        tasks = [wait_for_evaluation(api, task["id"]) for task in tasks]
    tasks = [with_failures(api, task) for task in tasks]
    if as_json:
        print_json({**more, "tasks": tasks})
    else:
        print_tasks(tasks)
    if wait and any(task["status"] != "completed" for task in tasks):
        raise SystemExit(1)
