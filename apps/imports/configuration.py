"""The settings of imports, from TRANSLATION_EVAL_* variables (see docs/formats.md)."""

import os
from dataclasses import fields
from datetime import timedelta
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from translateeval.core.formats.limits import Limits
from translateeval.local.home import setting


def limits() -> Limits:
    figures = {
        limit.name: _whole_number(f"MAX_{limit.name.upper()}", getattr(Limits, limit.name))
        for limit in fields(Limits)
    }
    return Limits(**figures)


def keep_time() -> timedelta:
    """How long uncommitted files stay after their last use."""
    return timedelta(hours=_whole_number("IMPORT_KEEP_HOURS", 24))


def import_folders() -> list[Path]:
    """The server's folders from which any editor may import."""
    folders = filter(None, setting("IMPORT_FOLDERS").split(os.pathsep))
    return [Path(folder).expanduser().resolve() for folder in folders]


def _whole_number(name: str, default: int) -> int:
    text = setting(name).strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(f"TRANSLATION_EVAL_{name} must be a whole number above 0.")
    return int(text)
