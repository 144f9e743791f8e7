"""Under which dependency class a run may be listed on a leaderboard."""

from collections.abc import Mapping
from typing import Any

from translateeval.core.messages import InputError, Message
from translateeval.core.methods.dependencies import Audit, audit_dependencies

# A leak is flagged from this many references on, each of eight Chinese characters' length or more.
# Shorter ones turn up in honest dictionaries and honest translations.
MIN_MATCHES = 3
MIN_REFERENCE_BYTES = 24


def listed_class(plugin: Any, card: Mapping[str, Any] | None) -> Audit:
    """The audit of the `dependencies` of a plugin, or else of a valid method card.

    Only a list of dependencies gives rulings. Without one, a vendor's API is A2, and any other
    method has the class that its card claims, if any. Raises InputError if it cannot be listed.
    """
    card = card or {}
    claimed = card.get("dependency_class")
    listed = plugin.get("dependencies") if isinstance(plugin, dict) else card.get("dependencies")
    if plugin is not None and listed is None:
        raise InputError(
            Message(
                "The plugin's method.json lists no “dependencies”, so its run cannot be "
                "published. List them, or write [] for none, and run it again."
            )
        )
    if listed is not None:
        audit = audit_dependencies(listed, claimed)
    elif card.get("class") == "api":
        if claimed in ("S", "O", "A1"):
            raise InputError(Message("A method of the class “api” has dependency class A2."))
        audit = Audit(claimed or "A2")
    else:
        audit = Audit(claimed)
    if audit.errors:
        raise InputError(audit.errors[0])
    if audit.dependency_class == "X":
        raise InputError(Message("A method of class X is never listed on a leaderboard."))
    return audit
