"""File locks. The system frees them when their holders die, so none is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from translateeval.local.home import open_private


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for the lock, and hold it alone."""
    with open_private(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Hold the lock along with others, to be counted among the users of something."""
    with open_private(path, "a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        try:
            yield
        finally:
            # Closing is not enough while a forked child still has the file open.
            fcntl.flock(file, fcntl.LOCK_UN)


@contextmanager
def if_free(path: Path) -> Iterator[IO[str] | None]:
    """Give the locked file, or None when somebody holds it.

    A child process that inherits the file keeps the lock for as long as it lives.
    """
    with open_private(path, "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            free = False
        else:
            free = True
        yield file if free else None


def is_held(path: Path) -> bool:
    with if_free(path) as file:
        return file is None
