"""The connection test. Importing this module imports the openai package."""

import json
import time
from dataclasses import dataclass, replace

from translateeval.core.chat import ChatServer
from translateeval.core.judge.failures import classify_status, no_reply, storable
from translateeval.core.judge.settings import JudgeSettings
from translateeval.core.messages import Message

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class ConnectionReport:
    """`model_available` is None where the server gave no list of models."""

    connected: bool
    detail: Message
    latency_ms: int
    model_available: bool | None = None


async def check_connection(settings: JudgeSettings, api_key: str) -> ConnectionReport:
    """Ask the server for its models, which costs nothing."""
    async with ChatServer(settings.base_url, api_key) as server:
        started = time.monotonic()
        try:
            reply = await server.list_models(timeout=TIMEOUT_SECONDS)
            reply = replace(reply, text=server.redact(reply.text))
            failure = classify_status(reply) if reply.status >= 300 else None
        except (TimeoutError, ConnectionError) as error:
            failure = no_reply(error, TIMEOUT_SECONDS)
        latency_ms = round((time.monotonic() - started) * 1000)
    if failure:
        return ConnectionReport(False, failure.message, latency_ms)
    try:
        models = sorted(str(model["id"]) for model in json.loads(reply.text)["data"] or [])
    except (ValueError, RecursionError, TypeError, KeyError):
        detail = Message("The reply is not a list of models. Is the address that of the API?")
        return ConnectionReport(False, detail, latency_ms)
    if settings.model in models:
        detail = Message("Connected. The server offers %(model)s.", model=settings.model)
    else:
        detail = Message(
            "Connected, but the server does not list %(model)s. It lists: %(models)s",
            model=settings.model,
            models=storable(", ".join(models)[:300]) or "—",
        )
    return ConnectionReport(True, detail, latency_ms, settings.model in models)
