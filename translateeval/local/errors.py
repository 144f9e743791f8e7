"""The one error of starting up."""

import click


class StartError(click.ClickException):
    """Something could not be started. The message says what to do; the exit status is 1."""
