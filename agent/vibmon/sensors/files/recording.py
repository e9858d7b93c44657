"""A recording as commands see it: a rate, and a stream of samples in g."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from vibmon.units import Unit


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file that the file may not say itself."""

    rate_hz: float | None = None
    unit: Unit | None = None
    counts_per_g: float | None = None
    columns: str | None = None  # names, or numbers from 1, between commas
    default_rate_hz: float | None = None  # serves only if neither file nor user gives a rate
    zero: str | None = None  # the value at 0 g, or one for each axis between commas


@dataclass(frozen=True)
class Chunk:
    samples: np.ndarray  # float32 (samples, axes) in g; a row of NaN holds the place of a garbled or lost sample
    offset_s: float  # of the first sample, from the start of the recording
    after_gap: bool = False  # whether the stream broke before this chunk


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str
    rate_hz: float
    axes: int
    chunks: Callable[[], Iterator[Chunk]]  # each call starts again from the first sample
    start_s: float | None = None  # since the epoch, where the file has a calendar clock
    samples_hint: int | None = None  # roughly how many there are, for progress bars
    understood: Mapping[str, str] = field(default_factory=dict)  # how the file was read, in words
