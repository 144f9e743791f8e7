from celery import shared_task

from apps.imports import jobs
from apps.imports.uploads import remove_expired
from translateeval.web.queues import IMPORTS, reconciles


@shared_task
def commit_import(job_id: str) -> None:
    jobs.run_job(job_id)


@reconciles(IMPORTS)
def tidy(queue: str) -> None:
    jobs.send_abandoned()
    remove_expired()
