"""Inside the sandbox: offers the gateway's socket as a loopback URL, where clients look for it.

Like guest.py it keeps to the standard library of Python 3.8. It is a convenience, not a guard:
the sandbox has no network whatever a plugin does to it.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import socket
import threading
from typing import Any

PLACEHOLDER_KEY = "the-gateway-holds-the-key"


def connect(gateway: dict[str, Any], config: dict[str, Any]) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    threading.Thread(target=accept, args=(listener, gateway["socket"]), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    config["base_url"] = os.environ["OPENAI_BASE_URL"] = url
    os.environ.update(dict.fromkeys(gateway["key_variables"], PLACEHOLDER_KEY))
    if importlib.util.find_spec("openai"):
        openai = importlib.import_module("openai")
        for name in ("OpenAI", "AsyncOpenAI"):
            if hasattr(openai, name):
                redirect(getattr(openai, name), url)


def redirect(client_class: Any, url: str) -> None:
    """Send a client to the gateway even where the plugin spells out its provider's address."""
    construct = client_class.__init__

    def construct_for_gateway(self: Any, **options: Any) -> None:
        construct(self, **{**options, "base_url": url, "api_key": PLACEHOLDER_KEY})

    client_class.__init__ = construct_for_gateway


def accept(listener: socket.socket, gateway_socket: str) -> None:
    while True:
        client, _ = listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        gateway = socket.socket(socket.AF_UNIX)
        gateway.connect(gateway_socket)
        for ends in ((client, gateway), (gateway, client)):
            threading.Thread(target=copy, args=ends, daemon=True).start()


def copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)
