"""Putting a mistaken run out of sight. Nothing is deleted, and its addresses keep working."""

from django.utils import timezone

from apps.runs.models import Run


def archive(*, run: Run) -> None:
    """A repeat keeps the first time."""
    Run.objects.filter(pk=run.pk, archived_at=None).update(archived_at=timezone.now())
    run.refresh_from_db(fields=["archived_at"])


def restore(*, run: Run) -> None:
    run.archived_at = None
    run.save(update_fields=["archived_at"])
