"""Giving freed memory back to the system. glibc would keep the arrays of a diagnosis or a plot for good."""

import ctypes

M_ARENA_MAX = -8  # from malloc.h

_libc = ctypes.CDLL(None)


def share_one() -> None:
    """Call it before any thread starts: only the first heap can be trimmed in full."""
    _libc.mallopt(M_ARENA_MAX, 1)


def trim() -> None:
    _libc.malloc_trim(0)
