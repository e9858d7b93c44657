"""Disk space that is held back in a file, so that events and open alarms can still be stored on a full disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RESERVE = "reserve"
RESERVE_BYTES = 2_000_000  # over a hundred events, each with its sensor's state
STEP_BYTES = 16_384
FULL_BYTES = 256_000  # a disk with less than this free counts as full


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < FULL_BYTES


def fill(folder: Path) -> None:
    """Hold back all that is missing of the reserve, or as much of it as there is room for."""
    with suppress(OSError), (folder / RESERVE).open("ab") as file:
        for start in range(file.tell(), RESERVE_BYTES, STEP_BYTES):
            os.posix_fallocate(file.fileno(), start, STEP_BYTES)


@contextmanager
def lent(folder: Path) -> Iterator[None]:
    """On a full disk the block may use the reserve. The rest is taken back before another program can take it."""
    if not (is_full(folder) and os.access(folder / RESERVE, os.W_OK)):
        yield
        return
    os.truncate(folder / RESERVE, 0)
    try:
        yield
    finally:
        fill(folder)
