"""Rules that hold for every request and response."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


def allow_inline_styles(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For a third party's page that styles itself inline. Inline scripts stay forbidden."""

    @wraps(view)
    def relaxed(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        response = view(request, **arguments)
        response["Content-Security-Policy"] = f"{POLICY}; style-src 'self' 'unsafe-inline'"
        return response

    return relaxed


def optional_trailing_slash(get_response: Handler) -> Handler:
    """`/api/datasets/` is `/api/datasets`. A redirect would lose the body of a POST."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if is_api(request) and request.path_info != "/api/":
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware
