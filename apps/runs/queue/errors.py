"""A job's errors, as one reader may see them."""

from collections.abc import Mapping
from typing import Any

from apps.accounts.models import User
from apps.runs.models import EvaluatorJob
from translateeval.core.messages import Message

# The values of a message that hold a server's or an exception's text, which may quote the request.
QUOTED = frozenset({"words", "location", "cause", "error"})
WITHHELD = Message("(only administrators see this text, as it may quote a hidden reference)")


def error_for(
    user: User | None, job: EvaluatorJob, stored: Mapping[str, Any] | None
) -> Message | None:
    """`stored` is the error of the job or of one of its scores. None stands for any reader."""
    if not stored:
        return None
    dataset, message = job.version.dataset, Message.from_json(stored)
    is_open = dataset.shows_references_to(user) if user else not dataset.hides_references
    return message if is_open else _without_quotes(message)


def _without_quotes(message: Message) -> Message:
    values = dict(message.values)
    for name, value in message.values.items():
        if isinstance(value, Message):
            values[name] = _without_quotes(value)
        elif name in QUOTED:
            values[name] = WITHHELD
    return Message(message.template, **values)
