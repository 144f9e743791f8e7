"""A result's sentences: each sample with its prediction and its score."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from apps.datasets.models import Sample
from apps.results.filters import select
from apps.runs.models import EvaluatorJob, Prediction, Score, ScoreStatus
from translateeval.web.paging import Page, page_slice


@dataclass(frozen=True)
class Sentence:
    job: EvaluatorJob
    sample: Sample
    prediction: Prediction
    score: Score
    # The job whose evaluator made the score: another one where it was reused. None if unscored.
    origin: EvaluatorJob | None

    @property
    def is_scored(self) -> bool:
        return self.score.status == ScoreStatus.COMPLETED

    @property
    def status(self) -> str:
        return ScoreStatus(self.score.status).name.lower()


def sentence_page(job: EvaluatorJob, query: Mapping[str, Any]) -> Page[Sentence]:
    positions, total = select(job, query, page_slice(query))
    return Page(sentences_at(job, positions), total, query["page"], query["page_size"])


def sentences_at(job: EvaluatorJob, positions: Iterable[Any]) -> list[Sentence]:
    """In the order given. A sample without a score's row gets an unsaved one with its status."""
    wanted = [int(position) for position in positions]

    def by_position(rows: Any) -> dict[int, Any]:
        return {row.position: row for row in rows.filter(position__in=wanted)}

    samples = by_position(Sample.objects.filter(version=job.version))
    predictions = by_position(
        Prediction.objects.filter(prediction_set=job.dataset_job.prediction_set_id)
    )
    scores = by_position(Score.objects.filter(job=job))
    absent = Score(
        status=ScoreStatus.QUEUED if job.is_active else ScoreStatus.UNSCORED,
        cached=False,
        attempts=0,
        reason="",
        cause="",
    )
    sentences = []
    for position in wanted:
        score = scores.get(position, absent)
        origin = job if score.status == ScoreStatus.COMPLETED else None
        sentences.append(Sentence(job, samples[position], predictions[position], score, origin))
    return sentences
