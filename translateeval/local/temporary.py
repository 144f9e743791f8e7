"""The server that commands share when `serve` does not run. See `server.connect`."""

import sys
import time
from contextlib import ExitStack

from translateeval.local import locks, server
from translateeval.local.errors import StartError
from translateeval.local.home import Home
from translateeval.local.serving import serving
from translateeval.local.supervisor import until_signalled


def serve_while_used(home: Home) -> None:
    """The last command stops us as it leaves. If it is killed instead, we notice here."""
    with (
        until_signalled(),
        ExitStack() as until_stopped,
        serving(home, server.TEMPORARY, host="127.0.0.1", port=0, no_auth=False),
    ):
        while True:
            time.sleep(1)
            with ExitStack() as attempt:
                gate = attempt.enter_context(locks.if_free(server.gate_lock(home)))
                if gate and not locks.is_held(server.clients_lock(home)):
                    until_stopped.push(attempt.pop_all())
                    return


if __name__ == "__main__":
    try:
        serve_while_used(Home.current())
    except StartError as error:
        sys.exit(error.message)
