"""Everything that decides a run."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from translateeval.harness.entries import Testset
from translateeval.harness.errors import MethodError
from translateeval.harness.gateway import GatewayRules
from translateeval.harness.limits import Limits
from translateeval.harness.llm import LlmMethod
from translateeval.harness.plugins import Plugin
from translateeval.harness.protocol import RunConfig
from translateeval.harness.sandbox import unavailable_reason


@dataclass(frozen=True)
class Sandbox:
    """`private` paths must stay out of the method's sight."""

    limits: Limits
    private: tuple[Path, ...]
    gateway: GatewayRules | None


@dataclass(frozen=True)
class Plan:
    """`card` is the method card that the user attached. `timeout` is in seconds."""

    method: Plugin | LlmMethod
    config: RunConfig
    testset: Testset
    output: Path
    python: str
    batches_at_once: int
    timeout: float
    accept_errors: bool
    sandbox: Sandbox | None
    card: dict[str, Any] | None
    api_key: str | None = field(repr=False)

    @property
    def system_prompt(self) -> str:
        """The built-in method's prompt; for a plugin, the coaching that it is handed."""
        if isinstance(self.method, LlmMethod):
            source = self.config.source_lang or "{source_lang}"
            return self.method.system_prompt(source, self.config.target_lang)
        coaching = self.config.coaching_file
        return Path(coaching).read_text("utf-8", "replace") if coaching else ""

    def settings(self) -> dict[str, Any]:
        """What a translation depends on, but for the method's own files."""
        # A run that met a rate limit or a timeout may be resumed at a gentler pace.
        config = asdict(self.config) | {"batch_size": None, "concurrency": None}
        return {
            "config": config,
            "prompt": self.system_prompt,
            "method": asdict(self.method) if isinstance(self.method, LlmMethod) else self.python,
            "testset": [self.testset.sha256, self.testset.content_sha256],
            "sandboxed": self.sandbox is not None,
            "models": self.sandbox.gateway.models if self.sandbox and self.sandbox.gateway else [],
        }


def require_sandbox(method: Plugin | LlmMethod) -> Plugin:
    """The plugin, if it can be sandboxed on this machine. Else raises MethodError."""
    if isinstance(method, LlmMethod):
        raise MethodError(
            "Only plugins run in the sandbox. `method new --gateway` writes one that calls an LLM."
        )
    if obstacle := method.sandbox_obstacle:
        raise MethodError(f"The method cannot run in the sandbox: {obstacle}")
    if reason := unavailable_reason():
        raise MethodError(f"There is no sandbox on this machine: {reason}")
    return method
