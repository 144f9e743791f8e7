"""The API's conventions for errors."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings


class AlwaysJSON(DefaultContentNegotiation):
    """Ignores `Accept`, so that a download route can answer a client that asks for CSV."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


def error_reply(error: Exception, context: Mapping[str, Any]) -> Response | None:
    """A body or query of the wrong shape is a 422 that lists `{type, loc, msg, input}`."""
    # DRF's views import the settings that name this module.
    from rest_framework.views import exception_handler

    request = context["request"]
    if isinstance(error, ParseError):
        fault = {"type": "json_invalid", "loc": ["body"], "msg": error.detail, "input": None}
        return Response({"detail": [fault]}, status=422)
    if isinstance(error, ValidationError):
        in_query = request.method in ("GET", "HEAD", "DELETE")
        place, given = ("query", request.query_params) if in_query else ("body", request.data)
        return Response({"detail": list(faults(error.detail, [place], given))}, status=422)
    if isinstance(error, Http404):
        return Response({"detail": _("There is nothing with that address or id.")}, status=404)
    return exception_handler(error, dict(context))


def faults(detail: Any, loc: list[str | int], given: Any) -> Iterator[dict[str, Any]]:
    """Flattens DRF's tree of errors, walking the input beside it."""
    if isinstance(detail, str):
        code = getattr(detail, "code", None)
        kind = "missing" if code == "required" else code
        shown = given if isinstance(given, str | int | float) else None
        yield {"type": kind, "loc": loc, "msg": str(detail), "input": shown}
        return
    for key, part in detail.items() if isinstance(detail, Mapping) else enumerate(detail):
        if key == api_settings.NON_FIELD_ERRORS_KEY or (
            isinstance(part, str) and isinstance(key, int)
        ):
            yield from faults(part, loc, given)
        else:
            yield from faults(part, [*loc, key], _part_of(given, key))


def _part_of(given: Any, key: str | int) -> Any:
    try:
        return given[key]
    except (LookupError, TypeError):
        return None
