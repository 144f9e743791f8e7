"""Reads request bodies."""

from collections.abc import Mapping
from typing import IO, Any

import msgspec
from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_DEPTH = 64


class StorableJSONParser(JSONParser):
    """Refuses at the door what Postgres or a JSON reply could not hold."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        try:
            body = msgspec.json.decode(stream.read())
            _check(body, depth=0)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise ParseError(
                _("The body is not valid JSON: %(cause)s") % {"cause": error}
            ) from None
        return body


def _check(value: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(_("it is nested more than %(limit)s levels deep") % {"limit": MAX_DEPTH})
    if isinstance(value, str) and "\0" in value:
        raise ValueError(_("a text holds a NUL character"))
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for part in value:
            _check(part, depth + 1)
