"""One module for each type of evaluator. A new module here is found without being listed."""

import pkgutil
from functools import cache
from importlib import import_module

from apps.evaluators.types.base import EvaluatorType


@cache
def evaluator_types() -> dict[str, type[EvaluatorType]]:
    """Every type, by its key."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return EvaluatorType.registry
