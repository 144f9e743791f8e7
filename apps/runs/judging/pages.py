"""The parts of pages that are about judges."""

from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST

from apps.accounts.roles import current_user
from apps.evaluators.forms import TemplatesForm
from apps.evaluators.models import Evaluator
from apps.evaluators.types.judge import JudgeType
from apps.runs.judging.budgets import set_budget
from apps.runs.judging.forecast import forecast_run
from apps.runs.judging.picker import forecast_reply
from apps.runs.judging.trial import MOST_SAMPLES, spread_samples, try_prompt, typed_sample
from apps.runs.models import EvaluatorJob, PredictionSet, Run
from apps.runs.selection import BudgetSerializer
from translateeval.core.judge.prompts import PromptText
from translateeval.core.messages import InputError, Message

_RUNS_OFFERED = 50


class TrialForm(TemplatesForm):
    judge = forms.ModelChoiceField(
        Evaluator.objects.filter(type=JudgeType.key, enabled=True).order_by("name"),
        label=_("LLM judge"),
        empty_label=None,
    )
    predictions = forms.ModelChoiceField(
        PredictionSet.objects.select_related("run", "version__dataset").order_by("-created_at"),
        required=False,
    )
    count = forms.IntegerField(label=_("Samples to try"), min_value=1, max_value=MOST_SAMPLES)
    source_language = forms.CharField(max_length=35, required=False)
    target_language = forms.CharField(max_length=35, required=False)
    source_text = forms.CharField(max_length=20_000, required=False)
    reference = forms.CharField(max_length=20_000, required=False)
    translation = forms.CharField(max_length=20_000, required=False)


@require_POST
def run_forecast(request: HttpRequest, id: UUID) -> HttpResponse:
    return forecast_reply(request, partial(forecast_run, get_object_or_404(Run, pk=id)))


@require_POST
def budget(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_object_or_404(EvaluatorJob.objects.in_context(), pk=id)
    given = BudgetSerializer(data=request.POST)
    if not given.is_valid():
        raise InputError(Message("A budget is a number above 0."))
    limits = given.validated_data
    set_budget(job=job, tokens=limits.get("budget_tokens"), cost=limits.get("budget_cost"))
    return redirect(f"/results/{job.pk}")


@require_http_methods(["GET", "POST"])
def trial(request: HttpRequest) -> HttpResponse:
    """GET gives the fields that the prompt editor shows, and POST what the judge said."""
    if request.method == "GET":
        fields: Any = TrialForm().fields
        context = {
            "judges": fields["judge"].queryset,
            "prediction_sets": fields["predictions"].queryset[:_RUNS_OFFERED],
            "most": MOST_SAMPLES,
        }
        return render(request, "judging/trial_fields.html", context)
    form = TrialForm(request.POST)
    if not form.is_valid():
        return render(request, "judging/trial.html", {"form": form})
    given = form.cleaned_data
    if given["predictions"]:
        samples = spread_samples(given["predictions"], given["count"], current_user(request))
    else:
        samples = [typed_sample(given)]
    revision = given["judge"].newest
    prompt = PromptText(given["system_template"], given["user_template"])
    context = {
        "tried": try_prompt(revision, prompt, samples),
        "warnings": prompt.warnings(revision.scorer.settings),
    }
    return render(request, "judging/trial.html", context)
