"""Lets a task learn that its worker has been told to stop.

Celery waits for running tasks but does not tell them, and ours may run for hours. So a long task
checks `is_stopping()`, saves what it has, and raises `Interrupted`. Another worker, or the next
start, goes on from there.
"""

import mmap

from celery.signals import worker_shutting_down

# Made when the worker imports its tasks, before it forks, so its processes share this byte.
_flag = mmap.mmap(-1, 1)


class Interrupted(Exception):
    """The work is left unfinished, through no fault of its own."""


def is_stopping() -> bool:
    return bool(_flag[0])


@worker_shutting_down.connect
def _raise_flag(**_: object) -> None:
    _flag[0] = 1
