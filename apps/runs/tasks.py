from celery import shared_task
from celery.exceptions import Ignore

from apps.runs import leading
from apps.runs.dispatch import dispatch_abandoned
from translateeval.web.queues import JUDGES, METRICS, reconciles

reconciles(METRICS, JUDGES)(dispatch_abandoned)


@shared_task
def lead_job(job_id: str) -> None:
    if not leading.lead(job_id):
        raise Ignore  # Ends this copy of the chain. The leader's own copy goes on.


@shared_task
def help_with_job(job_id: str) -> None:
    leading.assist(job_id)
