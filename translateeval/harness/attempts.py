"""One attempt at a run: start the method, and translate whatever is not yet kept."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from translateeval.harness.batches import Batches, Translator
from translateeval.harness.errors import MethodError
from translateeval.harness.gateway import Gateway
from translateeval.harness.gateway_log import Chain, GatewayLog
from translateeval.harness.journal import PROGRESS_FOLDER, Journal
from translateeval.harness.json_server import serving
from translateeval.harness.llm import LlmMethod, LlmTranslator
from translateeval.harness.outcomes import Outcome
from translateeval.harness.plans import Plan
from translateeval.harness.plugins import Plugin, own_card
from translateeval.harness.process import PluginProcess, open_launch
from translateeval.harness.resuming import resume_key
from translateeval.harness.sandbox import sandbox_launch

if TYPE_CHECKING:
    from translateeval.core.chat import ChatServer


@dataclass
class Attempt:
    """`stopped` says why it ended early. `kept` counts the entries of earlier attempts."""

    plan: Plan
    journal: Journal
    log: Path
    gateway_log: Path
    outcomes: dict[str, Outcome]
    kept: int
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0.0
    stopped: str | None = None
    own_card: dict[str, Any] | None = None
    chain: Chain | None = None
    _gate: Gateway | LlmTranslator | None = None

    @classmethod
    def begin(cls, plan: Plan, *, fresh: bool) -> "Attempt":
        """Take the run's lock, which `close` gives back."""
        key = resume_key(plan)
        journal = Journal(plan.output, key)
        gateway_log = plan.output / PROGRESS_FOLDER / f"{key}.gateway"
        if fresh:
            journal.clear()
            gateway_log.unlink(missing_ok=True)
        kept = journal.read()
        return cls(plan, journal, gateway_log.with_suffix(".log"), gateway_log, kept, len(kept))

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if outcome.error]

    async def translate(self, on_progress: Callable[[int, int], None]) -> None:
        plan, began = self.plan, time.monotonic()
        pending = [entry for entry in plan.testset.entries if str(entry.id) not in self.outcomes]

        def keep(outcomes: list[Outcome]) -> None:
            refused = isinstance(self._gate, Gateway) and self._gate.halt
            if refused and not any(outcome.error for outcome in outcomes):
                return  # The plugin may have hidden the gateway's refusal behind a stopgap.
            self.journal.keep(outcomes)
            self.outcomes.update({outcome.id: outcome for outcome in outcomes})
            on_progress(len(self.outcomes), len(plan.testset.entries))

        try:
            async with AsyncExitStack() as stack:
                batches = Batches(
                    await self._start(stack),
                    plan.config,
                    keep,
                    halted=lambda: self._gate.halt if self._gate else None,
                    give_up_early=not plan.accept_errors,
                )
                await batches.send(pending, plan.batches_at_once)
        except MethodError as error:
            self.stopped = str(error)
        self.seconds = time.monotonic() - began

    def keep_logs(self, run_id: str) -> None:
        for log, suffix in ((self.log, ".log"), (self.gateway_log, "_gateway.jsonl")):
            if log.exists() and log.stat().st_size:
                shutil.copyfile(log, self.plan.output / f"{run_id}{suffix}")

    def forget(self) -> None:
        """The run is done with: the same command will start a new one."""
        self.journal.clear()
        self.log.unlink(missing_ok=True)
        self.gateway_log.unlink(missing_ok=True)

    def close(self) -> None:
        self.journal.close()

    async def _start(self, stack: AsyncExitStack) -> Translator:
        plan = self.plan
        if isinstance(plan.method, LlmMethod):
            server = await self._chat_server(stack)
            self._gate = LlmTranslator(server, plan.method, plan.config, plan.timeout)
            return self._gate
        return await self._start_plugin(plan.method, stack)

    async def _start_plugin(self, plugin: Plugin, stack: AsyncExitStack) -> PluginProcess:
        plan = self.plan
        if plan.sandbox is None:
            launch = open_launch(plan.python, plugin.manifest, plan.config, plan.api_key)
        else:
            # Not $TMPDIR, which may be too long for a socket's address.
            workspace = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
            socket = workspace / "gateway.sock" if plan.sandbox.gateway else None
            if plan.sandbox.gateway:
                log = GatewayLog(self.gateway_log)
                server = await self._chat_server(stack)
                self._gate = Gateway(server, plan.sandbox.gateway, log, plan.timeout)
                self.chain = log.chain
                stack.enter_context(serving(str(socket), self._gate.handle))
            launch = sandbox_launch(
                plugin,
                plan.config,
                python=plan.python,
                limits=plan.sandbox.limits,
                private=plan.sandbox.private,
                workspace=workspace,
                gateway_socket=socket,
            )
        process = PluginProcess(launch, stack.enter_context(self.log.open("ab")), plan.timeout)
        stack.push_async_callback(process.close)
        self.own_card = own_card(plugin, await process.start())
        return process

    async def _chat_server(self, stack: AsyncExitStack) -> "ChatServer":
        from translateeval.core.chat import ChatServer

        assert self.plan.config.base_url
        server = ChatServer(self.plan.config.base_url, self.plan.api_key or "")
        return await stack.enter_async_context(server)
