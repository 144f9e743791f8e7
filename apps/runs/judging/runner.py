"""Scores a job with an LLM judge."""

import time
from contextlib import suppress

import redis
from celery import current_task
from django.utils import timezone

from apps.evaluators.keys import key_for
from apps.runs.dispatch import ask_for_help
from apps.runs.judging.callers import calling
from apps.runs.judging.planning import plan_calls
from apps.runs.models import EvaluatorJob, PendingCall, Status, Worker
from apps.runs.workers import SILENCE
from translateeval.core.messages import InputError, Message
from translateeval.web.locks import holding
from translateeval.web.queues import JUDGES, redis_client
from translateeval.web.stopping import Interrupted, is_stopping

CALLS_WORTH_SHARING = 200
INVITE_EVERY_SECONDS = 1


def score_with_judge(job: EvaluatorJob, leading: bool) -> None:
    """One process can keep any limit busy, so a worker gives a job at most one.

    It also helps with only one job at a time, which leaves its other processes free to lead.
    """
    worker = current_task.request.hostname
    with holding(job.pk, "on", worker) as is_first_here:
        if leading:
            _lead(job)
        elif is_first_here:
            with holding("helping on", worker) as is_free:
                if is_free:
                    _make_calls(job, leading=False)


def _lead(job: EvaluatorJob) -> None:
    plan_calls(job)
    calls = PendingCall.objects.filter(job=job)
    if calls.exists():
        _make_calls(job, leading=True)
    job.refresh_from_db(fields=["status", "error"])
    if job.error:
        raise InputError(Message.from_json(job.error))
    if job.status == Status.RUNNING and is_stopping() and calls.exists():
        raise Interrupted


def _make_calls(job: EvaluatorJob, *, leading: bool) -> None:
    # These load the openai package, which only a worker with calls to make needs.
    from apps.runs.judging.dialogue import Dialogue
    from translateeval.core.judge.window import open_window

    assert job.prompt_version is not None
    next_invitation = 0.0

    def invite() -> None:
        nonlocal next_invitation
        if leading and time.monotonic() >= next_invitation:
            next_invitation = time.monotonic() + INVITE_EVERY_SECONDS
            _invite_a_worker(job)

    settings, key = job.revision.scorer.settings, key_for(job.revision)
    with calling(job) as caller, open_window(settings, key, job.prompt_version.text) as window:
        Dialogue(job, caller, window, leading).run(on_tick=invite)


def _invite_a_worker(job: EvaluatorJob) -> None:
    workers = Worker.objects.filter(queue=JUDGES, last_seen__gt=timezone.now() - SILENCE)
    if workers.count() <= job.callers.count():
        return
    if PendingCall.objects.filter(job=job)[CALLS_WORTH_SHARING:].exists():
        # Redis may be away. Waiting messages mean that no worker has a process to spare.
        with suppress(redis.RedisError):
            if not redis_client().llen(JUDGES):
                ask_for_help(job)
