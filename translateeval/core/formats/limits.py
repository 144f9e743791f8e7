"""How much an import may hold. The server takes each figure from a setting."""

from dataclasses import dataclass

from translateeval.core.messages import Message

MIB = 1024**2
GIB = 1024**3


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 4 * GIB
    unpacked_bytes: int = 8 * GIB
    unpack_ratio: int = 200
    archive_entries: int = 10_000
    # A workbook's texts are held in memory while it is read; no other form's are.
    workbook_bytes: int = 256 * MIB
    line_bytes: int = MIB
    json_depth: int = 64
    rows: int = 5_000_000

    def exceeded(self, limit: str, excess: Message) -> Message:
        """The refusal for going past the field called `limit`, which names its setting."""
        return Message(
            "%(excess)s The limit is %(figure)s (%(setting)s).",
            excess=excess,
            figure=f"{getattr(self, limit):,}",
            setting=setting_name(limit),
        )


def setting_name(limit: str) -> str:
    return f"TRANSLATION_EVAL_MAX_{limit.upper()}"
