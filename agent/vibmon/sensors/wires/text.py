"""`text`: whatever a program prints, among stamps, other sensors and chatter. The layout is learned from the lines."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines.axes import find_axes
from vibmon.sensors.lines.names import stated_unit
from vibmon.sensors.lines.printed import Gatherer, understand
from vibmon.sensors.lines.scanner import COUNT, END, MISSES, POINT, SHAPE, SPOILT, START, padded, plain, scan_lines
from vibmon.sensors.scale import Scale
from vibmon.sensors.wires.parser import NO_SAMPLES, Parser, Samples

LAYOUT_LINES = 32  # lines of one shape that make a layout: more than boot text has, and enough to tell a stamp
LONG_LINE = 16  # values; fewer such lines serve, since they come seldom
SECOND_LOOK = 4  # times as many for a shape that was refused: more evidence, and less work while it lasts
HELD_LINES, HELD_BYTES = 1024, 1 << 18  # they must come within so many
MAX_LINE_BYTES = 1 << 14
MAX_MISSES = 64  # after this many other lines in a row, the layout is learned again
QUOTED_BYTES = 80
PRINTABLE = string.printable.encode()


class TextParser(Parser):
    bytes_per_sample = 26

    def __init__(
        self, per_g: float | None, columns: Sequence[str] = (), axes: int | None = None, zero: tuple[float, ...] = ()
    ) -> None:
        """Without `per_g`, the values are in the unit printed beside them, or else in g."""
        super().__init__(per_g, zero)
        self._given, self._wanted, self._expected = self._scale, ",".join(columns), axes
        self._gatherer: Gatherer | None = None
        self._axes, self._mark = 0, POINT
        self._refused: dict[int, None] = {}
        self._learning = self._at_start = True

    def reset(self) -> None:
        super().reset()
        self._learning = self._at_start = True
        self._refused.clear()

    def feed(self, data: bytes) -> Samples:
        data = plain(self._pending + data)
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        data, unfinished = data[:end], data[end : end + MAX_LINE_BYTES]
        parts: list[Samples] = []
        while data:
            data = self._learn(data) if self._learning else data
            if self._learning or not self._gatherer:
                break
            values, _, chatter, used = self._gatherer(data, scan_lines(padded(data), self._mark, 0))
            state = self._gatherer.state
            data, self._learning = data[used:], state[MISSES] >= MAX_MISSES
            values = values.reshape(-1, self._axes)
            if self._at_start and len(values):
                values, self._at_start = _without_cut_line(values), False
            part = (self._scale.to_g_or_nan if state[SPOILT] else self._scale.to_g)(values)
            self.garbled += int(np.isnan(part[:, 0]).sum()) if state[SPOILT] else 0
            self.chatter += len(chatter)
            parts = [*parts, part] if parts and parts[0].shape[1] == part.shape[1] else [part]
        self._pending = data + unfinished
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [NO_SAMPLES])

    def _learn(self, data: bytes) -> bytes:
        """Look for a layout, and return the lines from its first on. Without one, return the last few."""
        lines = scan_lines(padded(data), POINT, 0)[0]
        alike: defaultdict[int, list[int]] = defaultdict(list)
        passed = 0
        for index, (count, shape) in enumerate(lines[:, [COUNT, SHAPE]].tolist()):
            alike[shape].append(index)
            needed = LAYOUT_LINES * (SECOND_LOOK if shape in self._refused else 1) // (1 + min(count // LONG_LINE, 3))
            if not count or len(alike[shape]) < needed or index - (first := alike[shape][-needed]) >= HELD_LINES:
                continue
            window = data[lines[alike[shape][1 - needed], START] : lines[index, END] + 1]  # the first may be cut short
            if is_text(window) and self._adopt(shape, window, data[lines[index, START] : lines[index, END]]):
                self.chatter += first
                return data[lines[first, START] :]
            alike.clear()  # garbage repeats too, if the signal does
            passed = index + 1
        held = lines[max(passed, len(lines) - HELD_LINES) :]
        held = held[held[:, START] >= len(data) - HELD_BYTES]
        self.chatter += len(lines) - len(held)
        if len(held) and not self._refused:
            last, words = data[held[-1, START] : held[-1, END]], "and not 50 or more lines of numbers a second."
            self.refusal = f"it prints lines like {_quoted(last)}, {words}" if is_text(data[-4096:]) else None
        return data[held[0, START] :] if len(held) else b""

    def _adopt(self, shape: int, window: bytes, example: bytes) -> bool:
        if not (self._gatherer and shape in self._gatherer.steps[:, SHAPE]):
            try:
                layout = understand(b"\n".join([*window.splitlines(), b""]))
                axes = find_axes(layout.columns, self._wanted, self._expected)
                unit = stated_unit(axes.columns)
                self._given.zeros(axes.count)
            except VibmonError as error:
                self.refusal = f"it prints {_quoted(example)}: {error}"
                self._refused = dict.fromkeys([*self._refused, shape][-MAX_MISSES:])
                return False
            self._gatherer = layout.reader(axes.indexes, len(axes.columns))
            self._axes, self._mark = axes.count, layout.mark
            self.stated = Scale(unit) if unit else None
            self.columns = tuple(str(each.number) for each in axes.columns if axes.by_gravity)
            self._scale = self._given if self._given.is_given else Scale(unit, zero=self._given.zero)
        self._gatherer.state[:] = 0, 0, 0, 0, MAX_MISSES
        self._learning, self.refusal, self._refused = False, None, {}
        return True


def load_kernels() -> None:
    """Call this before opening a port: the first use of a kernel takes long enough for bytes to be lost."""
    TextParser(1.0).feed(b"0\n" * LAYOUT_LINES)


def is_text(data: bytes) -> bool:
    """A wrong baud rate makes most bytes unprintable; a few come from noise, or from signs such as `²`."""
    return len(data.translate(None, PRINTABLE)) <= len(data) / 4


def _quoted(line: bytes) -> str:
    return repr(line[:QUOTED_BYTES].decode("ascii", "replace"))


def _without_cut_line(values: np.ndarray) -> np.ndarray:
    """Opening a port in mid-line can leave `0.123,…` as `123,…`: a whole number, far beyond the rest."""
    first, rest = values[0], np.nan_to_num(abs(values[1:LAYOUT_LINES]), posinf=0)
    cut = (first == first.round()) & (abs(first) > 4 * rest.max(initial=0))
    return values[1:] if cut.any() else values


def encode(chunks: Iterable[Samples]) -> Iterator[bytes]:
    """The bytes of each chunk: values in g, to 10 µg."""
    for chunk in chunks:
        line = b",".join([b"%.5f"] * chunk.shape[1]) + b"\n"
        yield line * len(chunk) % tuple(chunk.ravel().tolist())
