from typing import Any

from django import template

from apps.accounts.models import User
from apps.imports.jobs import all_jobs
from apps.imports.models import CommitJob

register = template.Library()

SHOWN_JOBS = 8


@register.filter
def is_open_to(job: CommitJob, user: User) -> bool:
    return job.report.upload.is_open_to(user)


@register.simple_tag
def import_progress() -> dict[str, Any]:
    jobs = list(all_jobs()[:SHOWN_JOBS])
    return {
        "jobs": jobs,
        "active": sum(job.is_active for job in jobs),
        "has_just_failed": bool(jobs) and jobs[0].phase == CommitJob.Phase.FAILED,
    }
