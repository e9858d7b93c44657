"""`text`: a sample a line, among labels, stamps, extra columns and chatter. The layout is learned from the lines."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.wires.layout import Layout, find_layout
from vibmon.sensors.wires.lines import MAX_LINE_BYTES, list_lines, read_samples
from vibmon.sensors.wires.parser import NO_SAMPLES, Parser, Samples

LAYOUT_LINES = 32  # lines of one shape that make a layout: more than boot text has, and enough to tell a stamp
HELD_LINES = 8 * LAYOUT_LINES  # they must come within this many lines
MAX_MISSES = 64  # after this many other lines in a row, the layout is learned again
QUOTED_BYTES = 80
PRINTABLE = string.printable.encode()


class TextParser(Parser):
    bytes_per_sample = 26

    def __init__(
        self, per_g: float | None, columns: Sequence[str] = (), axes: int | None = None, zero: tuple[float, ...] = ()
    ) -> None:
        super().__init__(per_g, zero)
        self._wanted, self._axes = columns, axes
        self.layout: Layout | None = None
        self._others = np.empty(0, np.int64)
        self._misses = MAX_MISSES
        self._at_start = True

    def reset(self) -> None:
        super().reset()
        self._misses, self._at_start = MAX_MISSES, True

    def feed(self, data: bytes) -> Samples:
        self._pending += data
        parts: list[Samples] = []
        while (self._misses < MAX_MISSES or self._learn()) and self.layout:
            part, used, garbled, chatter, self._misses = read_samples(
                np.frombuffer(self._pending, np.uint8),
                self.layout.model,
                self._others,
                self.layout.columns,
                1.0,
                self._misses,
                MAX_MISSES,
            )
            self.garbled += garbled
            self.chatter += chatter
            self._pending = self._pending[used:]
            if self._at_start:
                part, self._at_start = _without_cut_line(part), False
            parts = [*parts, part] if parts and parts[0].shape[1] == part.shape[1] else [part]
            if self._misses < MAX_MISSES:
                self._pending = self._pending[: MAX_LINE_BYTES + 1]  # enough to know that the line is too long
                break
        return self._in_g(np.concatenate(parts)) if parts else NO_SAMPLES

    def _learn(self) -> bool:
        """Look for a layout in the pending lines, and drop those before its first. Without one, keep the last few."""
        data = self._pending
        lines = list_lines(np.frombuffer(data, np.uint8))
        alike: defaultdict[int, list[int]] = defaultdict(list)
        refused = {-1}
        for index, shape in enumerate(lines[:, 2].tolist()):
            if shape in refused:
                continue
            alike[shape].append(index)
            latest = alike[shape][-LAYOUT_LINES:]
            if len(latest) < LAYOUT_LINES or index - latest[0] >= HELD_LINES:
                continue
            if not is_text(data[lines[latest[0], 0] : lines[index, 1]]):  # garbage repeats too, if the signal does
                del alike[shape]
                continue
            if self._adopt(shape, [data[start:end] for start, end, _ in lines[latest]]):
                shapes, counts = np.unique(lines[latest[0] : index, 2], return_counts=True)
                self._others = shapes[counts >= LAYOUT_LINES // 2]
                self.chatter += latest[0]
                self._pending, self._misses, self.refusal = data[lines[latest[0], 0] :], 0, None
                return True
            refused.add(shape)
        held = [data[start:end] for start, end, _ in lines[-HELD_LINES:]]
        unfinished = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :]
        self.chatter += len(lines) - len(held)
        self._pending = b"\n".join(line[: MAX_LINE_BYTES + 1] for line in [*held, unfinished])
        if len(refused) == 1:
            self.refusal = _too_few(held[-LAYOUT_LINES:])
        return False

    def _adopt(self, shape: int, lines: list[bytes]) -> bool:
        if self.layout is None or shape != self.layout.model[2]:
            try:
                self.layout = find_layout(lines, self._wanted, self._axes)
            except VibmonError as error:
                self.refusal = f"it prints {_quoted(lines[-1])}: {error}"
                return False
        return True


def load_kernels() -> None:
    """Call this before opening a port: the first use of a kernel takes long enough for bytes to be lost."""
    TextParser(1.0).feed(b"0\n" * LAYOUT_LINES)


def is_text(data: bytes) -> bool:
    """A wrong baud rate makes most bytes unprintable; a few come from noise, or from signs such as `²`."""
    return len(data.translate(None, PRINTABLE)) <= len(data) / 4


def _too_few(lines: list[bytes]) -> str | None:
    """Why these lines make no layout; None if they are not even text."""
    if not lines or not is_text(b"".join(lines)):
        return None
    return f"it prints lines like {_quoted(lines[-1])}, and not 50 or more lines of numbers a second."


def _quoted(line: bytes) -> str:
    return repr(line[:QUOTED_BYTES].decode("ascii", "replace"))


def _without_cut_line(samples: Samples) -> Samples:
    """Opening a port in mid-line can leave `0.123,…` as `123,…`: a whole number, far beyond the rest."""
    first = samples[0]
    cut = (first == first.round()) & (abs(first) > 4 * np.nan_to_num(abs(samples[1:LAYOUT_LINES])).max())
    return samples[1:] if cut.any() else samples


def encode(chunks: Iterable[Samples]) -> Iterator[bytes]:
    """The bytes of each chunk: values in g, to 10 µg."""
    for chunk in chunks:
        line = b",".join([b"%.5f"] * chunk.shape[1]) + b"\n"
        yield line * len(chunk) % tuple(chunk.ravel().tolist())
