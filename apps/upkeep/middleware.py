"""Without Postgres every request gets a 503, before a session or an account is looked up."""

from django.db import OperationalError, connection
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from translateeval.web.errors import database_is_away
from translateeval.web.middleware import Handler


def require_database(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info != reverse("ready"):
            try:
                connection.cursor().close()  # Tests a kept connection, or makes a new one.
            except OperationalError as error:
                return database_is_away(request, error)
        return get_response(request)

    return middleware
