"""The gateway's log. Each line holds the hash of the one before, so no edit goes unseen."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from translateeval.core.messages import InputError, Message
from translateeval.core.methods.digests import digest_json
from translateeval.harness.json_server import json_object

_FIRST_LINK = "0" * 64


@dataclass
class Chain:
    """Where a log stands. A run card records it, which also shows a log that was cut short."""

    requests: int = 0
    tokens: int = 0
    log_sha256: str = _FIRST_LINK

    def extend(self, record: dict[str, Any]) -> None:
        self.requests += 1
        self.tokens += record["tokens"]
        self.log_sha256 = record["hash"]


class GatewayLog:
    """Appends to a log, going on from any earlier attempt at the same run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()
        # A crash may have left half a line, which is no record.
        os.truncate(path, sum(len(line) for line in _lines(path) if line.endswith(b"\n")))
        self.chain = verify_log(path)

    def append(self, *, request: Any, status: int, reply: Any, tokens: int) -> None:
        record = {
            "time": datetime.now(UTC).isoformat(),
            "request": request,
            "status": status,
            "reply": reply,
            "tokens": tokens,
            "previous": self.chain.log_sha256,
        }
        record["hash"] = digest_json(record)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record, ensure_ascii=False) + "\n")
        self.chain.extend(record)


def verify_log(path: Path) -> Chain:
    """Follow the chain to its end. Raises InputError at the first line that breaks it."""
    chain = Chain()
    for number, line in enumerate(_lines(path), 1):
        record = json_object(line) or {}
        claimed = record.pop("hash", None)
        linked = record.get("previous") == chain.log_sha256 and claimed == digest_json(record)
        if not linked or type(record.get("tokens")) is not int:
            raise InputError(
                Message(
                    "%(file)s, line %(line)s: the chain of hashes is broken here.",
                    file=str(path),
                    line=number,
                )
            )
        chain.extend(record | {"hash": claimed})
    return chain


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from file
