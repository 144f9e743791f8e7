"""Which earlier attempt, if any, a run may go on from."""

import json
import os
from pathlib import Path

from translateeval.core.methods.digests import digest_json, digest_text
from translateeval.harness.folder import list_files
from translateeval.harness.journal import PROGRESS_FOLDER
from translateeval.harness.plans import Plan
from translateeval.harness.plugins import Plugin


def resume_key(plan: Plan) -> str:
    """Equal for two attempts only if their translations may be mixed."""
    files = {}
    if isinstance(plan.method, Plugin):
        own = _written_files(plan.method, plan.output)
        files = {name: sha for name, sha in plan.method.folder.files.items() if name not in own}
    parts = [plan.settings(), files, _checkpoint_state(plan.config.method_model)]
    return digest_json(parts)[:32]


def note_written_files(plugin: Plugin, output: Path) -> list[str]:
    """Remember the files that the method has added to its folder, such as a cache, and list them.

    They change its fingerprint, but must not keep it from resuming.
    """
    added = set(list_files(plugin.folder.path)[0]) - plugin.folder.files.keys()
    if added := {name for name in added if not name.endswith(".py")}:
        known = _written_files(plugin, output) | added
        _record(plugin, output).write_text(json.dumps(sorted(known)))
    return sorted(added)


def _written_files(plugin: Plugin, output: Path) -> set[str]:
    record = _record(plugin, output)
    return set(json.loads(record.read_text() or "[]")) if record.exists() else set()


def _record(plugin: Plugin, output: Path) -> Path:
    return output / PROGRESS_FOLDER / f"{digest_text(str(plugin.folder.path))[:32]}.written"


def _checkpoint_state(model: str) -> list[tuple[str, int, int]]:
    """Where `-m` is a path, its files' sizes and times: training may overwrite a checkpoint."""
    if not model or not os.path.exists(model):  # noqa: PTH110 (any text may be given here)
        return []
    files = sorted(Path(model).iterdir()) if Path(model).is_dir() else [Path(model)]
    return [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
