"""The private Redis, on a unix socket only."""

import signal
import socket
from dataclasses import dataclass
from pathlib import Path

from translateeval.local import processes, programs
from translateeval.local.home import Home


@dataclass(frozen=True)
class Redis:
    home: Home
    name = "redis"
    stop_signal = signal.SIGTERM

    def answers(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(5)
                connection.connect(str(self.home.redis_socket))
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith(b"+PONG")
        except OSError:
            return False

    def launch(self, *, lock: int, log: Path) -> processes.Process:
        command = [str(programs.locate(programs.REDIS, self.home)), "--port", "0"]
        command += ["--unixsocket", str(self.home.redis_socket), "--unixsocketperm", "600"]
        # Nothing is saved: Postgres records what is left to do, and lost messages are sent again.
        command += ["--save", "", "--appendonly", "no"]
        return processes.spawn(
            command, log=log, cwd=self.home.run_dir, pass_fds=(lock,), env={"LC_ALL": "C"}
        )
