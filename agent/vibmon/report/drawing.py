"""Plots as images.

They go straight to matplotlib's renderer: its Axes and Text take ten times as long, and a report has hundreds of plots.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextToPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from vibmon.reading import State
from vibmon.report.plot import Mark, Numbers, Plot, Scale, Series
from vibmon.report.words import offset

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {
    State.LEARNING: "#4f86b8",
    State.STOPPED: "#a4adb6",
    State.OK: "#23895a",
    State.UNFAMILIAR: "#8460c4",
    State.WARNING: "#d98c00",
    State.ALARM: "#cc2f35",
    State.SENSOR_FAULT: "#3d4650",
    **{"blue": "#1f63b5", "teal": "#0b9a96", "violet": "#a348b5", "muted": "#66727f", "pale": "#c3cad2"},
    **{"ink": "#1d2733", "grid": "#e4e8ec"},
}

# Lengths are in points. The width is half a desktop page, and still legible across a phone.
WIDTH, HEIGHT, PAGE_DPI = 400, 165, 144
LEFT, BOTTOM, RIGHT, LINE, FONT_SIZE, STRIP = 50, 30, 10, 14, 9.5, 9
TICK_ROOM = 55
DAY_S = 86_400  # matplotlib counts time in days
# For ticks that count years, months, days, hours, minutes and seconds; and for the first tick of the next larger unit.
TICKS = ["%Y", "%b", "%-d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
FIRST_TICKS = ["%Y", "%b %Y", "%-d %b", "%-d %b", "%H:%M", "%H:%M:%S"]
_OUTLINES, _FONT = TextToPath(), FontProperties(family="DejaVu Sans", size=TextToPath.FONT_SCALE)


class Sheet(Artist):
    """Plots in rows of `columns`, under one legend."""

    def __init__(self, plots: Sequence[Plot], columns: int = 1, width: float = WIDTH, height: float = HEIGHT) -> None:
        super().__init__()
        self._plots, self._columns, self._cell = plots, columns, (width / columns, height)
        self._legend = list(_legend(plots[0], width))
        self.size = width, height * len(plots) / columns + LINE * (self._legend[-1][1] + 1 if self._legend else 0) + 6

    def draw(self, renderer: RendererBase) -> None:
        pen, (width, height) = _Pen(renderer), self._cell
        for x, row, label, colour in self._legend:
            y = self.size[1] - LINE * (row + 0.6)
            pen.box(x, y - 3, x + 9, y + 3, colour)
            pen.text(label, x + 13, y, "ink", align=0)
        rows = len(self._plots) // self._columns
        for place, plot in enumerate(self._plots):
            row, column = divmod(place, self._columns)
            _Panel(pen, plot, Bbox.from_bounds(column * width, (rows - 1 - row) * height, width, height)).draw()

    def as_figure(self) -> "Figure":
        from matplotlib.figure import Figure  # slow to import, and a report does without it

        figure = Figure(figsize=(self.size[0] / 72, self.size[1] / 72), dpi=PAGE_DPI)
        figure.add_artist(self)
        return figure

    def data_url(self) -> str:
        width, height = (round(points * PAGE_DPI / 72) for points in self.size)
        renderer, image = RendererAgg(width, height, PAGE_DPI), io.BytesIO()  # type: ignore[no-untyped-call]
        pixels = np.asarray(renderer.buffer_rgba())  # type: ignore[no-untyped-call]
        pixels.fill(255)
        self.draw(renderer)
        picture = Image.fromarray(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)  # a third the size
        picture.save(image, "png", compress_level=3)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


class _Pen:
    """Shapes and text in points, from the bottom left."""

    def __init__(self, renderer: RendererBase) -> None:
        self.renderer, self.pixels = renderer, cast(float, renderer.points_to_pixels(1.0))
        self._to_pixels = Affine2D().scale(self.pixels)

    def _style(self, colour: str, alpha: float, width: float, clip: Bbox | None) -> Any:
        style = self.renderer.new_gc()
        style.set_foreground(to_rgba(COLOURS.get(colour, colour), alpha), isRGBA=True)
        style.set_linewidth(width)
        style.set_clip_rectangle(clip and clip.transformed(self._to_pixels))
        return style

    def line(self, points: Any, colour: str, width: float, alpha: float = 1, clip: Bbox | None = None) -> None:
        self.renderer.draw_path(self._style(colour, alpha, width, clip), Path(points), self._to_pixels)

    def dots(self, points: Numbers, colour: str, radius: float, alpha: float, clip: Bbox) -> None:
        style, size = self._style(colour, alpha, 0, clip), Affine2D().scale(radius * self.pixels)
        self.renderer.draw_markers(style, Path.unit_circle(), size, Path(points), self._to_pixels, style.get_rgb())

    def fill(self, points: Any, colour: str, alpha: float = 1, width: float = 0, clip: Bbox | None = None) -> None:
        style = self._style(colour, alpha, width, clip)
        self.renderer.draw_path(style, Path(points), self._to_pixels, style.get_rgb())

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: str, alpha: float = 1) -> None:
        self.fill([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], colour, alpha)

    def text(self, text: str, x: float, y: float, colour: str = "muted", align: float = 0.5, turn: int = 0) -> None:
        """`y` is its middle, and `align` the share of its width that lies before `x`."""
        outline, width = _outline(text)
        cos, sin = (0, self.pixels) if turn else (self.pixels, 0)
        along, across = -align * width, -0.36 * FONT_SIZE
        x, y = x * self.pixels + cos * along - sin * across, y * self.pixels + sin * along + cos * across
        style = self._style(colour, 1, 0, None)
        style.set_snap(False)
        self.renderer.draw_path(style, outline, Affine2D.from_values(cos, sin, -sin, cos, x, y), style.get_rgb())


class _Panel:
    def __init__(self, pen: _Pen, plot: Plot, cell: Bbox) -> None:
        self._pen, self._plot, self._cell = pen, plot, cell
        above = STRIP + 3 if plot.states else LINE if any(mark.label for mark in plot.marks) else 0
        self._ticks = _ticks(plot.y, cell.height * 1.7)
        left = max(LEFT, 24 + max((_outline(label)[1] for _, label in self._ticks), default=0))
        self._area = Bbox.from_extents(cell.x0 + left, cell.y0 + BOTTOM, cell.x1 - RIGHT, cell.y1 - above)
        self._left, self._bottom, self._right, self._top = self._area.extents

    def _x(self, values: Any) -> Any:
        return self._left + _share(self._plot.x, values) * (self._right - self._left)

    def _y(self, values: Any) -> Any:
        return self._bottom + 2 + _share(self._plot.y, values) * (self._top - self._bottom - 4)

    def draw(self) -> None:
        self._scales()
        if self._plot.heat is not None:
            self._heat(self._plot.heat)
        for level in self._plot.levels:
            self._level(level)
        self._marks()
        for state in self._plot.states:
            start, end = np.clip(self._x([state.at, state.to]), self._left, self._right)
            self._pen.box(start, self._top + 3, max(end, start + 1), self._top + 3 + STRIP, state.colour)
        for series in self._plot.series:
            self._series(series)

    def _scales(self) -> None:
        pen, plot, grid = self._pen, self._plot, []
        for value, label in _ticks(plot.x, self._right - self._left):
            x = self._x(value)
            grid += [(x, self._bottom), (x, self._top), (np.nan, np.nan)]
            pen.text(label, min(x, self._cell.x1 - _outline(label)[1] / 2), self._bottom - 9)
        for value, label in self._ticks:
            y = self._y(value)
            grid += [(self._left, y), (self._right, y), (np.nan, np.nan)]
            pen.text(label, self._left - 4, y, align=1)
        pen.line(np.reshape(grid, (-1, 2)), "grid", 0.5)
        pen.line([(self._left, self._top), (self._left, self._bottom), (self._right, self._bottom)], "muted", 0.5)
        pen.text(plot.x.label, (self._left + self._right) / 2, self._bottom - 22)
        pen.text(plot.y.label, self._cell.x0 + 8, (self._bottom + self._top) / 2, turn=90)

    def _heat(self, heat: Numbers) -> None:
        x, y, width, height = (round(points * self._pen.pixels) for points in self._area.bounds)
        cells = Image.fromarray(mpl.colormaps["magma"](heat, bytes=True))
        pixels = np.array(cells.resize((width, height), Image.Resampling.NEAREST))
        self._pen.renderer.draw_image(self._pen.renderer.new_gc(), x, y, pixels)

    def _level(self, level: Mark) -> None:
        low, high = np.clip(self._y([level.at, level.to or level.at]), self._bottom, self._top)
        if level.to is None and low < self._top:
            self._pen.line([(self._left, low), (self._right, low)], level.colour, 0.8)
            self._pen.text(level.label, self._left + 4, low + 7, level.colour, align=0)
        elif high > low:
            self._pen.box(self._left, low, self._right, high, level.colour, 0.13)
            if high - low > FONT_SIZE:
                self._pen.text(level.label, self._left + 4, high - 7, level.colour, align=0)

    def _marks(self) -> None:
        taken = list[tuple[float, float]]()
        for mark in self._plot.marks:
            start, end = self._x([mark.at, mark.to or mark.at])
            if end < self._left or start > self._right:
                continue
            alpha = 0.45 if mark.to is None else 0.25
            self._pen.box(max(start, self._left) - 0.5, self._bottom, end + 0.5, self._top, mark.colour, alpha)
            half = _outline(mark.label)[1] / 2 + 2
            middle = min((start + end) / 2, self._cell.x1 - half)
            if mark.label and all(abs(middle - other) > half + room for other, room in taken):
                self._pen.text(mark.label, middle, self._top + 7, mark.colour)
                taken.append((middle, half))

    def _series(self, series: Series) -> None:
        pen, points = self._pen, np.c_[self._x(series.x), self._y(series.y)]
        if series.style in ("dots", "halo"):
            radius, alpha = (1.3, 0.6) if series.style == "dots" else (3.5, 1)
            pen.dots(points, series.colour, radius, alpha, self._area)
            return
        broad = 2.5 if series.style == "broad" else 0
        first, last = np.searchsorted(points[:, 0], [self._left, self._right])
        points, columns = points[max(first - 1, 0) : last + 1], round(pen.pixels * self._area.width)
        if len(points) > 2 * columns:  # as the outline of what the line would cover, which is far quicker
            starts = np.linspace(0, len(points), columns, endpoint=False).astype(int)
            upper, lower = (
                np.c_[points[starts, 0], pick.reduceat(points[:, 1], starts)] for pick in (np.fmax, np.fmin)
            )
            pen.fill(np.r_[upper, lower[::-1]], series.colour, 1, broad or 0.5, self._area)
            return
        pen.line(points, series.colour, broad or (1.1 if len(points) < columns else 0.6), clip=self._area)
        missing = np.r_[True, np.isnan(points[:, 1]), True]
        if (alone := missing[:-2] & ~missing[1:-1] & missing[2:]).any():  # a line would not show these
            pen.dots(points[alone], series.colour, 1.1, 1, self._area)


def _share(scale: Scale, values: Any) -> Any:
    """How far along the scale each value lies."""
    if scale.kind == "log":
        return np.log(np.maximum(values, scale.low) / scale.low) / np.log(scale.high / scale.low)
    return (np.asarray(values, float) - scale.low) / (scale.high - scale.low)


@cache
def _ticks(scale: Scale, length: float) -> Sequence[tuple[float, str]]:
    most, ticks = max(int(length / TICK_ROOM), 3), scale.ticks
    if scale.kind == "time":
        locator: Any = dates.AutoDateLocator(UTC, minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
        days = locator.tick_values(*(dates.num2date(end / DAY_S, UTC) for end in (scale.low, scale.high)))  # type: ignore[no-untyped-call]
        calendar = dates.ConciseDateFormatter(locator, UTC, formats=TICKS, zero_formats=FIRST_TICKS, usetex=False)  # type: ignore[no-untyped-call]
        ticks = tuple(zip(np.multiply(days, DAY_S), calendar.format_ticks(days), strict=True))  # type: ignore[no-untyped-call]
    elif scale.kind == "log":
        firsts = (1, 2, 5) if 3 * np.log10(scale.high / scale.low) <= 1.5 * most else (1,)
        ticks = tuple((value, f"{value:,g}") for power in range(-2, 7) for value in np.multiply(firsts, 10.0**power))
    elif not ticks:
        steps = [1, 3, 6] if scale.kind == "offset" else [1, 2, 5]
        values = MaxNLocator(most, steps=steps).tick_values(scale.low, scale.high)
        ticks = tuple((value, offset(value) if scale.kind == "offset" else f"{value + 0:,g}") for value in values)
    return [(value, label) for value, label in ticks if scale.low <= value <= scale.high]


def _legend(plot: Plot, width: float) -> Iterator[tuple[float, int, str, str]]:
    """Where each entry starts, its row, its label and its colour."""
    entries = {each.label: each.colour for each in plot.states} | {each.label: each.colour for each in plot.series}
    entries.pop("", None)
    x, row = float(LEFT), 0
    for label, colour in entries.items() if len(entries) > 1 else ():
        room = _outline(label)[1] + 22
        if x + room > width:
            x, row = LEFT, row + 1
        yield x, row, label, colour
        x += room


@cache
def _outline(text: str) -> tuple[Path, float]:
    """The text's shape and width. It is never read as mathematics, since names come from users."""
    vertices, codes = _OUTLINES.get_text_path(_FONT, text)
    vertices = np.reshape(vertices, (-1, 2)) * FONT_SIZE / TextToPath.FONT_SCALE
    return Path(vertices, codes if len(codes) else None), float(vertices[:, 0].max(initial=0))
