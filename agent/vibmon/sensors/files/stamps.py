"""Finding a file's time stamps among its columns."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.source import Block, Clock, warn
from vibmon.sensors.lines.axes import Axes
from vibmon.sensors.lines.names import Column

MAX_STAMP = 2.0**64
MAX_BACKWARD_SHARE = 0.2  # a column that falls more often is an interval or a measurement, not a clock
ZONE = re.compile(r":\d+(?:[.,]\d+)? ?(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)")


@dataclass(frozen=True)
class Stamps:
    indexes: Sequence[int] = ()  # of the columns
    clock: Clock | None = None
    weights: Sequence[float] = (1.0,)  # of each in the stamp
    digits: int = 0  # 3 where 10.21 means 10.021

    def read(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(abs(values) < MAX_STAMP, values, np.nan).dot(self.weights))

    def block(self, rows: np.ndarray, axes: int) -> Block:
        """From rows that each hold one sample or several, and then the stamp's columns."""
        samples, stamps = np.hsplit(rows, [rows.shape[1] - len(self.indexes)])
        times = self.read(stamps).repeat(samples.shape[1] // axes) if self.clock else None
        return Block(samples.reshape(-1, axes), times)


def find_stamps(name: str, axes: Axes, columns: Sequence[Column], first: Callable[[Stamps], np.ndarray]) -> Stamps:
    """The finest clock on the first axis's line or on one of its own, judged by the `first` values of its columns."""
    lead, forms, ranked = axes.columns[0], [each.form for each in columns], []
    apart = [each for each in columns if forms.count(each.form) == 1 and abs(len(each.cells) - len(lead.cells)) < 2]
    others = [each for each in columns if each not in axes.columns and (each.form == lead.form or each in apart)]
    for at, column in enumerate(others):
        unnamed = column.rises and column.title in ("", lead.title)  # as in `Accel: 5170, 1, 2, 3`
        if not (column.holds_times or (column.numeric and (column.named_time or unnamed))):
            continue
        stamps = Stamps([column.number - 1], Clock(column.label, column.time_unit_s))
        stamps = _times(column, first) if column.holds_times else _in_parts(others[: at + 1], first) or stamps
        values = stamps.read(first(stamps))
        steps = np.diff(values[np.isfinite(values)])
        rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
        if column.title and falls > 10 * max(rises, 1):
            raise VibmonError(f"time runs backwards in {column.label!r}. Sort the rows oldest first.")
        stated = bool(stamps.clock and stamps.clock.unit_s)
        counter = unnamed and not stated and np.median(steps if len(steps) else 1) == 1
        if rises and falls <= MAX_BACKWARD_SHARE * rises and not counter:
            ranked.append(((round(np.log2(rises)), stated, column.holds_times), stamps))
    if not ranked and (unread := [each for each in others if each.named_time and any(each.cells)]):
        warn(name, f"{unread[0].label!r} is not used as a clock: it holds {', '.join(unread[0].cells[:3])!r:.100}.")
    return max(ranked, key=lambda each: each[0])[1] if ranked else Stamps()


def _times(column: Column, first: Callable[[Stamps], np.ndarray]) -> Stamps:
    """A date that could be day-first or month-first is left unread, since the rate needs only the time of day."""
    epoch_s, last = None, column.cells[-1]
    if re.match(r"\[?\d{4}\D", last) and len(column.numbers):
        epoch_s = -float(time.localtime(np.median(column.numbers)).tm_gmtoff)  # a time without a zone is local
        if zone := ZONE.search(last):
            epoch_s = (1.0 if zone[1] == "-" else -1.0) * (3600 * int(zone[2] or 0) + 60 * int(zone[3] or 0))
    # Some programs drop a fraction's trailing zeros, others its leading ones. The wrong reading runs backwards.
    longest = max(map(len, re.findall(r":\d+[.,](\d+)", " ".join(column.cells))), default=0)
    both = [Stamps([column.number - 1], Clock(column.label, 1.0, epoch_s), digits=n) for n in (0, longest)]
    return min(both, key=lambda stamps: np.count_nonzero(np.diff(stamps.read(first(stamps))) < 0))


def _in_parts(columns: Sequence[Column], first: Callable[[Stamps], np.ndarray]) -> Stamps | None:
    """A clock whose last column is a fraction of the second, or the second, in the columns just before it."""
    parts = [each for each in columns[-4:] if each.number > columns[-1].number - 4 and len(each.numbers)]
    if len(parts) < 2 or not all(each.whole and each.numbers.min() >= 0 for each in parts):
        return None
    clock, indexes = Clock(", ".join(each.label for each in parts), 1.0), [each.number - 1 for each in parts]
    values = first(Stamps(indexes, clock))
    values = values[np.isfinite(values).all(axis=1)]
    top, wraps, ticks = values.max(axis=0), np.diff(values[:, -1]) < 0, np.diff(values[:, -2]) != 0
    has_hours = len(parts) == 4 and (top[:3] < (24, 60, 60)).all()
    is_second = has_hours or wraps.any() or top[-2] > 1e9 or parts[-2].time_unit_s == 1
    if not is_second or (wraps != ticks).sum() > wraps.sum() / 10 or top[-1] >= 1e9:
        return None
    unit_s = parts[-1].time_unit_s or next(1 / limit for limit in (1e3, 1e6, 1e9) if top[-1] < limit)
    weights = (3600, 60, 1, unit_s) if has_hours else (1, unit_s)
    return Stamps(indexes[-len(weights) :], clock, weights) if top[-1] * unit_s < 1 else None
