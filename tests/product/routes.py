"""Every URL pattern of the product."""

import re

from django.urls import get_resolver

PARAMETER = re.compile(r"<[^>]+>")


def patterns(entries=None, prefix="/"):
    """Each route, such as `/runs/<uuid:id>`, with its view."""
    for entry in get_resolver().url_patterns if entries is None else entries:
        route = prefix + str(entry.pattern).removeprefix("^").removesuffix("?$")
        if hasattr(entry, "url_patterns"):
            yield from patterns(entry.url_patterns, route)
        elif "(?P" not in route:  # The admin's catch-alls have no address of their own.
            yield route, entry.callback


def methods_of(view):
    if api_view := getattr(view, "cls", None):
        return [
            name for name in ("get", "post", "put", "patch", "delete") if hasattr(api_view, name)
        ]
    return ["get", "post"]
