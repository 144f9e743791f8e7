"""The samples that a job has yet to score."""

from dataclasses import dataclass

from apps.datasets.models import Sample
from apps.runs.models import EvaluatorJob, Prediction, Score, ScoreStatus


@dataclass(frozen=True)
class Pending:
    positions: list[int]
    translations: list[str]
    references: list[list[str]]


def pending(job: EvaluatorJob, span: range) -> Pending:
    """The samples in a span of positions that have no final row.

    Three scans of key ranges, which no state of the planner's statistics can make slow.
    """
    within = {"position__gte": span.start, "position__lt": span.stop}
    rows = Score.objects.filter(job=job, **within).exclude(status=ScoreStatus.RUNNING)
    done = set(rows.values_list("position", flat=True))
    positions = [position for position in span if position not in done]
    if not positions:
        return Pending([], [], [])
    predictions = Prediction.objects.filter(
        prediction_set=job.dataset_job.prediction_set_id, **within
    )
    translations = dict(predictions.values_list("position", "translation"))
    samples = Sample.objects.filter(version=job.version, **within)
    references = {
        position: [first, *others]
        for position, first, others in samples.values_list(
            "position", "reference", "extra_references"
        )
    }
    return Pending(
        positions, [translations[p] for p in positions], [references[p] for p in positions]
    )


def spans(total: int, size: int) -> list[range]:
    return [range(start, min(start + size, total)) for start in range(0, total, size)]
