"""Figures and verdicts as text, in the reader's language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext

from apps.comparisons.measures import Measure
from translateeval.core.scales import Scale
from translateeval.core.statistics import Interval
from translateeval.web.tags import NO_FIGURE, percent

MAX_NAMED = 8


class Outcome(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Figures:
    """Formats one measure on one scale."""

    scale: Scale
    measure: str

    @property
    def is_rate(self) -> bool:
        return self.measure == Measure.PASS_RATE

    def score(self, value: float | None) -> str:
        if value is None:
            return NO_FIGURE
        return percent(value) if self.is_rate else f"{value:.{self.scale.digits}f}"

    def change(self, value: float | None, *, with_unit: bool = False) -> str:
        """A pass rate changes by percentage points."""
        if value is None:
            return NO_FIGURE
        text = f"{100 * value:+z.1f}" if self.is_rate else f"{value:+z.{self.scale.digits}f}"
        unit = _("percentage points") if self.is_rate else self.scale.unit
        return f"{text} {unit}" if with_unit else text

    def interval(self, bounds: Interval | None, *, of_change: bool = False) -> str:
        if bounds is None:
            return ""
        low, high = map(self.change if of_change else self.score, bounds)
        return _("%(low)s to %(high)s") % {"low": low, "high": high}

    @staticmethod
    def p(value: float) -> str:
        if value < 0.001:
            return "p < 0.001"
        return "p = 1" if value == 1 else f"p = {value:.3f}"


def joined(names: Sequence[str]) -> str:
    shown = pgettext("between names", ", ").join(names[:MAX_NAMED])
    if len(names) <= MAX_NAMED:
        return shown
    return _("%(names)s and %(count)s more") % {"names": shown, "count": len(names) - MAX_NAMED}


def outcome_label(outcome: Outcome) -> str:
    return {
        Outcome.BETTER: _("Better"),
        Outcome.WORSE: _("Worse"),
        Outcome.UNCLEAR: _("No clear difference"),
    }[outcome]


def overall_verdict(outcome: Outcome) -> str:
    return {
        Outcome.BETTER: _("Better overall"),
        Outcome.WORSE: _("Worse overall"),
        Outcome.UNCLEAR: _("No clear difference overall"),
    }[outcome]


def groups_verdict(labels: Mapping[Outcome, Sequence[str]], *, are_languages: bool) -> str:
    """Such as "Better in 31 languages, worse in 2 (Lao, Tibetan), no clear difference in 7."."""
    templates = {
        Outcome.BETTER: _("better in %(count)s"),
        Outcome.WORSE: _("worse in %(count)s"),
        Outcome.UNCLEAR: _("no clear difference in %(count)s"),
    }
    parts: list[str] = []
    for outcome, template in templates.items():
        if not (names := labels[outcome]):
            continue
        count = _counted(len(names), are_languages, is_first=not parts)
        part = template % {"count": count}
        if outcome == Outcome.WORSE or (outcome == Outcome.BETTER and len(names) <= 3):
            part = _("%(part)s (%(names)s)") % {"part": part, "names": joined(names)}
        parts.append(part)
    sentence = _("%(sentence)s.") % {"sentence": pgettext("between clauses", ", ").join(parts)}
    return sentence[0].upper() + sentence[1:]


def _counted(count: int, are_languages: bool, *, is_first: bool) -> str:
    if not is_first:
        template = pgettext("languages or groups, after the first mention", "%(count)s")
    elif are_languages:
        template = ngettext("%(count)s language", "%(count)s languages", count)
    else:
        template = ngettext("%(count)s group", "%(count)s groups", count)
    return template % {"count": count}
