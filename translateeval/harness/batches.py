"""Sending entries to a method, batch by batch."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from translateeval.core.languages import language_name
from translateeval.harness.entries import Entry
from translateeval.harness.errors import BatchError, MethodError, ProcessLostError
from translateeval.harness.outcomes import Outcome, failure, read_outcomes
from translateeval.harness.protocol import RunConfig

HOPELESS_BATCHES = 5


class Translator(Protocol):
    async def translate(
        self, entries: list[dict[str, Any]], settings: Mapping[str, Any]
    ) -> tuple[Any, float]:
        """The unchecked results, and the seconds taken. Raises BatchError or MethodError."""


@dataclass
class Batches:
    """`keep` takes each batch's outcomes. `halted` gives a reason to send no more, if any."""

    translator: Translator
    config: RunConfig
    keep: Callable[[list[Outcome]], None]
    halted: Callable[[], str | None]
    give_up_early: bool
    _failed_in_a_row: int = 0
    _suspects: list[list[Entry]] = field(default_factory=list)

    async def send(self, entries: Sequence[Entry], at_once: int) -> None:
        """Raises MethodError if it stops early; the batches in flight are finished first."""
        waiting = _split(entries, self.config.batch_size)
        while True:
            lanes = (self._work(waiting) for _ in range(at_once))
            for error in await asyncio.gather(*lanes, return_exceptions=True):
                if error:
                    raise error
            if not self._suspects:
                return
            # Each was lost along with others. Alone, only the one at fault fails again.
            suspects, self._suspects = self._suspects, []
            await self._work(iter(suspects))

    async def _work(self, waiting: Iterator[list[Entry]]) -> None:
        while not self._suspects and (batch := next(waiting, None)):
            if self.give_up_early and self._failed_in_a_row >= HOPELESS_BATCHES:
                raise MethodError(f"{HOPELESS_BATCHES} batches in a row failed.")
            try:
                outcomes = await self._translate(batch)
            except ProcessLostError:
                self._suspects.append(batch)
                return
            self.keep(outcomes)
            failed = all(outcome.error for outcome in outcomes)
            self._failed_in_a_row = self._failed_in_a_row + 1 if failed else 0
            if reason := self.halted():
                raise MethodError(reason)

    async def _translate(self, batch: list[Entry]) -> list[Outcome]:
        ids = [str(entry.id) for entry in batch]
        shown = [entry.as_shown(self.config.source_field) for entry in batch]
        code = batch[0].language
        name = self.config.source_lang or language_name(code)
        try:
            results, seconds = await self.translator.translate(
                shown, {"source_code": code, "source_lang": name}
            )
        except ProcessLostError:
            raise
        except BatchError as error:
            return [failure(each, error) for each in ids]
        return read_outcomes(ids, results, seconds)


def _split(entries: Sequence[Entry], size: int) -> Iterator[list[Entry]]:
    """Batches in the corpus's order. Each has one language, as the config names only one."""
    by_language = defaultdict(list)
    for entry in entries:
        by_language[entry.language].append(entry)
    for group in by_language.values():
        for start in range(0, len(group), size):
            yield group[start : start + size]
