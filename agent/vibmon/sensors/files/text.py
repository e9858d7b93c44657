"""Recordings saved as text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.delimited import refuse_grouping
from vibmon.sensors.files.rows import Layout, Stretch, find_layout, read_rows
from vibmon.sensors.files.source import Block, Source, warn
from vibmon.sensors.files.stamps import Stamps, find_stamps
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.axes import find_axes
from vibmon.sensors.lines.names import acceleration_unit, stated_unit, time_unit_s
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
    layout = find_layout(file)
    axes = find_axes(layout.columns, wanted)
    for axis in axes.columns:
        refuse_grouping(axis, layout.decimal_comma)
    picked, count, preamble, reader = axes.indexes, axes.count, layout.preamble, layout.reader

    def stretches(stamps: Stamps | None) -> Iterator[Stretch]:
        columns = [*picked, *(stamps.indexes if stamps else ())]
        return read_rows(file, preamble, reader(columns, len(picked)), stamps.digits if stamps else 0)

    def blocks() -> Iterator[Block]:
        for values in _checked(file, stretches(stamps)):
            yield Block.of(values[:, : len(picked)], count, stamps.read(values[:, len(picked) :]) if stamps else None)

    # A stamp is on the line of the first axis, or on a line of its own that comes as often.
    lead, widths = axes.columns[0], Counter(each.form for each in layout.columns)
    others = [
        replace(each, title="", words="", unit="") if each.title == lead.title else each  # Accel: 5170, 1, 2, 3
        for each in layout.columns
        if each not in axes.columns
        and (each.form == lead.form or (widths[each.form] == 1 and abs(len(each.cells) - len(lead.cells)) < 2))
    ]
    stamps = find_stamps(others, lambda stamps: next(stretches(stamps)).rows.values[:, len(picked) :])
    if not stamps and (unread := [each for each in others if each.named_time and any(each.cells)]):
        warn(
            file.name, f"{unread[0].label!r} is not used as a clock: it holds {', '.join(unread[0].cells[:3])!r:.100}."
        )
    first = next(stretches(None))
    per_byte = first.rows.values.size / count / max(len(first.data), 1)
    return Source(
        kind=layout.kind
        + ", with decimal commas" * layout.decimal_comma
        + f", {len(picked) // count} samples a line" * (len(picked) > count),
        axes=axes.labels,
        blocks=blocks,
        unit=stated_unit(axes.columns) or _preamble_unit(layout),
        rate_hz=_preamble_rate_hz(layout),
        clock=stamps.clock if stamps else None,
        samples_hint=None if file.gzipped else round(file.path.stat().st_size * per_byte),
    )


def _checked(file: StoredFile, stretches: Iterator[Stretch]) -> Iterator[np.ndarray]:
    """Refuse a file in which many rows cannot be read, and mention a few. A logger's own `nan` is read as meant."""
    total = unreadable = passed_over = 0
    example = note = ""
    for stretch in stretches:
        values, starts, is_bad, wordy = stretch.rows
        bad = starts[is_bad]
        total, unreadable, passed_over = total + len(values), unreadable + len(bad), passed_over + len(wordy)
        if len(bad) and not example:
            example = stretch.quote(bad[0])
        if len(wordy) and not note:
            note = stretch.quote(wordy[0])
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


def _preamble_unit(layout: Layout) -> Unit | None:
    units = {acceleration_unit(found) for found in STATED_UNIT.findall(layout.preamble.lower())} - {None}
    return units.pop() if len(units) == 1 else None


def _preamble_rate_hz(layout: Layout) -> float | None:
    """The rate that the title block states, if it states just one."""
    rates_hz = set()
    for line in layout.preamble.lower().splitlines():
        for found in (*STATED_RATE.finditer(line), *STATED_INTERVAL.finditer(line)):
            value, unit = found["value"], found["before"] or found["after"] or ""
            if not layout.decimal_comma:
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
