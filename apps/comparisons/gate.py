"""Whether a run may replace its baseline: no significant loss, overall or in any language."""

from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from apps.comparisons.analyses import Difference, differences
from apps.comparisons.checks import check_comparability
from apps.comparisons.groups import LANGUAGE, OVERALL, group_label
from apps.comparisons.lookup import closest, no_result, results_of, setup_of
from apps.comparisons.measures import headline_measure
from apps.comparisons.wording import Figures, joined
from apps.datasets.models import DatasetVersion
from apps.evaluators.models import Evaluator
from apps.runs.models import EvaluatorJob, Run
from translateeval.core.statistics import ALPHA, holm
from translateeval.web.messages import translate

Pair = tuple[EvaluatorJob, EvaluatorJob]


@dataclass(frozen=True)
class GateTest:
    """One language of one dataset, or all of it. `p_corrected` is one-sided."""

    baseline_job: EvaluatorJob
    candidate_job: EvaluatorJob
    language: str
    test: Difference
    p_corrected: float

    @property
    def is_worse(self) -> bool:
        return self.p_corrected <= ALPHA

    @property
    def place(self) -> str:
        name = group_label(LANGUAGE, self.language)
        if self.language not in (OVERALL, name):
            name = f"{name} [{self.language}]"
        return f"{self.baseline_job.version.dataset.key} · {name}"


@dataclass(frozen=True)
class Gate:
    """`passed` is None until the tests are done. The texts are in the reader's language."""

    evaluator: Evaluator
    tolerance: float
    passed: bool | None
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tests: list[GateTest] = field(default_factory=list)


def run_gate(*, candidate: Run, baseline: Run, evaluator: Evaluator, tolerance: float) -> Gate:
    """All the tests, on all of the baseline's datasets, share one 5% chance of a false alarm."""
    pairs, obstacles = _pair_up(candidate, baseline, evaluator)
    if obstacles:
        return Gate(evaluator, tolerance, passed=False, reasons=obstacles)

    family = sum(len(_tested(before.version)) for before, _after in pairs)
    answers = [
        differences(
            pair,
            measure=headline_measure(pair[0]),
            tolerance=tolerance,
            other_tests=family - len(_tested(pair[0].version)),
        )
        for pair in pairs
    ]
    found = [
        (*pair, language, answer[language])
        for pair, answer in zip(pairs, answers, strict=True)
        if answer is not None
        for language in _tested(pair[0].version)
    ]
    if len(found) < family:
        return Gate(evaluator, tolerance, passed=None)
    corrected = holm([test.p_worse for *_rest, test in found])
    tests = [GateTest(*row, p) for row, p in zip(found, corrected, strict=True)]
    reasons = [_loss(test) for test in tests if test.is_worse]
    notes = _blind_spots(tests) + [
        _("The baseline lacks %(dataset)s, so it was not tested.") % {"dataset": extra.version}
        for extra in candidate.prediction_sets.exclude(version__prediction_sets__run=baseline)
    ]
    return Gate(evaluator, tolerance, not reasons, reasons, notes, tests)


def _tested(version: DatasetVersion) -> list[str]:
    """A lone language is the whole, and is tested once."""
    return [OVERALL, *version.languages] if len(version.languages) > 1 else version.languages


def _pair_up(candidate: Run, baseline: Run, evaluator: Evaluator) -> tuple[list[Pair], list[str]]:
    """The two results for each of the baseline's datasets, and all that forbids a verdict."""
    pairs, obstacles = [], []
    results = [list(results_of(run, evaluator)) for run in (baseline, candidate)]
    for predictions in baseline.prediction_sets.select_related("version__dataset"):
        version = predictions.version
        before, after = ([job for job in jobs if job.version == version] for jobs in results)
        obstacles += [
            str(translate(no_result(run, evaluator, str(version))))
            for run, jobs in ((baseline, before), (candidate, after))
            if not jobs
        ]
        if before and after:
            pair = min(((closest(before, job), job) for job in after), key=_unfitness)
            pairs.append(pair)
            obstacles += [f"{version}: {fault}" for fault in check_comparability(pair).faults]
    return pairs, obstacles


def _unfitness(pair: Pair) -> tuple[bool, int]:
    """Among equals the newest is taken."""
    unfinished = sum(not job.is_fully_scored for job in pair)
    return setup_of(pair[0]) != setup_of(pair[1]), unfinished


def _loss(test: GateTest) -> str:
    job = test.baseline_job
    figures = Figures(job.scale, headline_measure(job))
    return _("%(place)s: worse, from %(baseline)s to %(candidate)s (%(change)s, %(p)s).") % {
        "place": test.place,
        "baseline": figures.score(test.test.baseline),
        "candidate": figures.score(test.test.candidate),
        "change": figures.change(test.test.difference, with_unit=True),
        "p": figures.p(test.p_corrected),
    }


def _blind_spots(tests: list[GateTest]) -> list[str]:
    """Even a loss in every one of n sentences comes about by chance once in 2**n times."""
    small = [test.place for test in tests if 0.5**test.test.references * len(tests) > ALPHA]
    if not small:
        return []
    return [
        _("Too few distinct references to show even a large loss: %(places)s.")
        % {"places": joined(small)}
    ]
