"""The routes by which the harness learns what this server already has."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.roles import current_user
from apps.datasets.models import DatasetVersion
from apps.leaderboard.yardsticks import standard_revisions
from apps.runs.models import Run
from apps.runs.selection import SelectionSerializer
from translateeval.core.formats.codes import is_same_writing
from translateeval.web.queries import read_body, read_query


class TargetSerializer(serializers.Serializer):
    target_language = serializers.CharField(max_length=35, default="zh")


class ContentQuery(TargetSerializer):
    content_sha256 = serializers.CharField(max_length=64)
    dataset_key = serializers.CharField(default="", help_text="Preferred where several match")


class ResultsQuery(serializers.Serializer):
    results_sha256 = serializers.CharField(max_length=64)


class FoundSerializer(serializers.Serializer):
    id = serializers.UUIDField(allow_null=True)


class KnownVersion(APIView):
    @extend_schema(parameters=[ContentQuery], responses=FoundSerializer)
    def get(self, request: Request) -> Response:
        """The dataset version with this content and target language, if there is one."""
        query = read_query(request, ContentQuery)
        same = DatasetVersion.objects.filter(content_sha256=query["content_sha256"])
        versions = [
            version
            for version in same.select_related("dataset").order_by("created_at")
            if is_same_writing(version.dataset.target_language, query["target_language"].lower())
        ]
        versions.sort(key=lambda version: version.dataset.key != query["dataset_key"])
        return Response({"id": versions[0].pk if versions else None})


class KnownRun(APIView):
    @extend_schema(parameters=[ResultsQuery], responses=FoundSerializer)
    def get(self, request: Request) -> Response:
        """The run that was imported from a run card with these results; the caller's own first."""
        digest = read_query(request, ResultsQuery)["results_sha256"]
        runs = Run.objects.filter(manifest__harness__results_sha256=digest).order_by("created_at")
        run = runs.filter(created_by=current_user(request)).first() or runs.first()
        return Response({"id": run and run.pk})


class StandardEvaluators(APIView):
    @extend_schema(request=TargetSerializer, responses=SelectionSerializer)
    def post(self, request: Request) -> Response:
        """The selection of chrF++ and BLEU, which boards use. A missing evaluator is made."""
        target = read_body(request, TargetSerializer)["target_language"]
        revisions = standard_revisions(target).values()
        choices = [{"evaluator_revision_id": revision.pk} for revision in revisions]
        return Response({"evaluators": choices, "force_reevaluate": False})
