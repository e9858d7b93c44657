"""What a plot shows, apart from how it is drawn: `drawing` makes an image of it, and the web page a live chart."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
AXIS_COLOURS = ("blue", "teal", "violet")  # a colour is a state, or one of these, "muted" and "pale"
HEADROOM = 1.15


@dataclass(frozen=True)
class Scale:
    """What is shown at first sight: the data may go further."""

    label: str
    low: float
    high: float
    kind: Literal["linear", "log", "time", "offset", "frequency"] = "linear"  # a time counts from 1970
    ticks: tuple[tuple[float, str], ...] = ()  # in place of round numbers


@dataclass(frozen=True)
class Series:
    """NaN breaks a line. One without a label is left out of the legend."""

    label: str
    x: Numbers
    y: Numbers
    colour: str = "blue"
    style: Literal["line", "broad", "dots", "halo"] = "line"


@dataclass(frozen=True)
class Mark:
    """A line across the plot at `at`, or with `to` a shaded band."""

    label: str
    at: float
    colour: str
    to: float | None = None


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x: Scale
    y: Scale
    series: tuple[Series, ...] = ()  # from back to front
    marks: tuple[Mark, ...] = ()  # along x
    levels: tuple[Mark, ...] = ()  # along y
    states: tuple[Mark, ...] = ()  # a strip along x
    heat: Numbers | None = None  # (rows from the bottom, columns) from 0 to 1, which fills the plot
    shaft_hz: float | None = None  # so that a cursor on a spectrum can tell the order


def from_zero(label: str, *values: Numbers, least: float = 0) -> Scale:
    top = max(least, *(float(np.nanmax(each, initial=0)) for each in values))
    return Scale(label, 0, HEADROOM * top or 1)


def around(label: str, *values: Numbers) -> Scale:
    low, high = min(float(np.nanmin(each)) for each in values), max(float(np.nanmax(each)) for each in values)
    margin = 0.06 * (high - low) or 1
    return Scale(label, low - margin, high + margin)
