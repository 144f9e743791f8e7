"""Scores a job with a metric, one span of positions at a time."""

from apps.runs.dispatch import ask_for_help
from apps.runs.models import EvaluatorJob, ScoreStatus
from apps.runs.pending import pending, spans
from apps.runs.saving import save_scores
from translateeval.web.locks import holding
from translateeval.web.stopping import Interrupted, is_stopping

SPAN = 4000


def score_with_metric(job: EvaluatorJob, leading: bool) -> None:
    """Each worker takes the spans that no other has locked. The leader then waits for those."""
    skipped = []
    invited = False
    for span in spans(job.total_items, SPAN):
        with holding(job.pk, span.start) as is_mine:
            if not is_mine:
                skipped.append(span)
                continue
            saved = _score_span(job, span)
        if saved is None:
            return
        if saved and not invited and job.total_items - span.stop > 2 * SPAN:
            ask_for_help(job)
            invited = True
    for span in skipped if leading else []:
        with holding(job.pk, span.start, wait=True):
            if _score_span(job, span) is None:
                return


def _score_span(job: EvaluatorJob, span: range) -> int | None:
    """The number of scores saved, or None if the job has stopped."""
    if is_stopping():
        raise Interrupted
    samples = pending(job, span)
    if not samples.positions:
        return 0
    metric = job.revision.scorer.metric(job.version.dataset.target_language)
    assert metric is not None
    statistics = metric.count(samples.translations, samples.references)
    columns = {
        "position": samples.positions,
        "status": [ScoreStatus.COMPLETED.value] * len(statistics),
        "value": metric.score(statistics).tolist(),
        "statistics": [row.tobytes() for row in statistics.astype("<i4")],
    }
    return len(statistics) if save_scores(job, columns) else None
