"""A source of bytes: one port, kept open and read in time, with a log of what came and when."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from vibmon.faults import SensorFault
from vibmon.sensors.links.port import LinkError, Port, on_network
from vibmon.sensors.links.silence import BOOT_S

LONGEST_WAIT_S = 0.15  # most of a window's 250 ms to the subscriber, spent on waking less often
SHORTEST_WAIT_S = 0.002
FILL_SHARE = 0.7  # of the port's room is used between reads; the rest allows for a late one
SLOWING_SHARE = 0.3  # of a fall in the rate is believed at once: it may be a pause, with a spurt to follow
STALL_S = 0.5  # a busy host is never this late
REOPEN_S = 0.5
STALE_S = 5.0  # of silence; well over the bursts of Wi-Fi
SOONEST_READY_S, LATEST_READY_S = 0.1, 1.2  # between two calls on the consumer; the latter is over a usual window
MAX_QUEUED_BYTES = 8 << 20  # 100 s of text at 3 × 3,200 Hz, which outlasts the service's watchdog


class Opened(NamedTuple):
    at: float


class Failed(NamedTuple):
    at: float
    fault: SensorFault


class Arrival(NamedTuple):
    at: float
    data: bytes  # may be empty: the log is also the consumer's clock
    late: bool = False  # the host kept this read waiting for so long that bytes may have been lost
    short: bool = False  # and far fewer came than the sensor sends in that time


Entry = Opened | Failed | Arrival


class Source:
    """`fetch` and `attend` belong to the reader's thread, `take` and `want` to the consumer's. Neither waits."""

    def __init__(self, name: str, baud: int, bytes_per_s: float) -> None:
        self._name, self._baud, self._bytes_per_s = name, baud, bytes_per_s
        self._on_network = on_network(name)
        self.due = -math.inf  # when `attend` must next be called
        self.wait_s = SHORTEST_WAIT_S  # how long that is after the last call
        self.ready = False  # whether `take` is worth calling
        self._port: Port | None = None
        self._opening: Future[Port] | None = None
        self._log: deque[Entry] = deque()
        self._logged_bytes = self._taken_bytes = 0  # two counters, so that each has one writer
        self._wanted_bytes = 1.0
        self._opened_at = self._heard_at = self._ready_at = self._paced_at = -math.inf
        self._paced_bytes, self._was_full = 0, False

    def fetch(self) -> bool:
        """Call it until it returns False, and then `attend`."""
        return self._port is not None and self._has_room() and self._port.fetch()

    def attend(self, now: float) -> bool:
        """Log what was fetched, or take a step toward opening it. True if the source has just become ready."""
        was_ready = self.ready
        if self._port is None:
            self._open(now)
        elif self._has_room():
            self._read(self._port, now)
        else:  # it may have filled since it was last ready, and only the consumer can make room
            self.ready = True
        return self.ready and not was_ready

    def take(self) -> Iterator[Entry]:
        """The log so far, oldest first."""
        self.ready = False
        for _ in range(len(self._log)):
            entry = self._log.popleft()
            if isinstance(entry, Arrival):
                self._taken_bytes += len(entry.data)
            yield entry

    def want(self, size_bytes: float) -> None:
        """Be ready once that much has come, or else after a second or so."""
        self._wanted_bytes = size_bytes

    def close(self, now: float) -> None:
        """Log the last bytes, and let the port go. The reader must have let go of the source."""
        while self.fetch():
            pass
        if self._port:
            self._read(self._port, now)
        if self._port and self._on_network:
            in_background(self._port.close)  # pyserial sleeps in it
        elif self._port:
            self._port.close()  # its next owner may be about to open it
        elif self._opening:
            self._opening.add_done_callback(_close_if_opened)
        self._port = self._opening = None

    def _has_room(self) -> bool:
        return self._logged_bytes - self._taken_bytes < MAX_QUEUED_BYTES

    def _open(self, now: float) -> None:
        if self._opening is None:
            if now < self.due:
                return
            self._opening, self.wait_s = Future(), SHORTEST_WAIT_S
            in_background(self._connect, self._opening)
        if not self._opening.done():
            self._wait(now, min(2 * self.wait_s, LONGEST_WAIT_S))
            return
        opening, self._opening = self._opening, None
        try:
            self._port = opening.result()
        except LinkError as error:
            self._fail(now, error.fault)
            return
        self._log.append(Opened(now))
        self._opened_at, self._paced_at, self._paced_bytes = now, now, self._logged_bytes
        self._pace(self._port, now, full=False)
        self.due = now + self.wait_s

    def _connect(self, opening: Future[Port]) -> None:
        try:
            opening.set_result(Port(self._name, self._baud))
        except Exception as error:
            opening.set_exception(error)

    def _read(self, port: Port, now: float) -> None:
        try:
            data = port.hand_over()
        except LinkError as error:
            self._drop(port, now)  # at once, or the device comes back under another name
            self._fail(now, error.fault)
            return
        # Caches are cold after each sleep, so the usual way through here is kept short.
        size_bytes, late_s = len(data), now - self.due
        punctual = late_s < self.wait_s / 4
        self._log.append(Arrival(now, data) if punctual else self._late_arrival(port, now, data, late_s))
        self._logged_bytes += size_bytes
        missing_bytes = self._wanted_bytes - (self._logged_bytes - self._taken_bytes)
        if ringing := now - self._ready_at >= (LATEST_READY_S if missing_bytes > 0 else SOONEST_READY_S):
            self.ready, self._ready_at = True, now
        full = size_bytes >= port.room_bytes
        if ringing or full or self._was_full:
            self._pace(port, now, full)
        self.due = now + self.wait_s
        if size_bytes:
            self._heard_at = now
            if self._on_network and not full:  # TCP loses nothing, so a flowing stream can wait until it is wanted
                flow_s = min(missing_bytes, FILL_SHARE * port.room_bytes) / self._bytes_per_s
                self.due = max(self.due, now + min(flow_s, STALL_S))
        elif now - self._heard_at > STALE_S and now - self._opened_at > BOOT_S and port.may_be_stale():
            self._drop(port, now)

    def _late_arrival(self, port: Port, now: float, data: bytes, late_s: float) -> Arrival:
        expected_bytes = (late_s + self.wait_s) * self._bytes_per_s
        if late_s < STALL_S and expected_bytes < port.room_bytes:
            return Arrival(now, data)
        self._paced_at, self._paced_bytes = now, self._logged_bytes + len(data)  # this says nothing of the rate
        short = late_s > STALL_S and len(data) < FILL_SHARE * expected_bytes and not self._on_network
        return Arrival(now, data, late=True, short=short)

    def _pace(self, port: Port, now: float, full: bool) -> None:
        """Choose the time between reads, from the rate of bytes over about a second."""
        elapsed_s, size_bytes = now - self._paced_at, self._logged_bytes - self._paced_bytes
        self._paced_at, self._paced_bytes = now, self._logged_bytes
        if size_bytes:
            change = (size_bytes - self._bytes_per_s * elapsed_s) / max(elapsed_s, 1.0)
            self._bytes_per_s += change if change > 0 else change * SLOWING_SHARE
            if full and not self._was_full and not self._on_network:  # more comes than the port let through
                self._bytes_per_s = min(2 * self._bytes_per_s, port.room_bytes / SHORTEST_WAIT_S)
        self._was_full = full
        fill_s = FILL_SHARE * port.room_bytes / self._bytes_per_s
        self.wait_s = SHORTEST_WAIT_S if full else min(max(fill_s, SHORTEST_WAIT_S), LONGEST_WAIT_S)

    def _drop(self, port: Port, now: float) -> None:
        in_background(port.close)
        self._port = None
        self._wait(now, REOPEN_S)

    def _fail(self, now: float, fault: SensorFault) -> None:
        self._log.append(Failed(now, fault))
        self.ready = True
        self._wait(now, REOPEN_S)

    def _wait(self, now: float, wait_s: float) -> None:
        self.due, self.wait_s = now + wait_s, wait_s


def _close_if_opened(opening: Future[Port]) -> None:
    if not opening.exception():
        opening.result().close()


def in_background(work: Callable[..., object], *arguments: object) -> None:
    """Unlike an executor's thread, one that still waits for a dead peer does not hold up the process's exit."""
    threading.Thread(target=work, args=arguments, name="port", daemon=True).start()
