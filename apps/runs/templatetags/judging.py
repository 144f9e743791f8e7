"""Parts about evaluators and judges for other apps' pages."""

from typing import Any

from django import template

from apps.runs.judging.picker import picker_options
from apps.runs.judging.reports import judge_report
from apps.runs.judging.spending import is_out_of_budget

register = template.Library()

register.simple_tag(judge_report)
register.filter(is_out_of_budget)


@register.inclusion_tag("judging/picker.html", takes_context=True)
def evaluator_picker(context: template.Context, forecast_url: str) -> dict[str, Any]:
    """The fields that `picker.selection_data` reads. After a refused POST they keep its values.

    They are posted to `forecast_url` at each change, which answers with `picker.forecast_reply`.
    """
    return picker_options(context["request"].POST) | {"forecast_url": forecast_url}


@register.filter
def money(amount: float | None, currency: str) -> str:
    """Small sums keep enough digits not to look like nothing."""
    if amount is None:
        return ""
    return f"{amount:,.{4 if 0 < amount < 0.1 else 2}f} {currency}"


@register.filter
def doubled(limit: float | None) -> str:
    """The budget offered next. An empty field would lift the limit with one click."""
    return str(2 * limit) if limit else ""
