"""Asking a judge for one verdict. Importing this module imports the openai package."""

import time
from dataclasses import replace
from typing import Any, Protocol

from translateeval.core.chat import ChatServer
from translateeval.core.judge.calls import Judged
from translateeval.core.judge.estimates import Tokens, estimate_call
from translateeval.core.judge.failures import (
    Action,
    Cause,
    Failure,
    classify_status,
    no_reply,
    storable,
)
from translateeval.core.judge.replies import read_completion
from translateeval.core.judge.retries import backoff, wait_or_give_up
from translateeval.core.judge.settings import JudgeSettings

_LONGEST_KEPT_REPLY = 20_000
_UNBILLED = (Cause.BAD_REPLY, Cause.SERVER_ERROR)
# No minimum or maximum: some servers refuse them, and a forced range would hide a wrong scale.
_VERDICT_SCHEMA = {
    "name": "verdict",
    "strict": True,
    "schema": {
        "type": "object",
        "properties": {"reason": {"type": "string"}, "score": {"type": "number"}},
        "required": ["reason", "score"],
        "additionalProperties": False,
    },
}


class Pace(Protocol):
    """The caller's say in when a call goes out."""

    async def wait(self, seconds: float) -> bool:
        """Wait at least `seconds`, and out any pause. Return whether a call may go out now."""

    def pause(self, seconds: float) -> None:
        """The server is throttling us: hold back all of this evaluator's calls."""


class Judge:
    def __init__(self, server: ChatServer, settings: JudgeSettings) -> None:
        self._server = server
        self._settings = settings
        self._out_of_quota_since: float | None = None

    async def judge(self, messages: list[dict[str, str]], pace: Pace) -> Judged | None:
        """Call until the retry policy has a final answer, or until `pace` forbids a call.

        In the second case the result is None, or a failure whose action is still RETRY.
        """
        judged = None
        wait, counted = 0.0, 0
        while await pace.wait(wait):
            judged = _after(judged, await self.call(messages))
            failure = judged.outcome
            if not isinstance(failure, Failure):
                self._out_of_quota_since = None
                return judged
            # Waiting for quota is bounded by time, and uses up no retries.
            counted += failure.cause is not Cause.QUOTA
            decision = wait_or_give_up(
                failure,
                attempt=judged.attempts if failure.cause is Cause.QUOTA else counted,
                max_retries=self._settings.max_retries,
                seconds_without_quota=self._seconds_without_quota(failure),
            )
            throttled = failure.cause in (Cause.RATE_LIMIT, Cause.QUOTA)
            if throttled and not (isinstance(decision, Failure) and decision.action is Action.STOP):
                pace.pause(failure.retry_after or backoff(judged.attempts))
            if isinstance(decision, Failure):
                return replace(judged, outcome=decision)
            wait = decision
        return judged

    async def call(self, messages: list[dict[str, str]]) -> Judged:
        """Make exactly one call."""
        body = request_body(self._settings, messages)
        timeout = self._settings.timeout_seconds
        try:
            reply = await self._server.complete(body, timeout=timeout)
        except TimeoutError as error:
            # The server has most likely read the prompt, and bills for it.
            tokens_sent = Tokens(estimate_call(messages, self._settings).input)
            return Judged(no_reply(error, timeout), tokens=tokens_sent, tokens_estimated=True)
        except ConnectionError as error:
            return Judged(no_reply(error, timeout))
        reply = replace(reply, text=self._server.redact(reply.text))
        raw_reply = storable(reply.text.strip()[:_LONGEST_KEPT_REPLY])
        if reply.status >= 300:
            return Judged(classify_status(reply, body), raw_reply=raw_reply)
        outcome, tokens = read_completion(reply.text)
        if tokens or (isinstance(outcome, Failure) and outcome.cause in _UNBILLED):
            return Judged(outcome, tokens=tokens or Tokens(), raw_reply=raw_reply)
        tokens = estimate_call(messages, self._settings)
        return Judged(outcome, tokens=tokens, tokens_estimated=True, raw_reply=raw_reply)

    def _seconds_without_quota(self, failure: Failure) -> float:
        if failure.cause is not Cause.QUOTA:
            return 0.0
        if self._out_of_quota_since is None:
            self._out_of_quota_since = time.monotonic()
        return time.monotonic() - self._out_of_quota_since


def request_body(settings: JudgeSettings, messages: list[dict[str, str]]) -> dict[str, Any]:
    body: dict[str, Any] = {"model": settings.model, "messages": messages}
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    body[settings.max_tokens_field] = settings.max_tokens
    if settings.response_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif settings.response_format == "json_schema":
        body["response_format"] = {"type": "json_schema", "json_schema": _VERDICT_SCHEMA}
    return body | settings.extra_body


def _after(earlier: Judged | None, latest: Judged) -> Judged:
    if earlier is None:
        return latest
    return replace(
        latest,
        attempts=earlier.attempts + 1,
        tokens=earlier.tokens + latest.tokens,
        tokens_estimated=earlier.tokens_estimated or latest.tokens_estimated,
        raw_reply=latest.raw_reply or earlier.raw_reply,
    )
