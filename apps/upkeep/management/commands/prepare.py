from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, call_command

from apps.accounts.tokens import ensure_owner
from translateeval.web.locks import holding


class Command(BaseCommand):
    help = "Migrates the database and makes the owner's account. Safe to repeat."
    requires_system_checks = []

    def handle(self, *arguments: Any, **options: Any) -> None:
        with holding("prepare", wait=True):
            call_command("migrate", interactive=False, verbosity=0)
            ensure_owner(token=settings.HOME.owner_token())
