"""The queue's pages."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from apps.runs import evaluations
from apps.runs.models import DatasetJob, Evaluation, EvaluatorJob
from apps.runs.queue.selectors import QueueQuery, matching_evaluations
from translateeval.core.messages import InputError
from translateeval.web.messages import translate
from translateeval.web.paging import paginate
from translateeval.web.queries import read_query

GROUP_LABELS = {
    "all": _("All"),
    "active": _("Active"),
    "completed": _("Completed"),
    "exception": _("Failed or cancelled"),
}


@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    query = read_query(request, QueueQuery)
    found = matching_evaluations(query).select_related("created_by")
    context = {
        "query": query,
        "groups": GROUP_LABELS,
        "page": paginate(found, query),
        "is_filtered": query["group"] != "all" or query.keys() & {"q", "task_id", "submission_id"},
    }
    return render(request, "queue/queue.html", context)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    return render(request, "queue/health_badge.html")


@require_POST
def cancel(request: HttpRequest, id: UUID) -> HttpResponse:
    evaluations.cancel(evaluation=get_object_or_404(Evaluation, pk=id))
    return _back(request)


@require_POST
def cancel_dataset(request: HttpRequest, id: UUID) -> HttpResponse:
    dataset_job = get_object_or_404(DatasetJob, pk=id)
    evaluations.cancel(evaluation=dataset_job.evaluation, dataset_job_id=id)
    return _back(request)


@require_POST
def retry(request: HttpRequest, id: UUID) -> HttpResponse:
    try:
        evaluations.retry_failed(job=get_object_or_404(EvaluatorJob, pk=id))
    except InputError as error:
        messages.warning(request, translate(error.message) or "")
    return _back(request)


def _back(request: HttpRequest) -> HttpResponse:
    """The buttons are on several pages, and each names its own in `next`."""
    address = request.POST.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(address, {request.get_host()})
    return HttpResponseRedirect(address) if is_ours else redirect("queue")
