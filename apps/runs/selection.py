"""The evaluators that a user chooses for an evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from apps.evaluators.models import PromptVersion, Revision
from translateeval.core.messages import InputError, Message


class ChoiceSerializer(serializers.Serializer):
    evaluator_revision_id = serializers.UUIDField()
    prompt_version_id = serializers.UUIDField(required=False, allow_null=True)


class SelectionSerializer(serializers.Serializer):
    evaluators = serializers.ListField(child=ChoiceSerializer(), max_length=50)
    force_reevaluate = serializers.BooleanField(default=False)


@dataclass(frozen=True)
class Choice:
    revision: Revision
    prompt_version: PromptVersion | None = None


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
    prompt = PromptVersion.objects.filter(pk=choice.get("prompt_version_id"), published=True)
    if not prompt:
        raise InputError(Message("The judge “%(name)s” needs a published prompt.", name=name))
    return Choice(revision, prompt[0])
