from celery import shared_task

# The worker must know each kind of analysis, and the task that finds flags.
import apps.comparisons.agreement
import apps.comparisons.analyses
import apps.comparisons.side_by_side
import apps.runs.flags  # noqa: F401
from apps.comparisons import kept
from translateeval.web.queues import METRICS, reconciles

reconciles(METRICS)(kept.resend_unfinished)


@shared_task
def analyse(analysis_id: str) -> None:
    kept.work_out(analysis_id)
