"""The API's routes for evaluations and workers."""

from uuid import UUID

from django.db import transaction
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.roles import current_user
from apps.runs import evaluations, workers
from apps.runs.models import DatasetJob, Evaluation, EvaluatorJob, Run, Status
from apps.runs.queue.selectors import (
    FailureGroup,
    QueueQuery,
    failure_groups,
    matching_evaluations,
    newest_evaluations,
)
from apps.runs.selection import SelectionSerializer, resolve_selection
from apps.runs.serializers import TaskSerializer
from translateeval.web.messages import translate
from translateeval.web.paging import page_of, paginate
from translateeval.web.queries import read_body, read_query


class TaskListQuery(serializers.Serializer):
    status = serializers.ChoiceField(Status.values, required=False)
    limit = serializers.IntegerField(min_value=1, max_value=200, default=50)


class StartedSerializer(serializers.Serializer):
    submission_id = serializers.UUIDField(source="run_id")
    task_id = serializers.UUIDField(source="pk")


class JobStateSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    status = serializers.ChoiceField(Status.values)


class DatasetJobStateSerializer(JobStateSerializer):
    cancel_requested = serializers.BooleanField()


class FailureGroupSerializer(serializers.Serializer):
    cause = serializers.CharField()
    count = serializers.IntegerField()
    message = serializers.SerializerMethodField(help_text="That of the first such sample")

    def get_message(self, group: FailureGroup) -> str | None:
        return translate(group.message)


class QueueHealthSerializer(serializers.Serializer):
    name = serializers.CharField()
    workers = serializers.IntegerField()
    last_seen = serializers.DateTimeField(allow_null=True)


class WorkerHealthSerializer(serializers.Serializer):
    status = serializers.ChoiceField(["connected", "disconnected"])
    last_seen = serializers.DateTimeField(allow_null=True)


class HealthSerializer(serializers.Serializer):
    status = serializers.CharField()
    worker = WorkerHealthSerializer()
    queues = QueueHealthSerializer(many=True)


def _task_reply(request: Request, id: UUID) -> Response:
    evaluation = get_object_or_404(newest_evaluations(), pk=id)
    return Response(TaskSerializer(evaluation, context={"user": request.user}).data)


class Tasks(APIView):
    @extend_schema(
        operation_id="tasks_list", parameters=[TaskListQuery], responses=TaskSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        """The newest evaluations."""
        query = read_query(request, TaskListQuery)
        found = newest_evaluations()
        if "status" in query:
            found = found.filter(status=query["status"])
        found = found[: query["limit"]]
        return Response(TaskSerializer(found, many=True, context={"user": request.user}).data)


class TaskPage(APIView):
    @extend_schema(parameters=[QueueQuery], responses=page_of(TaskSerializer))
    def get(self, request: Request) -> Response:
        """Evaluations, newest first. `exception` is every end other than `completed`."""
        query = read_query(request, QueueQuery)
        page = paginate(matching_evaluations(query), query)
        return Response(page_of(TaskSerializer)(page, context={"user": request.user}).data)


class Task(APIView):
    @extend_schema(responses=TaskSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """An evaluation, with its jobs and their progress."""
        return _task_reply(request, id)


class Evaluate(APIView):
    @extend_schema(request=SelectionSerializer, responses=StartedSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Starts a new evaluation of a run's predictions."""
        run = get_object_or_404(Run, pk=id)
        selection = resolve_selection(read_body(request, SelectionSerializer))
        user = current_user(request)
        started = evaluations.start_evaluation(run=run, selection=selection, user=user)
        return Response(StartedSerializer(started).data)


# The replies below are read inside the transaction: after it, a worker may already have moved on.


class CancelTask(APIView):
    @extend_schema(request=None, responses=TaskSerializer)
    @transaction.atomic
    def post(self, request: Request, id: UUID) -> Response:
        """Stops an evaluation and keeps the scores so far. One that has ended is unchanged."""
        evaluations.cancel(evaluation=get_object_or_404(Evaluation, pk=id))
        return _task_reply(request, id)


class CancelDatasetJob(APIView):
    @extend_schema(request=None, responses=DatasetJobStateSerializer)
    @transaction.atomic
    def post(self, request: Request, id: UUID) -> Response:
        """Stops one dataset of an evaluation. The others go on."""
        dataset_job = get_object_or_404(DatasetJob, pk=id)
        evaluations.cancel(evaluation=dataset_job.evaluation, dataset_job_id=id)
        dataset_job.refresh_from_db()
        return Response(DatasetJobStateSerializer(dataset_job).data)


class RetryFailed(APIView):
    @extend_schema(request=None, responses=JobStateSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Scores a job's failed samples again, with its own revision and prompt."""
        job = get_object_or_404(EvaluatorJob, pk=id)
        evaluations.retry_failed(job=job)
        return Response(JobStateSerializer(job).data)


class Failures(APIView):
    @extend_schema(responses=FailureGroupSerializer(many=True))
    def get(self, request: Request, id: UUID) -> Response:
        """A job's failed samples, counted by cause, the commonest first."""
        job = get_object_or_404(EvaluatorJob.objects.in_context(), pk=id)
        groups = failure_groups(job, current_user(request))
        return Response(FailureGroupSerializer(groups, many=True).data)


class Health(APIView):
    authentication_classes = []
    permission_classes = []

    @extend_schema(responses=HealthSerializer)
    def get(self, request: Request) -> Response:
        """The workers that were heard from in the last six seconds. Needs no token."""
        health = workers.health()
        reply = {"status": "ok", "worker": health, "queues": health.queues}
        return Response(HealthSerializer(reply).data)
