"""Limits guessing at passwords. Tokens have 256 bits, and need no limit."""

from datetime import timedelta

from django.utils import timezone

from apps.accounts.models import SignInAttempt

WINDOW = timedelta(minutes=5)
FOR_ONE_NAME = 10
# Counted by name and overall, not by address: behind a proxy all visitors share one.
FOR_ALL_NAMES = 200


def may_attempt(username: str) -> bool:
    """Counts the attempt before the password is checked, so that parallel ones count too."""
    SignInAttempt.objects.filter(made_at__lt=timezone.now() - WINDOW).delete()
    attempt = SignInAttempt.objects.create(username=username)
    is_allowed = (
        SignInAttempt.objects.filter(username=username).count() <= FOR_ONE_NAME
        and SignInAttempt.objects.count() <= FOR_ALL_NAMES
    )
    if not is_allowed:
        attempt.delete()
    return is_allowed


def forget_attempts(username: str) -> None:
    SignInAttempt.objects.filter(username=username).delete()
