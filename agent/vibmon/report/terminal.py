"""The live view: a panel for each sensor. Everything from outside goes in as plain text, never as markup."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from vibmon.overview import Point
from vibmon.reading import AXIS_NAMES, FLAGGED, Reading, iso_time
from vibmon.report.status import handover_lines, progress_lines, trouble_lines
from vibmon.snapshot import Spectrum
from vibmon.wording import printable

COLOURS = {
    "ok": "green",
    "learning": "cyan",
    "stopped": "blue",
    "unfamiliar": "magenta",
    "warning": "yellow",
    "alarm": "red",
}
NO_VERDICT_COLOUR = "dark_orange"  # a sensor fault, or no news
BARS = "▁▂▃▄▅▆▇█"
SPAN_DB = 60.0  # the most that the bars cover, down from the highest band
CHANGE_DB = 10.0  # a single window scatters by a few dB around its baseline
HEALTH_CELLS = 20
LABEL_CELLS = 13
FRAME_CELLS = 4  # a panel's borders and padding
INDEXES = ("cluster_id", "om", "ri", "si", "fi", "di", "ni", "ns")

Frame = tuple[list[Point], str | None]  # the points, and what is wrong with the source
Row = tuple[str, Text]  # a label and its text


def show(frames: Iterator[Frame], sensor: str | None) -> None:
    """Draw each frame until Ctrl-C, or only the first where no one is watching."""
    console = Console()

    def draw() -> RenderableType:
        points, notice = next(frames)
        chosen = [point for point in points if sensor in (None, point.sensor)]
        if not chosen:
            notice = notice or (f"No sensor is called {sensor!r}." if sensor else "No node has published yet.")
        return view(chosen, notice, console)

    if not console.is_terminal:
        console.print(draw())
        return
    with suppress(KeyboardInterrupt), Live(draw(), console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(draw(), refresh=True)


def view(points: Sequence[Point], notice: str | None, console: Console) -> RenderableType:
    """The worst first: panels for as many as fit, and a line for each of the rest. Only a change of state reorders."""
    points = sorted(points, key=lambda point: (point.urgency, point.title))
    parts: list[RenderableType] = [_plain(notice, "bold red")] if notice else []
    spare = console.height - len(points) - len(parts) if console.is_terminal else math.inf
    for point in points:
        if spare > 0:
            panel = _panel(point, console.width)
            spare -= len(console.render_lines(panel)) - 1
            if spare >= 0 or len(points) == 1:
                parts.append(panel)
                continue
        parts.append(Text.assemble(_plain(point.title, "bold"), "  ", _verdict(point), no_wrap=True))
    return Group(*parts)


def _panel(point: Point, width: int) -> Panel:
    known, rows = point.known, list[Row]()
    if point.reading:
        rows += _numbers(point.reading, point.zone)
        if known.spectrum:
            rows += _spectrum(known.spectrum, width - FRAME_CELLS - LABEL_CELLS)
    rows += [_row(*line) for line in handover_lines(point)]
    if point.reading:
        rows += [_row(*line) for line in progress_lines(point)]
        rows += [
            _row(*line, NO_VERDICT_COLOUR) for line in trouble_lines(known.disk, known.broker, known.notifications)
        ]
    if (event := known.event) and not any(event.reason in text.plain for _, text in rows):
        rows.append(_row("last event", f"{event.time}  {event.reason}"))
    grid = Table.grid(Column(width=LABEL_CELLS, style="dim"), Column(ratio=1, overflow="fold"), expand=True)
    for row in rows:
        grid.add_row(*row)
    return Panel(
        Group(_verdict(point), grid),
        title=_plain(point.title, "bold"),
        title_align="left",
        subtitle=None if point.seen_s is None else iso_time(point.seen_s),
        subtitle_align="right",
        border_style=_colour(point.state),
    )


def _verdict(point: Point) -> Text:
    line = Text.assemble((f" {point.state.upper()} ", f"bold reverse {_colour(point.state)}"))
    if point.condition in FLAGGED and point.condition != point.state:
        line.append(f"  condition {point.condition}", _colour(point.condition))
    if (reading := point.reading) and reading.health is not None and 0 <= reading.health <= 1:
        full = round(reading.health * HEALTH_CELLS)
        line.append("  health ").append("█" * full + "░" * (HEALTH_CELLS - full), _colour(point.state))
        line.append(f" {reading.health:4.0%}  severity {_number(reading.severity)}")
        line.append("  provisional" if reading.provisional else "", "dim")
    return line


def _numbers(reading: Reading, zone: str | None) -> list[Row]:
    rows = []
    if reading.rms_g is not None:
        levels = [
            f"{_number(reading.velocity_mm_s)} mm/s" + (f" (zone {zone})" if zone else ""),
            f"RMS {_number(reading.rms_g)} g  peak {_number(reading.peak_g)} g  kurtosis {_number(reading.kurtosis)}",
            f"{_number(reading.speed_rpm)} rpm" if reading.speed_rpm else "",
        ]
        rows.append(_row("levels", "  ".join(filter(None, levels))))
    if reading.cluster_id is not None:
        indexes = (f"{name.removesuffix('_id').upper()} {_number(getattr(reading, name))}" for name in INDEXES)
        rows.append(_row("indexes", "  ".join(indexes)))
    return rows


def _spectrum(spectrum: Spectrum, width: int) -> list[Row]:
    """A row of bars for each axis, all on one scale. Where bands share a cell, the highest shows."""
    top_db = max((max(axis) for axis in spectrum.db), default=0.0)
    span_db = min(max([top_db - min(axis) for axis in spectrum.db] + [CHANGE_DB]), SPAN_DB)
    rows = []
    for name, axis, baseline in zip(AXIS_NAMES, spectrum.db, spectrum.baseline_db or spectrum.db, strict=False):
        line = Text()
        for level_db, usual_db in zip(_cells(axis, width), _cells(baseline, width), strict=True):
            bar = BARS[round(max(0.0, 1 - (top_db - level_db) / span_db) * (len(BARS) - 1))]
            change_db = level_db - usual_db
            line.append(bar, "red" if change_db > CHANGE_DB else "blue" if change_db < -CHANGE_DB else "")
        rows.append((f"{name} axis", line))
    edges = spectrum.edges_hz
    ticks = "".join(f"{edges[quarter * (len(edges) - 1) // 4]:<{max(width // 4, 1)}.0f}" for quarter in range(4))
    end = f"{edges[-1]:.0f} Hz"
    rows.append(_row("", ticks.ljust(width)[: width - len(end)] + end))
    legend = f"{top_db - span_db:.0f} to {top_db:.0f} dB re 1 g²/Hz"
    if spectrum.baseline_db:
        legend += f"; {CHANGE_DB:.0f} dB off baseline: red up, blue down"
    return [*rows, _row("", legend, "dim")]


def _cells(levels_db: Sequence[float], width: int) -> list[float]:
    starts = [cell * len(levels_db) // width for cell in range(width + 1)] if width > 0 else []
    return [max(levels_db[start : max(end, start + 1)]) for start, end in pairwise(starts)]


def _row(label: str, text: str, style: str = "") -> Row:
    return label, _plain(text, style)


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return "-" if value is None else str(value)


def _colour(state: str) -> str:
    return COLOURS.get(state, NO_VERDICT_COLOUR)
