"""Records who made each write. It is a middleware so that no new route can leave it out."""

from django.http import HttpRequest, HttpResponseBase
from rest_framework.permissions import SAFE_METHODS

from apps.accounts.models import Action, User
from translateeval.web.middleware import Handler, is_api


def record_writes(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        # DRF puts the user of a token on the request while the view runs.
        if _was_accepted_write(request, response) and isinstance(request.user, User):
            Action.objects.create(user=request.user, method=request.method or "", path=request.path)
        return response

    return middleware


def _was_accepted_write(request: HttpRequest, response: HttpResponseBase) -> bool:
    if request.method in SAFE_METHODS or response.status_code >= 400:
        return False
    # A page that answers a POST without a redirect is a preview, or a form with errors.
    is_redirect = "Location" in response or "HX-Redirect" in response or "HX-Refresh" in response
    return is_api(request) or is_redirect
