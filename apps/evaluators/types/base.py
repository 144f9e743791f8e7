"""All that the rest of the ledger may know about an evaluator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from django.utils.functional import Promise
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from translateeval.core.messages import InputError, Message
from translateeval.core.metrics.base import Metric
from translateeval.core.scales import Scale
from translateeval.web.queues import METRICS


class StrictSettings(BaseModel):
    """A number is finite, and is never a string or a boolean."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)


class EvaluatorType(ABC):
    """An instance holds one revision's settings. Making one checks them, or raises InputError."""

    registry: ClassVar[dict[str, type["EvaluatorType"]]] = {}

    key: ClassVar[str]
    label: ClassVar[str | Promise]
    Settings: ClassVar[type[BaseModel]]
    # The queue whose workers score for this type; None where scores are made elsewhere.
    queue: ClassVar[str | None]
    uses_prompt: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "key" in vars(cls):
            cls.registry[cls.key] = cls

    def __init__(self, config: Mapping[str, Any]) -> None:
        try:
            self.settings: Any = self.Settings.model_validate(config)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"])) or "config"
            raise InputError(
                Message("%(name)s: %(cause)s", name=name, cause=fault["msg"])
            ) from None

    @property
    @abstractmethod
    def scale(self) -> Scale: ...

    def metric(self, target_language: str) -> Metric | None:
        """The metric whose statistics the scores carry, where they add up to a corpus score."""
        return None


class MetricSettings(StrictSettings):
    # Accepted and kept for programs that send them with every type. Counting needs neither.
    concurrency: int | None = Field(None, ge=1, le=64, json_schema_extra={"hidden": True})
    max_retries: int | None = Field(None, ge=0, le=10, json_schema_extra={"hidden": True})


class MetricType(EvaluatorType):
    """Scores that are counted from the texts alone."""

    queue = METRICS
    # The corpus score's `metric_name` among a result's aggregates.
    corpus_name: ClassVar[str]

    @abstractmethod
    def metric(self, target_language: str) -> Metric: ...
