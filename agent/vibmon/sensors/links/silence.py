"""Why a port that is open gives no samples."""

import re
from collections import deque
from typing import NamedTuple

from vibmon.faults import FaultKind, SensorFault
from vibmon.sensors.links.rate import LEAST_RATE_HZ, too_slow
from vibmon.sensors.wires.text import is_text

BOOT_S = 12.0  # opening its port resets an Arduino, which takes two to start and may then calibrate for eight
LATELY_S = 1.5
BUSY_BYTES = 300  # in that time: less than any sensor sends, and more than the noise of a reset
KEPT_BYTES = 512
QUOTED_BYTES = 80
LEAST_LINES = 3
NUMBER = re.compile(rb"(?<![\w.])\d")  # not the digits in a name, such as MPU6050


class Piece(NamedTuple):
    at: float
    size_bytes: int
    lines: int


class Silence:
    """It hears the bytes that have given no usable samples so far."""

    def __init__(self, port: str) -> None:
        self._port = port
        self._pieces: deque[Piece] = deque()
        self._tail = b""

    def hear(self, at: float, data: bytes) -> None:
        self._pieces.append(Piece(at, len(data), max(data.count(b"\n"), data.count(b"\r"))))
        self._tail = (self._tail + data[-KEPT_BYTES:])[-KEPT_BYTES:]
        while at - self._pieces[0].at > BOOT_S:
            self._pieces.popleft()

    def end(self) -> None:
        self._pieces.clear()
        self._tail = b""

    @property
    def is_total(self) -> bool:
        return not self._tail

    @property
    def is_text(self) -> bool:
        return bool(self._tail) and is_text(self._tail)

    def may_be_booting(self, now: float) -> bool:
        """A board that is starting says little, or says it in words."""
        return self._lately_bytes(now) < BUSY_BYTES or self.is_text

    def explain(self, now: float, refusal: str | None, mismatch: str) -> SensorFault:
        """`refusal` is a parser's. `mismatch` is what to say of bytes that make no sense at all."""
        lines = [line for line in re.split(rb"[\r\n]", self._tail)[:-1] if line.strip()] if self.is_text else []
        quoted = repr(lines[-1][:QUOTED_BYTES].decode("ascii", "replace")) if lines else ""
        lines_hz = self._lines_hz(now)
        slow = lines and lines_hz and lines_hz < LEAST_RATE_HZ
        if slow and any(map(NUMBER.search, lines[-LEAST_LINES:])):
            return too_slow(self._port, f"prints about {lines_hz:.2g} lines a second, like {quoted}")
        if slow:
            kind, words = FaultKind.UNREADABLE, f"no samples: the sensor keeps printing {quoted}."
        elif not self._lately_bytes(now):
            kind = FaultKind.SILENT
            words = "the sensor is silent. Check its power, wiring and program, and that nothing else reads the port."
            if lines and not NUMBER.search(lines[-1]):
                words += f" It last printed {quoted}."
        else:
            kind, words = FaultKind.UNREADABLE, f"no samples: {refusal}" if refusal else mismatch
        return SensorFault(kind, f"{self._port}: {words}")

    def _lately_bytes(self, now: float) -> int:
        return sum(piece.size_bytes for piece in self._pieces if now - piece.at <= LATELY_S)

    def _lines_hz(self, now: float) -> float | None:
        """How fast lines come, if they keep coming. Boot text is left out with the older half."""
        ends = [piece for piece in self._pieces if piece.lines]
        ends = ends[-max(len(ends) // 2, LEAST_LINES) :]
        if len(ends) < LEAST_LINES or now - ends[-1].at > max(ends[-1].at - ends[0].at, LATELY_S):
            return None
        return sum(piece.lines for piece in ends[1:]) / (ends[-1].at - ends[0].at)
