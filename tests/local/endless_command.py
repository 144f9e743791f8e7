"""A command that prints its server's address and never ends."""

import threading

from translateeval.local.server import connect

with connect() as server:
    print(server.url, flush=True)
    threading.Event().wait()
