"""Showing that a sandboxed run was made with this data folder.

Anyone can write "sandbox" into a run card. Without a seal, an administrator who published a card
that was sent to them would vouch for it unawares.
"""

import hmac
from collections.abc import Mapping
from typing import Any

from translateeval.core.methods.digests import digest_json
from translateeval.local.home import Home

_SEALED_FIELDS = ("run_id", "dataset", "method_plugin", "reference_overlap", "sandbox", "results")


def seal_of(card: Mapping[str, Any]) -> str:
    content = digest_json([card.get(name) for name in _SEALED_FIELDS])
    key = Home.current().secret_key().encode()
    return hmac.new(key, f"sandboxed run {content}".encode(), "sha256").hexdigest()
