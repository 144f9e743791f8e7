from functools import cached_property
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Authored, User
from apps.leaderboard.provenance import Provenance, provenance_of
from apps.runs.models import PredictionSet, Run

MAX_REASON_LENGTH = 2000


class Track(models.TextChoices):
    SANDBOXED = "sandboxed", _("Sandboxed track")
    OPEN = "open", _("Open track")


class ListingQuerySet(models.QuerySet["Listing"]):
    def in_context(self) -> "ListingQuerySet":
        return self.select_related(
            "prediction_set__run",
            "prediction_set__version__dataset",
            "created_by",
            "disqualified_by",
        )

    def shown(self) -> "ListingQuerySet":
        return self.filter(prediction_set__run__archived_at=None)


class Listing(Authored):
    """A run on the board of one dataset version: what the interface calls an entry."""

    prediction_set = models.OneToOneField(PredictionSet, models.PROTECT, related_name="+")
    card = models.JSONField(null=True, help_text="The method card, if it has one")
    dependency_class = models.CharField(max_length=2, blank=True)
    dependencies = models.JSONField(null=True, help_text="Null where the class is only claimed")
    track = models.CharField(max_length=10, choices=Track)
    copied_references = models.PositiveIntegerField(
        help_text="Translations that equal a long reference; 0 unless most do"
    )
    disqualified_at = models.DateTimeField(null=True, blank=True)
    disqualified_by = models.ForeignKey(
        User, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    disqualification_reason = models.TextField(blank=True)

    objects = ListingQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def run(self) -> Run:
        return self.prediction_set.run

    @property
    def name(self) -> str:
        return str(self.card["name"]) if self.card else self.run.name

    @cached_property
    def provenance(self) -> Provenance | None:
        return provenance_of(self.run)

    @property
    def method_class(self) -> str | None:
        if self.card:
            return str(self.card["class"])
        return self.provenance.method_class if self.provenance else None

    @property
    def model(self) -> str | None:
        return self.provenance.method_config.model if self.provenance else self.run.model_family

    @property
    def has_external_dependency(self) -> bool:
        return self.dependency_class == "A2"

    @property
    def bundled_references(self) -> int:
        """How many references the harness found in the method's files; 0 unless flagged."""
        overlap = self.provenance and self.provenance.reference_overlap
        return overlap.found if overlap and overlap.flagged else 0

    @property
    def configuration(self) -> dict[str, Any]:
        """The run's own settings, which stand in for a method card."""
        run, provenance = self.run, self.provenance
        if provenance is None:
            decoding = run.manifest["inference"].get("decoding") or {}
            own = {"checkpoint": run.checkpoint_name, "precision": run.precision, "mode": run.mode}
            settings = {"model": run.model_family, **own} | decoding
        else:
            settings = {
                "model": self.model,
                "prompt": provenance.system_prompt_sha256[:8],
                "temperature": provenance.temperature,
                "tools_enabled": provenance.tools_enabled,
            }
        return {name: value for name, value in settings.items() if value not in (None, "")}
