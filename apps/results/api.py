"""The API's routes for reading results."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.roles import current_user
from apps.results.filters import SentenceQuery, ThresholdQuery
from apps.results.listing import ResultQuery, result_page_with_evaluations
from apps.results.sentences import sentence_page
from apps.results.serializers import (
    ResultHeadSerializer,
    ResultSerializer,
    SentenceSerializer,
    SummarySerializer,
)
from apps.results.summaries import summary_of
from apps.runs.models import EvaluatorJob
from translateeval.web.paging import page_of
from translateeval.web.queries import read_query


def _job(id: UUID) -> EvaluatorJob:
    """Without its run and prompt: Postgres takes longer to plan those joins than to read a page."""
    related = "dataset_job__prediction_set__version__dataset", "revision__evaluator"
    return get_object_or_404(EvaluatorJob.objects.select_related(*related), pk=id)


class Results(APIView):
    @extend_schema(parameters=[ResultQuery], responses=page_of(ResultSerializer))
    def get(self, request: Request) -> Response:
        """Results, each with its figures at the evaluator's default threshold."""
        page = result_page_with_evaluations(read_query(request, ResultQuery))
        return Response(page_of(ResultSerializer)(page, context={"user": request.user}).data)


class ResultHead(APIView):
    @extend_schema(responses=ResultHeadSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """What a result is of: its evaluation, dataset version and evaluator."""
        job = get_object_or_404(EvaluatorJob.objects.in_context(), pk=id)
        return Response(ResultHeadSerializer(job, context={"user": request.user}).data)


class ResultSummary(APIView):
    @extend_schema(parameters=[ThresholdQuery], responses=SummarySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Means over scored samples, pass rates over all samples, and corpus scores."""
        query = read_query(request, ThresholdQuery)
        return Response(SummarySerializer(summary_of(_job(id), query.get("threshold"))).data)


class ResultSentences(APIView):
    @extend_schema(parameters=[SentenceQuery], responses=page_of(SentenceSerializer))
    def get(self, request: Request, id: UUID) -> Response:
        """Every sample with its translation and score. Filters and sorting come before paging."""
        query = read_query(request, SentenceQuery)
        page = sentence_page(_job(id), query, current_user(request))
        return Response(page_of(SentenceSerializer)(page).data)
