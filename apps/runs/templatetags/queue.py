"""What the queue's templates need beyond their models."""

from django import template
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.runs import workers
from apps.runs.models import EvaluatorJob
from apps.runs.queue.errors import error_for
from apps.runs.queue.selectors import failure_groups
from translateeval.core.messages import Message

register = template.Library()

register.simple_tag(workers.health, name="worker_health")
register.filter(failure_groups)


@register.filter
def job_error(job: EvaluatorJob, user: User) -> Message | None:
    return error_for(user, job, job.error)


@register.filter
def duration(seconds: float) -> str:
    seconds = max(1, round(seconds))
    minutes = round(seconds / 60)
    if seconds < 90:
        return _("%(seconds)d s") % {"seconds": seconds}
    if minutes < 60:
        return _("%(minutes)d min") % {"minutes": minutes}
    return _("%(hours)d h %(minutes)d min") % {"hours": minutes // 60, "minutes": minutes % 60}


@register.filter
def rate(per_second: float) -> str:
    if per_second < 1:
        return _("%(count)s a minute") % {"count": f"{per_second * 60:.1f}"}
    return _("%(count)s a second") % {"count": f"{per_second:,.{1 if per_second < 100 else 0}f}"}
