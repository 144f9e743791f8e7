from django.db import models

from apps.runs.models.runs import PredictionSet


class FlagIndex(models.Model):
    """Derived from a prediction set: each position's `Flag` bits (uint16), once found."""

    prediction_set = models.OneToOneField(
        PredictionSet, models.CASCADE, primary_key=True, related_name="+"
    )
    bits = models.BinaryField(null=True)
    starts = models.PositiveSmallIntegerField(default=0)
    failed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.pk)
