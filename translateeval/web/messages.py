"""Shows a `Message` in the language of the current request."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext

from translateeval.core.messages import Message


def translate(message: Message | Mapping[str, Any] | None) -> str | None:
    """Takes a message, its stored JSON form, or None."""
    if message is None:
        return None
    if not isinstance(message, Message):
        message = Message.from_json(message)
    return message.render(gettext)
