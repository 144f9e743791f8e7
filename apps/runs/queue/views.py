"""The queue's pages."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from rest_framework import serializers

from apps.accounts.models import Role
from apps.accounts.roles import current_user, require_role
from apps.evaluators.models import Evaluator, Revision
from apps.runs import evaluations
from apps.runs.judging.picker import picker_options, selection_data
from apps.runs.models import DatasetJob, Evaluation, EvaluatorJob, Run
from apps.runs.queue.selectors import QueueQuery, matching_evaluations
from apps.runs.selection import resolve_selection
from translateeval.core.messages import InputError
from translateeval.web.messages import translate
from translateeval.web.paging import paginate
from translateeval.web.queries import read_query

GROUP_LABELS = {
    "all": _("All"),
    "active": _("In progress"),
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


class EvaluateQuery(serializers.Serializer):
    like = serializers.UUIDField(required=False, help_text="An evaluation whose choices to tick")


@require_http_methods(["GET", "HEAD", "POST"])
def evaluate(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=id)
    user = current_user(request)
    require_role(user, Role.EDITOR)
    problem = None
    if request.method == "POST":
        try:
            selection = resolve_selection(selection_data(request.POST))
            started = evaluations.start_evaluation(run=run, selection=selection, user=user)
            return redirect(reverse("queue", query={"task_id": str(started.pk)}))
        except InputError as error:
            problem = error.message
    context = {
        "run": run,
        "prediction_sets": run.prediction_sets.select_related("version__dataset"),
        "problem": problem,
        **picker_options(request.POST or _ticks_like(read_query(request, EvaluateQuery))),
    }
    return render(request, "queue/evaluate.html", context, status=400 if problem else 200)


def _ticks_like(query: Mapping[str, Any]) -> QueryDict:
    """The picker's fields as if the user had ticked an earlier evaluation's evaluators."""
    fields = QueryDict(mutable=True)
    if "like" in query:
        used = Evaluator.objects.filter(revisions__jobs__dataset_job__evaluation=query["like"])
        revisions = Revision.objects.filter(evaluator__in=used).values_list("pk", flat=True)
        fields["picker"] = ""
        fields.setlist("evaluator", [str(pk) for pk in revisions])
    return fields


def _back(request: HttpRequest) -> HttpResponse:
    """The buttons are on several pages, and each names its own in `next`."""
    address = request.POST.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(address, {request.get_host()})
    return HttpResponseRedirect(address) if is_ours else redirect("queue")
