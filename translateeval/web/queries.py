"""Query strings. One serializer defines the filters of a page and of its API route."""

import math
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext_lazy
from rest_framework import serializers
from rest_framework.request import Request

from translateeval.core.messages import InputError, Message
from translateeval.web.api import faults
from translateeval.web.middleware import is_api


class FiniteFloatField(serializers.FloatField):
    default_error_messages = {"not_finite": gettext_lazy("A finite number is required.")}

    def to_internal_value(self, data: Any) -> float:
        value = super().to_internal_value(data)
        if isinstance(data, bool) or not math.isfinite(value):
            self.fail("not_finite")
        return value


def read_query(
    request: HttpRequest | Request, definition: type[serializers.Serializer]
) -> dict[str, Any]:
    """The validated query, with defaults. An empty parameter counts as absent.

    A bad one is a 422 in the API and an `InputError` on a page.
    """
    given = request.GET.copy()
    for name, values in request.GET.lists():
        if not any(values):
            del given[name]
    query = definition(data=given)
    if not query.is_valid(raise_exception=is_api(request)):
        fault = next(faults(query.errors, [], given))
        name = ".".join(map(str, fault["loc"]))
        raise InputError(Message("%(name)s: %(cause)s", name=name, cause=fault["msg"]))
    return dict(query.validated_data)


def read_body(request: Request, definition: type[serializers.Serializer]) -> dict[str, Any]:
    """The validated body, without unknown keys. A bad one is a 422."""
    body = definition(data=request.data)
    body.is_valid(raise_exception=True)
    return dict(body.validated_data)
