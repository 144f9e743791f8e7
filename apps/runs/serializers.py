"""Evaluations and their jobs, as the API shows them."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers

from apps.runs.models import DatasetJob, Evaluation, EvaluatorJob, Status
from apps.runs.queue.errors import error_for
from translateeval.web.messages import translate


def with_jobs(evaluations: QuerySet[Evaluation]) -> QuerySet[Evaluation]:
    """Loads all that `TaskSerializer` reads, in three queries."""
    dataset_jobs = DatasetJob.objects.select_related("prediction_set__version__dataset")
    jobs = EvaluatorJob.objects.select_related("revision__evaluator", "prompt_version")
    return evaluations.select_related("run").prefetch_related(
        Prefetch("dataset_jobs", dataset_jobs), Prefetch("dataset_jobs__evaluator_jobs", jobs)
    )


class WorkSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(Status.values)
    total_items = serializers.IntegerField(source="counts.total_items")
    completed_items = serializers.IntegerField(source="counts.completed_items")
    cached_items = serializers.IntegerField(source="counts.cached_items")
    failed_items = serializers.IntegerField(source="counts.failed_items")
    cancelled_items = serializers.IntegerField(source="counts.cancelled_items")

    def to_representation(self, instance: Any) -> Any:
        """Once for each reply: every result in a list carries its whole evaluation."""
        shown, key = self.context.setdefault("shown", {}), (type(self), instance.pk)
        if key not in shown:
            shown[key] = super().to_representation(instance)
        return shown[key]


class EvaluatorJobSerializer(WorkSerializer):
    # Without a `user` in the context, `error` is worded for a reader who is no administrator.

    name = serializers.CharField(source="revision.evaluator.name")
    evaluator_type = serializers.CharField(source="revision.evaluator.type")
    evaluator_revision_id = serializers.UUIDField(source="revision_id")
    revision = serializers.IntegerField(source="revision.number")
    prompt_version_id = serializers.UUIDField(allow_null=True)
    prompt_version_label = serializers.CharField(source="prompt_version.label", allow_null=True)
    default_threshold = serializers.FloatField(source="revision.default_threshold")
    unit = serializers.CharField(source="scale.unit")
    corpus_score = serializers.FloatField(allow_null=True)
    can_be_retried = serializers.BooleanField()
    items_per_second = serializers.FloatField(allow_null=True, help_text="Without cache hits")
    seconds_left = serializers.FloatField(allow_null=True)
    error = serializers.SerializerMethodField()

    def get_error(self, job: EvaluatorJob) -> str | None:
        return translate(error_for(self.context.get("user"), job, job.error))


class DatasetJobHeadSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    dataset_key = serializers.CharField(source="version.dataset.key")
    dataset_id = serializers.UUIDField(source="version.dataset_id")
    dataset_version_id = serializers.UUIDField(source="version.id")
    dataset_name = serializers.CharField(source="version.dataset.name")
    version_label = serializers.CharField(source="version.label")


class DatasetJobSerializer(DatasetJobHeadSerializer, WorkSerializer):
    cancel_requested = serializers.BooleanField()
    evaluator_jobs = EvaluatorJobSerializer(many=True)


class TaskHeadSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    submission_id = serializers.UUIDField(source="run_id")
    run_name = serializers.CharField(source="run.name")
    model_family = serializers.CharField(source="run.model_family")
    checkpoint_name = serializers.CharField(source="run.checkpoint_name")
    created_at = serializers.DateTimeField()


class TaskSerializer(TaskHeadSerializer, WorkSerializer):
    platform = serializers.CharField(source="run.platform")
    force_reevaluate = serializers.BooleanField()
    cancel_requested = serializers.BooleanField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    dataset_jobs = DatasetJobSerializer(many=True)
