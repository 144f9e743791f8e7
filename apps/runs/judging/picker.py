"""Choosing evaluators in a form."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from apps.evaluators import selectors
from apps.evaluators.models import PromptVersion
from apps.runs.judging.forecast import Forecast
from apps.runs.selection import Selection, SelectionSerializer, resolve_selection
from translateeval.core.messages import InputError, Message
from translateeval.web.api import faults

_JUDGE_FIELDS = ("prompt_version_id", "budget_tokens", "budget_cost")


def picker_options(posted: QueryDict) -> dict[str, Any]:
    """At first the metrics are ticked and the judges, which cost money, are not."""
    is_posted = "picker" in posted
    options = []
    for evaluator in selectors.evaluators().filter(enabled=True).order_by("created_at"):
        revision = evaluator.newest
        if revision.scorer.queue is None:
            continue
        is_ticked = str(revision.pk) in posted.getlist("evaluator")
        options.append(
            {
                "revision": revision,
                "is_ticked": is_ticked if is_posted else not revision.scorer.uses_prompt,
                **{name: posted.get(f"{name}-{revision.pk}", "") for name in _JUDGE_FIELDS},
            }
        )
    prompts = PromptVersion.objects.filter(published=True).select_related("prompt")
    return {
        "options": options,
        "prompts": prompts.order_by("-created_at"),
        "force": "force_reevaluate" in posted,
    }


def selection_data(posted: QueryDict) -> dict[str, Any]:
    """What `SelectionSerializer` makes of the picker's fields. Raises InputError."""
    given = {
        "evaluators": [
            {
                "evaluator_revision_id": revision_id,
                **{name: posted.get(f"{name}-{revision_id}") or None for name in _JUDGE_FIELDS},
            }
            for revision_id in posted.getlist("evaluator")
        ],
        "force_reevaluate": "force_reevaluate" in posted,
    }
    selection = SelectionSerializer(data=given)
    if not selection.is_valid():
        fault = next(faults(selection.errors, [], given))
        raise InputError(Message("%(name)s: %(cause)s", name=fault["loc"][-1], cause=fault["msg"]))
    return dict(selection.data)


def forecast_reply(
    request: HttpRequest, forecast: Callable[[Selection], list[Forecast]]
) -> HttpResponse:
    """The estimate below the picker, or the reason why its choices cannot be run."""
    context: dict[str, Any]
    try:
        context = {"forecasts": forecast(resolve_selection(selection_data(request.POST)))}
    except InputError as error:
        context = {"problem": error.message}
    return render(request, "judging/forecast.html", context)
