"""What a board can be ranked by: chrF++, BLEU, or any other evaluator that scored its entries."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from apps.evaluators.models import Evaluator, Revision
from apps.evaluators.types.base import EvaluatorType
from apps.evaluators.types.bleu import BleuType
from apps.evaluators.types.chrf import ChrfType
from apps.runs.models import EvaluatorJob
from translateeval.core.messages import InputError
from translateeval.web.locks import holding

CHRF_PLUS_PLUS, BLEU = "chrf_plus_plus", "bleu"
_DEFAULT_THRESHOLD = 20
_STANDARD: dict[str, Callable[[], EvaluatorType]] = {
    CHRF_PLUS_PLUS: lambda: ChrfType({"word_order": 2}),
    BLEU: lambda: BleuType({}),
}


@dataclass(frozen=True)
class Yardstick:
    key: str
    label: str


STANDARD = {key: Yardstick(key, make().scale.unit) for key, make in _STANDARD.items()}


def yardstick_of(job: EvaluatorJob, target_language: str) -> Yardstick | None:
    """None for imported scores: a board shows only what this server worked out."""
    revision, prompt = job.revision, job.prompt_version
    if revision.scorer.queue is None:
        return None
    for key in STANDARD:
        if _measures(revision, key, target_language):
            return STANDARD[key]
    if prompt:
        return Yardstick(f"{revision.pk}.{prompt.pk}", f"{revision} · {prompt}")
    return Yardstick(str(revision.pk), str(revision))


def standard_revisions(target_language: str) -> dict[str, Revision]:
    """The evaluators that score every entry, made if need be.

    BLEU is left out where the target language's tokenizer is not installed.
    """
    with holding("standard evaluators", wait=True):
        enabled = Revision.objects.filter(evaluator__enabled=True).select_related("evaluator")
        revisions = list(enabled.order_by("created_at"))
        return {
            key: next((r for r in revisions if _measures(r, key, target_language)), None)
            or _create(_STANDARD[key]())
            for key in STANDARD
            if _is_installed(_STANDARD[key]().metric(target_language))
        }


def _measures(revision: Revision, key: str, target_language: str) -> bool:
    return revision.scorer.metric(target_language) == _STANDARD[key]().metric(target_language)


def _is_installed(metric: Any) -> bool:
    try:
        metric.signature(1)
    except InputError:
        return False
    return True


@transaction.atomic
def _create(scorer: EvaluatorType) -> Revision:
    unit = scorer.scale.unit
    names = itertools.chain([unit], (f"{unit} ({number})" for number in itertools.count(2)))
    name = next(name for name in names if not Evaluator.objects.filter(name=name).exists())
    return Evaluator.objects.create(name=name, type=scorer.key).revisions.create(
        number=1,
        config=scorer.settings.model_dump(exclude_none=True),
        default_threshold=_DEFAULT_THRESHOLD,
    )
