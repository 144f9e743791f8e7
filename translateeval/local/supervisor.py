"""Keeping the web server, the workers and the private servers running until we are told to stop."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from translateeval.local import processes, records, services
from translateeval.local.errors import StartError
from translateeval.local.home import Home
from translateeval.local.parts import Part
from translateeval.local.processes import Process

# A worker saves the replies to the judge calls that it has sent before it ends.
STOP_SECONDS = 120
# A part that dies again and again is started at most this often.
RESTART_SECONDS = 3

_hurry = threading.Event()


@contextmanager
def until_signalled() -> Iterator[None]:
    """End the block quietly on Ctrl-C, SIGTERM or a closed terminal.

    A second Ctrl-C never breaks off the cleaning up. It only ends the wait for work in hand.
    """

    def first(*_: object) -> None:
        _handle_later_signals()
        raise KeyboardInterrupt

    _handle_signals(first)
    with suppress(KeyboardInterrupt):
        yield


def _handle_later_signals() -> None:
    _handle_signals(lambda *_: None)
    signal.signal(signal.SIGINT, lambda *_: _hurry.set())


def _handle_signals(handler: Callable[..., None]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup.
        signal.signal(signal.SIGHUP, handler)


class Supervisor:
    """Starts `parts` and restarts any that dies. Use it inside `records.claim(home, name)`.

    With `logs` each part writes to its own file in the data folder, and otherwise to our output.
    """

    def __init__(
        self, home: Home, name: str, parts: Sequence[Part], *, env: dict[str, str], logs: bool
    ) -> None:
        self.home = home
        self.name = name
        self.parts = parts
        self.env = env
        self.logs = logs
        self.url: str | None = None
        self.running: dict[str, Process] = {}
        self.deaths: set[str] = set()
        self._started_at: dict[str, float] = {}
        self._stopping = threading.Event()
        self._recording = threading.Lock()
        # Signals interrupt only the main thread, so this one never loses track of a child.
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Supervisor":
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        _handle_later_signals()
        self._stopping.set()
        self._watcher.join()
        self.publish(None)
        everything = list(self.running.values())
        notice = threading.Timer(
            4, _say, ["Waiting for the work in hand to be saved. Ctrl-C again stops at once."]
        )
        notice.start()
        processes.stop(everything, patience=STOP_SECONDS, hurry=_hurry.is_set)
        notice.cancel()

    def publish(self, url: str | None) -> None:
        """Tell other processes where the web server answers."""
        self.url = url
        self._record()

    def log(self, name: str) -> Path:
        return self.home.log_dir / f"{name}.log"

    def _record(self) -> None:
        with self._recording:
            record = records.Record(Process.of(os.getpid()), dict(self.running), self.url)
            records.write(self.home, self.name, record)

    def _watch(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            pause = 0.25
            try:
                if not services.all_alive(self.home):
                    _say("Postgres or Redis has stopped. Starting it again.")
                    services.ensure(self.home)
                for part in self.parts:
                    self._keep_running(part)
            except (StartError, OSError) as error:  # Such as a full disk, which may pass.
                _say(str(error))
                pause = RESTART_SECONDS

    def _keep_running(self, part: Part) -> None:
        log = self.log(part.name) if self.logs else None
        if previous := self.running.get(part.name):
            if previous.is_alive():
                return
            previous.kill_group()
            self.deaths.add(part.name)
            if time.monotonic() < self._started_at[part.name] + RESTART_SECONDS:
                return
            _say(f"'{part.name}' has stopped. Starting it again." + (f" See {log}" if log else ""))
        self._started_at[part.name] = time.monotonic()
        self.running[part.name] = processes.spawn(
            part.command,
            log=log,
            own_session=False,  # Linux may weigh `nice` only among the processes of one session.
            env=self.env,
            cwd=self.home.run_dir,
            pass_fds=part.inherited,
        )
        self._record()


def _say(text: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        click.echo(text, err=True)
