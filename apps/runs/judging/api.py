"""The API's routes for what judges cost, and for trying a prompt."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.evaluators.models import Evaluator
from apps.runs.judging.budgets import set_budget
from apps.runs.judging.forecast import forecast_run
from apps.runs.judging.reports import judge_report
from apps.runs.judging.serializers import (
    ForecastSerializer,
    TrialBody,
    TriedSerializer,
    UsageSerializer,
)
from apps.runs.judging.trial import try_prompt, typed_sample
from apps.runs.models import EvaluatorJob, Run
from apps.runs.selection import BudgetSerializer, SelectionSerializer, resolve_selection
from translateeval.core.judge.prompts import PromptText
from translateeval.core.messages import InputError, Message
from translateeval.web.queries import read_body


def _job(id: UUID) -> EvaluatorJob:
    return get_object_or_404(EvaluatorJob.objects.in_context(), pk=id)


def _usage(id: UUID) -> Response:
    job = _job(id)
    report = judge_report(job)
    if report is None:
        raise InputError(Message("“%(name)s” is not a judge.", name=job.revision.evaluator.name))
    return Response(UsageSerializer(report).data)


class Estimate(APIView):
    @extend_schema(request=SelectionSerializer, responses=ForecastSerializer(many=True))
    def post(self, request: Request, id: UUID) -> Response:
        """For each judge in a selection: the calls that the cache leaves, and their likely cost."""
        run = get_object_or_404(Run, pk=id)
        selection = resolve_selection(read_body(request, SelectionSerializer))
        return Response(ForecastSerializer(forecast_run(run, selection), many=True).data)


class JobUsage(APIView):
    @extend_schema(responses=UsageSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """What a judge job used and saved, where its reused scores came from, and its warnings."""
        return _usage(id)


class JobBudget(APIView):
    @extend_schema(request=BudgetSerializer, responses=UsageSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Replaces the budget (absent: no limit), and restarts the jobs that it had stopped."""
        job = _job(id)
        body = read_body(request, BudgetSerializer)
        set_budget(job=job, tokens=body.get("budget_tokens"), cost=body.get("budget_cost"))
        return _usage(id)


class Trial(APIView):
    @extend_schema(request=TrialBody, responses=TriedSerializer(many=True))
    def post(self, request: Request, id: UUID) -> Response:
        """Judges up to five samples with an unsaved prompt, in one call each. Stores nothing."""
        revision = get_object_or_404(Evaluator, pk=id).newest
        body = read_body(request, TrialBody)
        prompt = PromptText(body["system_template"], body["user_template"])
        tried = try_prompt(revision, prompt, [typed_sample(each) for each in body["samples"]])
        return Response(TriedSerializer(tried, many=True).data)
