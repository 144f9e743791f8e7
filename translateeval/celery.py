"""The Celery application, and the tick that each worker runs beside its tasks."""

import logging
import os
from typing import Any

from celery import Celery, bootsteps
from django.conf import settings
from django.db import close_old_connections
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "translateeval.settings")
# `prepare` has run Django's checks; a worker that ran them would import every view.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

logger = logging.getLogger(__name__)

app = Celery("translateeval")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


class Tick(bootsteps.StartStopStep):
    """Runs only while the worker is connected to Redis, so a heartbeat means "taking work"."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    entry: Any = None

    def start(self, consumer: Any) -> None:
        self.entry = consumer.timer.call_repeatedly(
            settings.WORKER_POLL_SECONDS, self.tick, (consumer.hostname,)
        )

    def stop(self, consumer: Any) -> None:
        if self.entry:
            self.entry.cancel()

    def tick(self, worker: str) -> None:
        close_old_connections()
        try:
            import_string("apps.runs.workers.tick")(worker, list(app.amqp.queues.consume_from))
        except Exception as error:
            logger.warning("No heartbeat this time: %s", error)


app.steps["consumer"].add(Tick)
