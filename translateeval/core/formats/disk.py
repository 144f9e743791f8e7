"""Keeps an import from filling a disk, which the database may share."""

import errno
import os
import shutil
from pathlib import Path

from translateeval.core.formats.limits import MIB

RESERVE_BYTES = 256 * MIB


def require_room(folder: Path, needed_bytes: int) -> None:
    """Raises the OSError of a full disk if the bytes would eat into a small reserve."""
    disk = shutil.disk_usage(folder)
    if disk.free - needed_bytes < min(RESERVE_BYTES, disk.total // 20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
