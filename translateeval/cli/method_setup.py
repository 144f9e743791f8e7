"""What `run` and `method` do before a method starts: check it, and make its config."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from translateeval.cli.output import CommandError, note, warn
from translateeval.harness.protocol import RunConfig

if TYPE_CHECKING:
    from translateeval.harness.llm import LlmMethod
    from translateeval.harness.pairs import Language
    from translateeval.harness.plugins import Plugin

_MOST_FINDINGS = 5


def checked_plugin(folder: Path, card: Path | None = None) -> "Plugin":
    """The plugin, once its warnings are printed. Raises CommandError if it has errors."""
    from translateeval.harness.plugins import check_plugin

    plugin = check_plugin(folder, card)
    if plugin.errors:
        lines = "".join(f"\n  {error}" for error in plugin.errors)
        raise CommandError(f"{folder} does not pass the check:{lines}", errors=plugin.errors)
    for warning in plugin.warnings:
        warn(warning)
    for finding in plugin.findings[:_MOST_FINDINGS]:
        warn(f"The manifest does not explain {finding}")
    if len(plugin.findings) > _MOST_FINDINGS:
        note(f"`translateeval method check` lists all {len(plugin.findings):,} findings.")
    return plugin


def run_config(
    chosen: "Plugin | LlmMethod", flags: Mapping[str, Any], source: "Language", target: "Language"
) -> RunConfig:
    """The config that follows from `method_options`."""
    folder = getattr(chosen, "folder", None)
    return RunConfig(
        method_model=flags["model"],
        model=chosen.method_id,
        model_id=chosen.method_id,
        source_lang=source.name,
        target_lang=target.name,
        source_code=source.code,
        target_code=target.code,
        temperature=flags["temperature"],
        max_tokens=flags["max_tokens"] or RunConfig.max_tokens,
        batch_size=flags["batch_size"],
        base_url=flags["base_url"],
        provider=RunConfig.provider if folder else "openai-compatible",
        method_path=folder and str(folder.path),
        coaching_file=flags["coaching_file"] and str(flags["coaching_file"].resolve()),
    )
