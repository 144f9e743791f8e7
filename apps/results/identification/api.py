"""The API's route for language identification."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.results.identification.selectors import identification_of
from apps.runs.models import DatasetJob

NOT_APPLICABLE = _(
    "This run was not imported as one that identifies source languages "
    "(inference.detects_language)."
)


def _rate(meaning: str, **options: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=meaning, **options)  # type: ignore[arg-type]


class LanguageDetectionSerializer(serializers.Serializer):
    source_language = serializers.CharField()
    sample_count = serializers.IntegerField()
    covered = serializers.IntegerField()
    correct = serializers.IntegerField()
    coverage = _rate("covered / sample_count")
    precision = _rate("correct / samples predicted to be in this language")
    recall = _rate("correct / covered")
    recall_overall = _rate("correct / sample_count")


class DetectionSerializer(serializers.Serializer):
    applicable = serializers.BooleanField(default=True)
    total = serializers.IntegerField()
    covered = serializers.IntegerField(help_text="Samples with a predicted language")
    coverage = _rate("covered / total")
    correct = serializers.IntegerField()
    accuracy = _rate("The same as accuracy_on_covered", source="accuracy_on_covered")
    accuracy_on_covered = _rate("correct / covered")
    accuracy_overall = _rate("correct / total")
    by_language = LanguageDetectionSerializer(many=True)
    labels = serializers.ListField(child=serializers.CharField())
    confusion_matrix = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        allow_null=True,
        help_text="Rows are true and columns predicted labels. Null above 1,000 labels",
    )


class NoDetectionSerializer(serializers.Serializer):
    applicable = serializers.BooleanField(default=False)
    reason = serializers.CharField()


class DetectionSummary(APIView):
    @extend_schema(
        responses=PolymorphicProxySerializer(
            "DetectionSummary", [DetectionSerializer, NoDetectionSerializer], None
        )
    )
    def get(self, request: Request, id: UUID) -> Response:
        """How well the run named each sample's language. A rate over nothing is null."""
        jobs = DatasetJob.objects.select_related("prediction_set__run", "prediction_set__version")
        predictions = get_object_or_404(jobs, pk=id).prediction_set
        if not predictions.run.detects_language:
            return Response(NoDetectionSerializer({"reason": NOT_APPLICABLE}).data)
        return Response(DetectionSerializer(identification_of(predictions)).data)
