"""Estimates, usage and trials, as the API takes and shows them."""

from typing import Any

from rest_framework import serializers
from rest_framework.serializers import (
    BooleanField,
    CharField,
    FloatField,
    IntegerField,
    ListField,
    UUIDField,
)

from apps.evaluators.serializers import TemplatesBody
from apps.runs.judging.trial import MOST_SAMPLES
from translateeval.web.messages import translate


class MessageField(CharField):
    def to_representation(self, value: Any) -> str:
        return str(translate(value))


class AmountSerializer(serializers.Serializer):
    input_tokens = IntegerField(source="tokens.input")
    output_tokens = IntegerField(source="tokens.output")
    cost = FloatField(allow_null=True, help_text="Null where the evaluator has no prices")


class ForecastSerializer(AmountSerializer):
    name = CharField(source="choice.revision.evaluator.name")
    evaluator_revision_id = UUIDField(source="choice.revision.id")
    prompt_version_id = UUIDField(source="choice.prompt_version.id")
    samples = IntegerField()
    blank = IntegerField()
    cached = IntegerField()
    repeated = IntegerField(help_text="Samples with the same input as an earlier one")
    calls = IntegerField()
    is_sampled = BooleanField(help_text="The counts are scaled up from a part of the samples")
    currency = CharField()
    warnings = ListField(child=MessageField())


class OriginSerializer(serializers.Serializer):
    evaluator_job_id = UUIDField(source="job.id")
    evaluator_revision_id = UUIDField(source="job.revision_id")
    prompt_version_id = UUIDField(source="job.prompt_version_id")
    count = IntegerField()


class SpendingSerializer(AmountSerializer):
    budget_tokens = IntegerField(source="budget.tokens", allow_null=True)
    budget_cost = FloatField(source="budget.cost", allow_null=True)


class UsageSerializer(serializers.Serializer):
    calls = IntegerField(help_text="With retries")
    is_estimated = BooleanField(help_text="Some replies gave no token counts")
    currency = CharField()
    used = AmountSerializer()
    saved = AmountSerializer()
    budget = SpendingSerializer(source="spending", allow_null=True)
    is_out_of_budget = BooleanField()
    reused_from = OriginSerializer(source="origins", many=True)
    warnings = ListField(child=MessageField())


class TrialSampleBody(serializers.Serializer):
    source_language = CharField(max_length=35)
    target_language = CharField(max_length=35, default="zh")
    source_text = CharField(max_length=20_000)
    reference = CharField(max_length=20_000)
    translation = CharField(max_length=20_000)


class TrialBody(TemplatesBody):
    samples = ListField(child=TrialSampleBody(), min_length=1, max_length=MOST_SAMPLES)


class TriedSerializer(serializers.Serializer):
    messages = ListField(child=serializers.DictField(child=CharField()))
    score = FloatField(source="judged.outcome.score", allow_null=True)
    reason = CharField(source="judged.outcome.reason", allow_null=True)
    error = MessageField(source="judged.outcome.message", allow_null=True)
    raw_reply = CharField(source="judged.raw_reply")
    input_tokens = IntegerField(source="judged.tokens.input")
    output_tokens = IntegerField(source="judged.tokens.output")
