"""What every file format yields: numbers as stored, and what the file says about them."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from vibmon.units import Unit

DAY_S = 86_400
SAMPLE_ROWS = 600  # room for the longest title blocks, and for hundreds of rows after them
BLOCK_SAMPLES = 65_536  # enough to hide the cost of a call, and still under 1 MB


def warn(name: str, doubt: str) -> None:
    """Tell the user of a doubt that does not stop the file being read."""
    logging.getLogger(__package__).warning("%s: %s", name, doubt)


@dataclass(frozen=True)
class Block:
    values: np.ndarray  # (samples, axes) in the file's unit; NaN where a value cannot be read
    stamps: np.ndarray | None = None  # (samples,) in the clock's unit; NaN likewise


@dataclass(frozen=True)
class Clock:
    """The column that a file's time stamps come from."""

    name: str
    unit_s: float | None  # None where the file does not state it
    epoch_s: float | None = None  # the time at which a stamp would be zero, where the stamps have a date


@dataclass(frozen=True, kw_only=True)
class Source:
    kind: str
    axes: tuple[str, ...]  # their names in the file
    blocks: Callable[[], Iterator[Block]]  # none is empty
    unit: Unit | None = None
    default_unit: Unit | None = None
    counts: bool = False  # whether the values are certain to be a converter's counts
    rate_hz: float | None = None
    clock: Clock | None = None
    samples_hint: int | None = None
