"""A plugin as the translation service that champollion's `api` method calls."""

import asyncio
import hmac
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from translateeval.core.formats.codes import base_language, language_code
from translateeval.harness.batches import Translator
from translateeval.harness.errors import BatchError, MethodError
from translateeval.harness.json_server import Request, Response, json_response, refusal, serving
from translateeval.harness.outcomes import Outcome, failure, read_outcomes
from translateeval.harness.process import Launch, PluginProcess
from translateeval.harness.protocol import RunConfig

MAX_KEYS = 1000


async def serve_plugin(
    launch: Launch,
    config: RunConfig,
    address: tuple[str, int],
    *,
    token: str,
    timeout: float,
    ready: Callable[[int], None],
) -> None:
    """Serve until SIGINT or SIGTERM. `ready` gets the port once the plugin is loaded."""
    process = PluginProcess(launch, sys.stderr.buffer, timeout)
    stop = asyncio.Event()
    try:
        await process.start()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        with serving(address, MethodService(process, config, token).handle) as bound:
            ready(bound[1])
            await stop.wait()
    finally:
        await process.close()


@dataclass(frozen=True)
class MethodService:
    translator: Translator
    config: RunConfig
    token: str
    # Plugins are written to get one batch at a time.
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def handle(self, request: Request) -> Response:
        if (request.method, request.path) == ("GET", "/health"):
            health = {"status": "ok", "pair": self._pair, "output_gates": "none"}
            return json_response(200, health | {"output_local_only": None})
        if (request.method, request.path) != ("POST", "/translate"):
            return refusal(404, "This service offers POST /translate and GET /health.")
        if not hmac.compare_digest(request.authorization.encode(), f"Bearer {self.token}".encode()):
            return refusal(401, "Send the service's token as `Authorization: Bearer TOKEN`.")
        body = request.body or {}
        keys = body.get("keys")
        if not isinstance(keys, dict) or not all(isinstance(text, str) for text in keys.values()):
            return refusal(400, 'Send a JSON object such as {"keys": {"greeting": "Hello"}}.')
        if len(keys) > MAX_KEYS:
            return refusal(413, f"A request may have at most {MAX_KEYS:,} keys.")
        if not self._serves(body):
            return refusal(400, f"This service translates only {self._pair}.")
        try:
            async with self._turn:
                outcomes = await self._translate(list(keys.values()))
        except MethodError as error:
            return refusal(500, str(error))
        return self._reply(dict(zip(keys, outcomes, strict=True)))

    async def _translate(self, texts: list[str]) -> list[Outcome]:
        entries = [{"id": str(place), "source": text} for place, text in enumerate(texts)]
        outcomes = []
        for start in range(0, len(entries), self.config.batch_size):
            batch = entries[start : start + self.config.batch_size]
            ids = [entry["id"] for entry in batch]
            try:
                outcomes += read_outcomes(ids, *await self.translator.translate(batch, {}))
            except BatchError as error:
                outcomes += [failure(each, error) for each in ids]
        return outcomes

    def _reply(self, outcomes: dict[str, Outcome]) -> Response:
        errors = {key: {"message": each.error} for key, each in outcomes.items() if each.error}
        if errors and len(errors) == len(outcomes):
            return refusal(500, str(next(iter(outcomes.values())).error))
        reply = {
            "translations": {
                key: each.predicted for key, each in outcomes.items() if not each.error
            },
            "meta": {
                "method": self.config.model_id,
                "model": self.config.method_model or None,
                "cost_usd": None,
                "output_local_only": None,
            },
        }
        return (
            json_response(207, reply | {"errors": errors}) if errors else json_response(200, reply)
        )

    def _serves(self, body: dict[str, Any]) -> bool:
        """Locales are compared as languages, so that `zh-CN` is served by `cmn`."""
        sides = {"source_locale": self.config.source_code, "target_locale": self.config.target_code}
        return all(
            base_language(asked) == base_language(served)
            for side, served in sides.items()
            if (asked := language_code(str(body.get(side) or "")))
        )

    @property
    def _pair(self) -> str:
        return f"{self.config.source_code}→{self.config.target_code}"
