from collections.abc import Iterable
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from apps.accounts.models import Authored
from apps.datasets.models import DatasetVersion
from apps.evaluators.models import PromptVersion, Revision
from apps.runs.models.runs import PredictionSet, Run
from translateeval.core.scales import Scale
from translateeval.web.tables import Entry

COUNTS = ("total_items", "completed_items", "cached_items", "failed_items", "cancelled_items")


class Status(models.TextChoices):
    """In the order in which lists sort them."""

    QUEUED = "queued", _("Queued")
    PREPROCESSING = "preprocessing", _("Preparing")
    RUNNING = "running", pgettext_lazy("status", "Running")
    CANCELLING = "cancelling", _("Cancelling")
    COMPLETED = "completed", _("Completed")
    PARTIAL_CANCELLED = "partial_cancelled", _("Partly cancelled")
    CANCELLED = "cancelled", _("Cancelled")
    PARTIAL_FAILED = "partial_failed", _("Partly failed")
    FAILED = "failed", _("Failed")


ACTIVE = (Status.QUEUED, Status.PREPROCESSING, Status.RUNNING, Status.CANCELLING)


class Work(Entry):
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED, db_index=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE


def _sum_counts(parts: Iterable[Any]) -> dict[str, int]:
    counts = [part.counts for part in parts]
    return {name: sum(count[name] for count in counts) for name in COUNTS}


class Evaluation(Work, Authored):
    run = models.ForeignKey(Run, models.PROTECT, related_name="evaluations")
    force_reevaluate = models.BooleanField(default=False)
    cancel_requested = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.run} ({self.pk})"

    @property
    def counts(self) -> dict[str, int]:
        return _sum_counts(self.dataset_jobs.all())


class DatasetJob(Work):
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="dataset_jobs")
    prediction_set = models.ForeignKey(PredictionSet, models.PROTECT, related_name="dataset_jobs")
    order = models.PositiveSmallIntegerField()
    cancel_requested = models.BooleanField(default=False)

    class Meta:
        ordering = ["order"]

    def __str__(self) -> str:
        return str(self.prediction_set)

    @property
    def version(self) -> DatasetVersion:
        return self.prediction_set.version

    @property
    def counts(self) -> dict[str, int]:
        return _sum_counts(self.evaluator_jobs.all())


class EvaluatorJobQuerySet(models.QuerySet["EvaluatorJob"]):
    def in_context(self) -> "EvaluatorJobQuerySet":
        """With the run, dataset version and evaluator that nearly every reader needs."""
        return self.select_related(
            "dataset_job__evaluation__run",
            "dataset_job__prediction_set__version__dataset",
            "revision__evaluator",
            "prompt_version__prompt",
        )


class EvaluatorJob(Work):
    """One evaluator's scores for one prediction set: what the interface calls a result.

    The counts, `passed_items` and `score_sum` change in the transaction that changes the scores.
    """

    dataset_job = models.ForeignKey(DatasetJob, models.PROTECT, related_name="evaluator_jobs")
    order = models.PositiveSmallIntegerField(help_text="The place in its dataset job's chain")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="jobs")
    prompt_version = models.ForeignKey(
        PromptVersion, models.PROTECT, null=True, blank=True, related_name="jobs"
    )
    total_items = models.PositiveIntegerField()
    completed_items = models.PositiveIntegerField(default=0)
    cached_items = models.PositiveIntegerField(default=0)
    failed_items = models.PositiveIntegerField(default=0)
    cancelled_items = models.PositiveIntegerField(default=0)
    passed_items = models.PositiveIntegerField(default=0, help_text="At the default threshold")
    score_sum = models.FloatField(default=0)
    corpus_score = models.FloatField(null=True, blank=True, help_text="Null while active")
    error = models.JSONField(null=True, blank=True, help_text="The Message that stopped the job")
    fruitless_starts = models.PositiveSmallIntegerField(
        default=0, help_text="Starts since a score was last saved"
    )

    objects = EvaluatorJobQuerySet.as_manager()

    class Meta:
        ordering = ["order"]

    def __str__(self) -> str:
        return f"{self.dataset_job} · {self.revision}"

    @property
    def run(self) -> Run:
        return self.dataset_job.evaluation.run

    @property
    def version(self) -> DatasetVersion:
        return self.dataset_job.version

    @property
    def scale(self) -> Scale:
        return self.revision.scorer.scale

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNTS}


class Worker(models.Model):
    """A Celery worker's heartbeat on one queue."""

    pk = models.CompositePrimaryKey("name", "queue")
    name = models.CharField(max_length=255)
    queue = models.CharField(max_length=40)
    last_seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
