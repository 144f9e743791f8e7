"""The API's routes for evaluations and workers."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.runs import workers
from apps.runs.models import Evaluation
from apps.runs.serializers import TaskSerializer, with_jobs


class Task(APIView):
    @extend_schema(responses=TaskSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """An evaluation, with its jobs and their progress."""
        evaluation = get_object_or_404(with_jobs(Evaluation.objects.all()), pk=id)
        return Response(TaskSerializer(evaluation).data)


class Health(APIView):
    authentication_classes = []
    permission_classes = []

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """Whether a worker was heard from in the last six seconds. Needs no token."""
        seen = workers.last_seen()
        is_connected = seen and timezone.now() - seen <= workers.SILENCE
        worker = {"status": "connected" if is_connected else "disconnected", "last_seen": seen}
        return Response({"status": "ok", "worker": worker})
