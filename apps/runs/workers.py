"""Workers' heartbeats."""

from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from apps.runs.models import Worker
from translateeval.web.queues import reconcile

SILENCE = timedelta(seconds=6)


def tick(name: str, queues: list[str]) -> None:
    """What each worker does at every poll."""
    for queue in queues:
        Worker.objects.bulk_create(
            [Worker(name=name, queue=queue, last_seen=timezone.now())],
            update_conflicts=True,
            update_fields=["last_seen"],
            unique_fields=["name", "queue"],
        )
        reconcile(queue)


def last_seen() -> datetime | None:
    seen: datetime | None = Worker.objects.aggregate(seen=Max("last_seen"))["seen"]
    return seen
