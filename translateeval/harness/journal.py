"""The finished batches of an unfinished run, so that the same command can resume it."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from translateeval.harness.errors import MethodError
from translateeval.harness.outcomes import Outcome

# Within an output folder. It also marks that folder as no part of a method around it.
PROGRESS_FOLDER = ".run-progress"


class Journal:
    """One line of JSON for each batch, holding the entries that succeeded."""

    def __init__(self, output: Path, key: str) -> None:
        self._path = output / PROGRESS_FOLDER / f"{key}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise MethodError(f"The same run is already going on in {output}.") from None

    def read(self) -> dict[str, Outcome]:
        """The kept outcomes by id. A last line that a crash cut short is dropped."""
        kept, whole = {}, 0
        self._file.seek(0)
        for line in self._file:
            try:
                batch = msgspec.json.decode(line, type=list[Outcome])
            except msgspec.DecodeError:
                break
            if line.endswith(b"\n"):
                kept.update({outcome.id: outcome for outcome in batch})
                whole += len(line)
        self._file.truncate(whole)
        return kept

    def keep(self, outcomes: Iterable[Outcome]) -> None:
        self._file.write(msgspec.json.encode([each for each in outcomes if not each.error]) + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def clear(self) -> None:
        self._file.truncate(0)

    def close(self) -> None:
        if os.fstat(self._file.fileno()).st_size == 0:
            self._path.unlink(missing_ok=True)
        self._file.close()
