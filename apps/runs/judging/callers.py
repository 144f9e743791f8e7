"""Shares the concurrency limits among all processes that make calls, on any machine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from django.conf import settings
from django.db import Error, transaction

from apps.runs.models import Caller, EvaluatorJob
from translateeval.web.locks import held_keys, holding, lock_key, take_turn


@contextmanager
def calling(job: EvaluatorJob) -> Iterator[Caller]:
    """Enrols this process. If it dies, its lock goes, and others take its slots and its calls."""
    with ExitStack() as stack:
        # Others see the row only once its lock is held.
        with transaction.atomic():
            limit = job.revision.scorer.settings.concurrency
            caller = job.callers.create(evaluator_id=job.revision.evaluator_id, limit=limit)
            stack.enter_context(holding("caller", caller.pk))
        try:
            yield caller
        finally:
            with suppress(Error):
                caller.delete()


@transaction.atomic
def take_slots(caller: Caller, *, wanted: int, in_flight: int) -> int:
    """How many calls the caller may now have in flight.

    It gets its fair share as soon as others have given that up, which they do as their calls end.
    """
    take_turn("call slots")
    caller.wanted = wanted
    callers = [caller if other == caller else other for other in _living_callers()]
    others = [other for other in callers if other != caller]
    rivals = [other for other in others if other.evaluator_id == caller.evaluator_id]
    free = min(
        settings.WORKER_CONCURRENCY - sum(other.held for other in others),
        min(each.limit for each in [caller, *rivals]) - sum(rival.held for rival in rivals),
    )
    allowed = max(0, min(free, fair_shares(callers, settings.WORKER_CONCURRENCY)[caller.pk]))
    held = max(allowed, in_flight)
    # Most ticks change nothing, and then commit without touching the disk.
    Caller.objects.filter(pk=caller.pk).exclude(wanted=wanted, held=held).update(
        wanted=wanted, held=held
    )
    return allowed


def fair_shares(callers: Sequence[Caller], total: int) -> Counter[int]:
    """Deals out slots one at a time, by caller id. An evaluator's lowest limit in use applies."""
    room: dict[object, int] = {}
    for caller in callers:
        room[caller.evaluator_id] = min(caller.limit, room.get(caller.evaluator_id, total))
    shares: Counter[int] = Counter()
    for dealt in range(max(caller.wanted for caller in callers)):
        for caller in callers:
            if total and room[caller.evaluator_id] and dealt < caller.wanted:
                shares[caller.pk] += 1
                room[caller.evaluator_id] -= 1
                total -= 1
    return shares


def _living_callers() -> list[Caller]:
    callers = list(Caller.objects.order_by("pk"))
    held = held_keys()
    dead = [caller.pk for caller in callers if lock_key("caller", caller.pk) not in held]
    if dead:
        Caller.objects.filter(pk__in=dead).delete()
    return [caller for caller in callers if caller.pk not in dead]
