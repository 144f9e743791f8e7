"""Reading the body of a successful chat completion, whose shape is never taken on trust."""

import json
from typing import Any

from translateeval.core.judge.estimates import Tokens
from translateeval.core.judge.failures import Action, Cause, Failure, read_error
from translateeval.core.judge.verdicts import Verdict, only_thinking, read_verdict
from translateeval.core.messages import Message


def read_completion(text: str) -> tuple[Verdict | Failure, Tokens | None]:
    """Return what the body leads to, and the tokens that it says were used, if it does."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        message = Message("The reply is not a JSON object. Is the address that of the API?")
        return Failure(Cause.BAD_REPLY, Action.RETRY, message), None
    return _outcome(body, text), _usage(body.get("usage"))


def _outcome(body: dict[str, Any], text: str) -> Verdict | Failure:
    if body.get("error"):
        problem = Message("The server reports an error: %(words)s", words=read_error(text).words)
        return Failure(Cause.SERVER_ERROR, Action.RETRY, problem)
    choices = body.get("choices")
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return Failure(Cause.BAD_REPLY, Action.RETRY, Message("The reply has no choices."))
    finish_reason = choices[0].get("finish_reason")
    message = choices[0].get("message")
    if not isinstance(message, dict):
        message = {}
    if message.get("refusal") or finish_reason == "content_filter":
        words = read_error(str(message.get("refusal") or finish_reason)).words
        problem = Message("The judge refused this sample: %(words)s", words=words)
        return Failure(Cause.REFUSED, Action.FAIL, problem)
    answer = _answer(message.get("content"))
    if not answer.strip() and (message.get("reasoning") or message.get("reasoning_content")):
        return only_thinking()
    return read_verdict(answer, cut_off=finish_reason == "length")


def _answer(content: object) -> str:
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "".join(str(part.get("text", "")) for part in parts if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def _usage(usage: object) -> Tokens | None:
    if not isinstance(usage, dict):
        return None
    counts: list[Any] = [usage.get("prompt_tokens"), usage.get("completion_tokens")]
    if all(type(count) is int and 0 <= count < 10**8 for count in counts) and any(counts):
        return Tokens(*counts)
    return None
