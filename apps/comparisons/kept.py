"""Slow answers about finished results: a worker computes each once, and it is kept.

@kept
def spread(jobs, *, measure: str) -> Spread: ...

spread(jobs, measure="mean")  # None until the worker has answered
"""

import inspect
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints

import msgspec
from celery import signature
from django.db import InterfaceError, OperationalError
from django.db.models import F
from django.utils import timezone

from apps.comparisons.models import Analysis
from apps.runs.models import EvaluatorJob
from translateeval.core.messages import ConflictError, Message
from translateeval.web.locks import held_keys, holding, lock_key
from translateeval.web.queues import METRICS, send

logger = logging.getLogger(__name__)

# Raise it when a method or an answer's shape changes, and all is worked out anew.
EDITION = 1
MAX_STARTS = 3
RETRY_AFTER = timedelta(minutes=1)
# Each new threshold, tolerance or set of results is a new question, so the oldest answers go.
MOST_KEPT = 10_000

Jobs = Sequence[EvaluatorJob]
Options = ParamSpec("Options")
Answer = TypeVar("Answer")

_kinds: dict[str, Callable[..., Any]] = {}


class AnalysisError(ConflictError):
    """The worker could not answer. It is asked again after `RETRY_AFTER`."""


def kept(
    compute: Callable[Concatenate[Jobs, Options], Answer],
) -> Callable[Concatenate[Jobs, Options], Answer | None]:
    """The options must be keywords with JSON values. An active job has no answers yet."""
    kind = compute.__name__
    _kinds[kind] = compute
    parameters = inspect.signature(compute).parameters
    decode = msgspec.json.Decoder(get_type_hints(compute)["return"]).decode

    @wraps(compute)
    def ask(jobs: Jobs, /, *_: Options.args, **options: Options.kwargs) -> Answer | None:
        if any(job.is_active for job in jobs):
            return None
        # A question is the same whether or not it spells out a default.
        given = {key: value for key, value in options.items() if value != parameters[key].default}
        answer = _answer(kind, jobs, given)
        return None if answer is None else decode(answer)

    return ask


def _identify(kind: str, jobs: Jobs, options: dict[str, Any]) -> uuid.UUID:
    """A retry changes a job's scores, and with them its `finished_at`."""
    question = [EDITION, kind, [(job.pk, job.finished_at) for job in jobs], options]
    return uuid.uuid5(uuid.NAMESPACE_OID, msgspec.json.encode(question, order="sorted").decode())


def _answer(kind: str, jobs: Jobs, options: dict[str, Any]) -> bytes | None:
    analysis, is_new = Analysis.objects.get_or_create(
        pk=_identify(kind, jobs, options),
        defaults={"kind": kind, "job_ids": [job.pk for job in jobs], "options": options},
    )
    if is_new:
        _send(analysis.pk)
    if analysis.error and analysis.finished_at:
        if timezone.now() - analysis.finished_at < RETRY_AFTER:
            raise AnalysisError(Message.from_json(analysis.error))
        analysis.delete()
        return _answer(kind, jobs, options)
    return None if analysis.answer is None else bytes(analysis.answer)


def patiently(read: Callable[[], Answer], is_ready: Callable[[Answer], Any], wait: float) -> Answer:
    """Reads until the answer is ready or `wait` seconds have passed, and returns the last one."""
    deadline, pause = time.monotonic() + wait, 0.05
    while not is_ready(answer := read()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 1)
    return answer


def _send(analysis_id: uuid.UUID) -> None:
    send(signature("apps.comparisons.tasks.analyse", [str(analysis_id)], queue=METRICS))


def resend_unfinished(queue: str) -> None:
    unfinished = Analysis.objects.filter(finished_at=None).order_by("created_at")
    keys = list(unfinished.values_list("pk", flat=True))
    held = held_keys() if keys else set()
    for key in keys:
        if lock_key(key) not in held:
            _send(key)


def work_out(analysis_id: str) -> None:
    unfinished = Analysis.objects.filter(pk=analysis_id, finished_at=None)
    with holding(analysis_id) as is_mine:
        if not (is_mine and (analysis := unfinished.first())):
            return
        unfinished.update(starts=F("starts") + 1)
        outcome = _outcome(analysis)
        if _identify(analysis.kind, _jobs(analysis), analysis.options) == analysis.pk:
            unfinished.update(**outcome, finished_at=timezone.now())
        else:
            unfinished.delete()  # The scores changed while they were being read.
    _forget_oldest()


def _forget_oldest() -> None:
    newest_first = Analysis.objects.exclude(finished_at=None).order_by("-finished_at")
    Analysis.objects.filter(pk__in=newest_first.values("pk")[MOST_KEPT:]).delete()


def _jobs(analysis: Analysis) -> Jobs:
    jobs = EvaluatorJob.objects.in_context().in_bulk(analysis.job_ids)
    return [jobs[key] for key in analysis.job_ids]


def _outcome(analysis: Analysis) -> dict[str, Any]:
    if analysis.starts >= MAX_STARTS:
        cause = Message("The worker died on these statistics, perhaps from lack of memory.")
        return {"error": cause.to_json()}
    try:
        answer = _kinds[analysis.kind](_jobs(analysis), **analysis.options)
    except (OperationalError, InterfaceError):
        raise  # The database is away. The reconciler sends the work again once it is back.
    except Exception as error:
        logger.exception("Analysis %s failed", analysis.pk)
        cause = Message(
            "The statistics failed with an internal error: %(error)s", error=repr(error)
        )
        return {"error": cause.to_json()}
    return {"answer": msgspec.json.encode(answer)}
