"""A port that behaves like a sensor's: it keeps time, and drops the bytes that nobody reads."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from vibmon.sensors.simulator.outlets import Server, Terminal
from vibmon.sensors.wires import ENCODERS
from vibmon.sensors.wires.parser import Samples

TICK_S = 0.02  # about how often a USB adapter hands over what it has
LINGER_S = 0.5
MOST_LAG_S = 1.0  # any more is given up: a long spell of catching up looks like a wrong sample rate
CATCH_UP = 2.0  # after a stall of its own it sends this much faster than real time, so as not to flood the reader


class Player:
    """On a pseudo-terminal, which the symbolic link `link` may name, or else as a TCP server at `listen`."""

    def __init__(self, wire: str = "text", link: Path | None = None, listen: str | None = None) -> None:
        self._encode = ENCODERS[wire]
        self._stopped = threading.Event()
        self._outlet = Server(listen) if listen else Terminal(link)
        self.port = self._outlet.port
        self.dropped_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._outlet.close()

    def play(self, chunks: Iterable[Samples], rate_hz: float, speed: float = 1.0) -> None:
        """Send `chunks`, each (samples, axes) in g, at `speed` times real time, until they end or `stop` is called."""
        for data in self._encode(self._paced(chunks, rate_hz * speed)):
            written = 0
            with suppress(BlockingIOError):
                written = self._outlet.write(data)
            self.dropped_bytes += len(data) - written

    def wait_until_read(self) -> None:
        """Closing the port discards what is unread, so give a reader time for one more poll."""
        self._stopped.wait(LINGER_S)

    def stop(self) -> None:
        """End `play` from another thread."""
        self._stopped.set()

    def _paced(self, chunks: Iterable[Samples], rate_hz: float) -> Iterator[Samples]:
        step = min(max(round(rate_hz * TICK_S), 1), 256)  # more at once could overflow the port by itself
        due, soonest = None, 0.0
        for chunk in chunks:
            for start in range(0, len(chunk), step):
                piece = chunk[start : start + step]
                now, length_s = time.monotonic(), len(piece) / rate_hz
                due = max(due or now, now - MOST_LAG_S) + length_s
                soonest = max(soonest, now - TICK_S) + length_s / CATCH_UP  # a late wake-up is made good at once
                if self._stopped.wait(max(due, soonest) - now):
                    return
                yield piece
