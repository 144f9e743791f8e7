"""A comparison: a column for each result and a row for each group, against the first column.

Scores by language are there at once. Intervals, tests and ranks join them as workers finish.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from apps.comparisons.analyses import Difference, Estimate, Ranking, differences, estimates, ranking
from apps.comparisons.checks import Comparability, check_comparability
from apps.comparisons.groups import LANGUAGE, OVERALL, group_label, groups_of
from apps.comparisons.kept import Jobs
from apps.comparisons.measures import (
    Measure,
    choose_measure,
    higher_is_better,
    measure_alike,
    metric_of,
)
from apps.comparisons.wording import Figures, Outcome, groups_verdict, overall_verdict
from apps.results.summaries import ResultSummary, summary_of, threshold_for
from apps.runs.models import EvaluatorJob
from translateeval.core.statistics import ALPHA, RankRange, holm
from translateeval.web.tags import exact

MAX_RESULTS = 25
MIN_RANKED = 3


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


@dataclass(frozen=True)
class Comparison:
    measure: str
    threshold: float
    by: str
    columns: list[Column]
    # The samples behind the ranks; 0 where there are no ranks.
    ranked_samples: int
    is_ready: bool

    @cached_property
    def comparability(self) -> Comparability:
        return check_comparability([column.job for column in self.columns])

    @property
    def baseline(self) -> Column:
        return self.columns[0]

    @property
    def candidates(self) -> list[Column]:
        return self.columns[1:]

    @property
    def summaries(self) -> list[ResultSummary]:
        return [column.summary for column in self.columns]

    @property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        """`OVERALL`, then each group that any result has. A lone group would only repeat it."""
        names = dict.fromkeys(name for column in self.columns for name in column.cells)
        return [
            (name, [column.cells.get(name, Cell(name, None)) for column in self.columns])
            for name in (names if len(names) > 2 else [OVERALL])
        ]


def compare(jobs: Jobs, query: Mapping[str, Any]) -> Comparison:
    """The first job is the baseline. `query` holds `by`, and perhaps `measure` and `threshold`."""
    baseline = jobs[0]
    measure, by = choose_measure(baseline, query.get("measure")), query["by"]
    threshold = threshold_for(baseline, query.get("threshold"))
    passing = threshold if measure == Measure.PASS_RATE else None

    # Workers take questions in order, and the reader wants the verdict first.
    tests = [
        differences([baseline, job], measure=measure, threshold=passing, by=by)
        if measure_alike(baseline, job)
        else {}
        for job in jobs[1:]
    ]
    thresholds = {baseline.scale: threshold}
    first, *others = (
        _column(job, label, measure, by, thresholds.get(job.scale, query.get("threshold")))
        for job, label in zip(jobs, label_results(jobs), strict=True)
    )
    columns = [first, *(_against(first, *pair) for pair in zip(others, tests, strict=True))]

    ranks: Ranking | None = Ranking([], 0)
    if len(jobs) >= MIN_RANKED and all(measure_alike(baseline, job) for job in jobs):
        ranks = ranking(jobs, measure=measure, threshold=passing)
    if ranks and ranks.ranges:
        columns = [replace(c, rank=rank) for c, rank in zip(columns, ranks.ranges, strict=True)]
    is_ready = ranks is not None and all(column.is_ready for column in columns)
    return Comparison(measure, threshold, by, columns, ranks.samples if ranks else 0, is_ready)


def break_down(job: EvaluatorJob, query: Mapping[str, Any]) -> Column:
    """One result's column, without a baseline."""
    measure = choose_measure(job, query.get("measure"))
    return _column(job, job.run.name, measure, query["by"], query.get("threshold"))


def label_results(jobs: Jobs) -> list[str]:
    """The runs' names, with whatever tells apart results that share one."""
    labels = [job.run.name for job in jobs]
    for detail in (
        lambda job: job.run.checkpoint_name,
        lambda job: str(job.version),
        lambda job: str(job.revision),
        lambda job: job.prompt_version.label if job.prompt_version else "–",
        lambda job: str(job.pk)[:8],
    ):
        kinds = Counter(label for label, _ in set(zip(labels, map(detail, jobs), strict=True)))
        labels = [
            f"{label} · {detail(job)}" if kinds[label] > 1 else label
            for label, job in zip(labels, jobs, strict=True)
        ]
    return labels


def _column(
    job: EvaluatorJob, label: str, measure: str, by: str, threshold: float | None
) -> Column:
    summary = summary_of(job, threshold)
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


def _against(baseline: Column, column: Column, tests: dict[str, Difference] | None) -> Column:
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
