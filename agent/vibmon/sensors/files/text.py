"""Recordings saved as text."""

import re
from collections.abc import Iterator

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.delimited import refuse_grouping
from vibmon.sensors.files.rows import QuotedRows, find_layout, read_rows
from vibmon.sensors.files.source import Source, warn
from vibmon.sensors.files.stamps import Stamps, find_stamps
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.axes import find_axes
from vibmon.sensors.lines.names import acceleration_unit, stated_unit, time_unit_s
from vibmon.sensors.lines.scanner import COMMA
from vibmon.units import Unit

MAX_UNREADABLE_SHARE = 0.05  # more than noise on a wire explains: the file is being misunderstood
FEW_ROWS = 3  # so many may be unreadable in a file of any length

_SETTING = r"""(?:[\s_]*[(\[]?(?P<before>k?hz|[mu]?s)[)\]]?)?["\s:=,;]+(?P<value>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"""
_AFTER = r"""["\s,;]*(?P<after>k?hz|[mu]?s\b)?"""
_RATE = r"sampl[a-z]*[ _]?(?:rate|freq[a-z]*)|sampled at|data[ _]?rate|\brate(?=_hz)|\bodr|\bfs"
STATED_RATE = re.compile(f"(?:{_RATE}){_SETTING}{_AFTER}")
STATED_INTERVAL = re.compile(rf"(?:sampl[a-z]*[ _]?(?:interval|period)|\bdelta[ _]?[xt]|\bdt){_SETTING}{_AFTER}")
STATED_UNIT = re.compile(r"""\bunits?[" \t]*[:=,;\t][" \t]*([^\s,;"]+)""")


def text_source(file: StoredFile, wanted: str | None) -> Source:
    layout, preamble = find_layout(file)
    axes = find_axes(layout.columns, wanted)
    refuse_grouping(axes.columns, layout.mark)
    picked, count = axes.indexes, axes.count

    def rows(stamps: Stamps) -> QuotedRows:
        return read_rows(file, layout, [*picked, *stamps.indexes], len(picked), stamps.digits)

    stamps = find_stamps(file.name, axes, layout.columns, lambda each: next(rows(each))[0].values[:, len(picked) :])
    first, _ = next(rows(stamps))
    per_byte = len(first.values) * len(picked) / count / max(first.used, 1)
    return Source(
        kind=layout.kind
        + ", with decimal commas" * (layout.mark == COMMA)
        + ", several samples a line" * (len(picked) > count),
        axes=axes.labels,
        blocks=lambda: (stamps.block(values, count) for values in _checked(file, rows(stamps))),
        unit=stated_unit(axes.columns) or _preamble_unit(preamble),
        rate_hz=_preamble_rate_hz(preamble, layout.mark),
        clock=stamps.clock,
        samples_hint=None if file.gzipped else round(file.path.stat().st_size * per_byte),
    )


def _checked(file: StoredFile, blocks: QuotedRows) -> Iterator[np.ndarray]:
    """Refuse a file in which many rows cannot be read, and mention a few. A logger's own `nan` is read as meant."""
    total = unreadable = passed_over = 0
    example = note = ""
    for (values, starts, wordy, _), quote in blocks:
        bad = starts[np.isinf(values[:, 0])]
        total, unreadable, passed_over = total + len(values), unreadable + len(bad), passed_over + len(wordy)
        example, note = example or "".join(map(quote, bad[:1])), note or "".join(map(quote, wordy[:1]))
        if unreadable + passed_over > max(FEW_ROWS, MAX_UNREADABLE_SHARE * total) and unreadable > FEW_ROWS:
            raise VibmonError(
                f"{unreadable:,} of {total:,} rows lack a plain number for each axis, the first at {example}. "
                "Correct them, or give other columns with --columns."
            )
        if len(values):
            yield values
    if unreadable:
        warn(file.name, f"unreadable rows count as lost samples: {unreadable:,}, the first at {example}.")
    if passed_over:
        warn(file.name, f"lines of other text were passed over: {passed_over:,}, the first at {note}.")


def _preamble_unit(preamble: str) -> Unit | None:
    units = {acceleration_unit(found) for found in STATED_UNIT.findall(preamble.lower())} - {None}
    return units.pop() if len(units) == 1 else None


def _preamble_rate_hz(preamble: str, mark: int) -> float | None:
    """The rate that the title block states, if it states just one."""
    rates_hz = set()
    for line in preamble.lower().splitlines():
        for found in (*STATED_RATE.finditer(line), *STATED_INTERVAL.finditer(line)):
            value, unit = found["value"], found["before"] or found["after"] or ""
            if mark != COMMA:
                if re.fullmatch(r"\d+,\d{3}", value):  # thousands, or the next cell
                    return None
                value = value.partition(",")[0]
            if number := float(value.replace(",", ".")):
                interval_s = time_unit_s(unit) or (1.0 if found.re is STATED_INTERVAL and number < 1 else None)
                if interval_s:
                    rates_hz.add(1 / (number * interval_s))
                elif found.re is STATED_RATE:
                    rates_hz.add(number * (1000 if unit == "khz" else 1))
    return rates_hz.pop() if len(rates_hz) == 1 else None
