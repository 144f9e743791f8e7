"""What a sandboxed method may use."""

from contextlib import suppress
from dataclasses import dataclass

import psutil

MEGABYTE = 2**20
MAX_PROCESSES = 256


@dataclass(frozen=True)
class Limits:
    """`output_mb` bounds the replies and log together, and each scratch folder by itself."""

    seconds: float = 7200
    memory_mb: int = 8192
    output_mb: int = 1024

    def exceeded(self, *, pid: int, seconds: float, output_bytes: int) -> str | None:
        """Which limit the process `pid` and its descendants have passed, if any."""
        if seconds > self.seconds:
            return f"its time limit of {self.seconds:g} s (--time-limit)"
        if output_bytes > self.output_mb * MEGABYTE:
            return f"its output limit of {self.output_mb:,} MB (--output-limit)"
        try:
            family = psutil.Process(pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return None
        if len(family) > MAX_PROCESSES:
            return f"its limit of {MAX_PROCESSES} processes"
        # Resident size is quick to read, but counts a shared page once for each process.
        if all(_memory(family, measure) > self.memory_mb * MEGABYTE for measure in ("rss", "pss")):
            return f"its memory limit of {self.memory_mb:,} MB (--memory-limit)"
        return None


def _memory(family: list[psutil.Process], measure: str) -> int:
    total = 0
    for process in family:
        with suppress(psutil.Error):
            info = process.memory_info() if measure == "rss" else process.memory_full_info()
            total += getattr(info, measure)
    return total
