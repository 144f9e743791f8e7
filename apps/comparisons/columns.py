"""One result's column of a comparison: its scores by group, and their differences."""

from dataclasses import dataclass, replace

import numpy as np
from django.utils.translation import gettext as _

from apps.comparisons.analyses import Difference, Estimate, estimates
from apps.comparisons.groups import LANGUAGE, OVERALL, group_label, groups_of
from apps.comparisons.measures import (
    Measure,
    higher_is_better,
    measure_alike,
    metric_of,
)
from apps.comparisons.wording import Figures, Outcome, groups_verdict, overall_verdict
from apps.results.summaries import ResultSummary, summary_of
from apps.runs.models import EvaluatorJob
from translateeval.core.statistics import ALPHA, RankRange, holm
from translateeval.web.tags import exact


@dataclass(frozen=True)
class Cell:
    """`own` covers what this result scored; `difference` and `test`, what the baseline did too."""

    group: str
    own: Estimate | None
    difference: float | None = None
    test: Difference | None = None
    p_corrected: float | None = None
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Column:
    job: EvaluatorJob
    label: str
    summary: ResultSummary
    figures: Figures
    by: str
    cells: dict[str, Cell]
    is_ready: bool
    # Why this column has no differences, where it never will.
    obstacle: str | None = None
    rank: RankRange | None = None

    @property
    def overall(self) -> Cell:
        return self.cells[OVERALL]

    @property
    def groups(self) -> list[Cell]:
        return [cell for name, cell in self.cells.items() if name != OVERALL]

    @property
    def title(self) -> str:
        """What the scores are, such as "Corpus BLEU"."""
        scale = self.job.scale
        return {
            Measure.CORPUS: _("Corpus %(unit)s"),
            Measure.MEAN: _("Mean sentence score (%(unit)s)"),
            Measure.PASS_RATE: _("Pass rate (%(sign)s %(threshold)s)"),
        }[Measure(self.figures.measure)] % {
            "unit": scale.unit,
            "sign": scale.sign,
            "threshold": exact(self.summary.threshold),
        }

    def is_gain(self, difference: float) -> bool:
        return (
            difference > 0 if higher_is_better(self.job, self.figures.measure) else difference < 0
        )

    @property
    def headline(self) -> str | None:
        """The overall verdict with its figures."""
        cell, figures = self.overall, self.figures
        if not (cell.test and cell.outcome):
            return self.obstacle
        details = [
            figures.p(cell.test.p_value),
            _("%(count)s samples") % {"count": f"{cell.test.samples:,}"},
        ]
        if cell.test.references < 0.9 * cell.test.samples:
            details.append(
                _("%(count)s distinct references") % {"count": f"{cell.test.references:,}"}
            )
        if cell.test.interval:
            bounds = figures.interval(cell.test.interval, of_change=True)
            details.insert(0, _("95%% interval %(bounds)s") % {"bounds": bounds})
        return _("%(verdict)s: %(change)s (%(details)s).") % {
            "verdict": overall_verdict(cell.outcome),
            "change": figures.change(cell.difference, with_unit=True),
            "details": _("; ").join(details),
        }

    @property
    def verdict(self) -> str | None:
        """The verdict by group, where there are several."""
        tested = [cell for cell in self.groups if cell.outcome]
        if not tested or len(self.groups) < 2:
            return None
        tested.sort(key=lambda cell: -abs(cell.difference or 0))
        labels = {
            outcome: [
                group_label(self.by, cell.group) for cell in tested if cell.outcome == outcome
            ]
            for outcome in Outcome
        }
        return groups_verdict(labels, are_languages=self.by == LANGUAGE)


def column_of(
    job: EvaluatorJob, label: str, measure: str, by: str, threshold: float | None
) -> Column:
    # The sentence scores are not needed, and 25 results' would take much memory.
    summary = replace(summary_of(job, threshold), scores=np.empty(0))
    own: dict[str, Estimate] | None = {}
    if measure != Measure.CORPUS or metric_of(job):
        passing = summary.threshold if measure == Measure.PASS_RATE else None
        own = estimates([job], measure=measure, threshold=passing, by=by)
    known = own or _without_intervals(summary, measure, by)
    cells = {
        name: Cell(name, known.get(name)) for name in [OVERALL, *groups_of(job.version, by).names]
    }
    return Column(job, label, summary, Figures(job.scale, measure), by, cells, own is not None)


def _without_intervals(summary: ResultSummary, measure: str, by: str) -> dict[str, Estimate]:
    found = {}
    for figures in [summary.overall, *(summary.by_language if by == LANGUAGE else [])]:
        tally = figures.tally
        score, samples = {
            Measure.CORPUS: (figures.corpus_score, tally.scored),
            Measure.MEAN: (tally.mean, tally.scored),
            Measure.PASS_RATE: (tally.pass_rate, tally.total),
        }[Measure(measure)]
        if score is not None:
            found[figures.language] = Estimate(score, None, samples)
    return found


def against(baseline: Column, column: Column, tests: dict[str, Difference] | None) -> Column:
    """The column with its differences. `tests` is None while a worker is computing them."""
    if tests is None:
        return replace(column, cells=_subtracted(baseline, column), is_ready=False)
    if not tests:
        if measure_alike(baseline.job, column.job):
            return replace(column, obstacle=_("It shares no scored sample with the baseline."))
        return replace(
            column, obstacle=_("It is not measured like the baseline, so it has no difference.")
        )

    groups = [name for name in tests if name != OVERALL]
    corrected = dict(zip(groups, holm([tests[name].p_value for name in groups]), strict=True))
    cells = dict(column.cells)
    for name, test in tests.items():
        p_value = corrected.get(name, test.p_value)
        outcome = Outcome.UNCLEAR
        if p_value <= ALPHA:
            outcome = Outcome.BETTER if column.is_gain(test.difference) else Outcome.WORSE
        own = cells[name].own if name in cells else None
        cells[name] = Cell(name, own, test.difference, test, p_value, outcome)
    return replace(column, cells=cells)


def _subtracted(baseline: Column, column: Column) -> dict[str, Cell]:
    """Where both scored every sample, a difference need not wait for its test."""
    is_whole = baseline.job.version == column.job.version and all(
        side.job.completed_items == side.job.total_items for side in (baseline, column)
    )
    cells = dict(column.cells)
    for name, cell in column.cells.items() if is_whole else ():
        if cell.own and (before := baseline.cells[name].own):
            cells[name] = replace(cell, difference=cell.own.score - before.score)
    return cells
