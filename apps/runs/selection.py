"""The evaluators that a user chooses for an evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rest_framework import serializers

from apps.evaluators.models import PromptVersion, Revision
from translateeval.core.messages import InputError, Message
from translateeval.web.queries import FiniteFloatField


class BudgetSerializer(serializers.Serializer):
    budget_tokens = serializers.IntegerField(
        min_value=1, max_value=10**15, required=False, allow_null=True
    )
    budget_cost = FiniteFloatField(min_value=1e-6, required=False, allow_null=True)


class ChoiceSerializer(BudgetSerializer):
    evaluator_revision_id = serializers.UUIDField()
    prompt_version_id = serializers.UUIDField(required=False, allow_null=True)


class SelectionSerializer(serializers.Serializer):
    evaluators = serializers.ListField(child=ChoiceSerializer(), max_length=50)
    force_reevaluate = serializers.BooleanField(default=False)


@dataclass(frozen=True)
class Choice:
    revision: Revision
    prompt_version: PromptVersion | None = None
    budget_tokens: int | None = field(default=None, compare=False)
    budget_cost: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Selection:
    choices: list[Choice]
    force_reevaluate: bool = False


def resolve_selection(given: Mapping[str, Any]) -> Selection:
    """Looks up what `SelectionSerializer` accepted. Raises InputError if it cannot be run."""
    choices = [_resolve(choice) for choice in given["evaluators"]]
    if not choices:
        raise InputError(Message("Choose at least one evaluator."))
    if len(set(choices)) < len(choices):
        raise InputError(Message("The same evaluator is chosen twice with the same prompt."))
    return Selection(choices, given.get("force_reevaluate", False))


def _resolve(choice: Mapping[str, Any]) -> Choice:
    revision_id = choice["evaluator_revision_id"]
    revision = Revision.objects.select_related("evaluator").filter(pk=revision_id).first()
    if revision is None:
        raise InputError(Message("There is no evaluator revision %(id)s.", id=str(revision_id)))
    name = revision.evaluator.name
    if not revision.evaluator.enabled:
        raise InputError(Message("The evaluator “%(name)s” is disabled.", name=name))
    if revision.scorer.queue is None:
        raise InputError(Message("The scores of “%(name)s” can only be imported.", name=name))
    if not revision.scorer.uses_prompt:
        return Choice(revision)
    prompt_id: Any = choice.get("prompt_version_id")
    prompt = PromptVersion.objects.filter(pk=prompt_id, published=True)
    if not prompt:
        raise InputError(Message("The judge “%(name)s” needs a published prompt.", name=name))
    prompt[0].text.check_not_blank()
    check_budget(revision, choice.get("budget_cost"))
    return Choice(revision, prompt[0], choice.get("budget_tokens"), choice.get("budget_cost"))


def check_budget(revision: Revision, cost: float | None) -> None:
    name = revision.evaluator.name
    if not revision.scorer.uses_prompt:
        raise InputError(Message("“%(name)s” is not a judge.", name=name))
    if cost and revision.scorer.settings.input_price is None:
        raise InputError(
            Message("“%(name)s” has no prices, so its budget can only be in tokens.", name=name)
        )
