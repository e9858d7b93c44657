"""Time on a host with no real-time clock, which boots in the past and then jumps."""

import ctypes
import time

from vibmon.reading import epoch_s, iso_time
from vibmon.store.correction import Correction

EARLIEST_S = epoch_s("2025-01-01T00:00Z")  # a clock before this was never set
LONGEST_LAG_S = 86_400  # a saved clock resumes an hour or so behind; if it is further back, the last run was wrong
STEP_S = 2.0  # a smaller difference is not worth a correction
UNSYNCHRONISED_US = 16_000_000  # the kernel's bound on its clock's error, until a time service lowers it

_adjtimex = ctypes.CDLL(None).adjtimex
_Timex = ctypes.c_long * 32  # modes, offset, freq, maxerror and more, on a 64-bit host


class Clock:
    """The wall clock once it is set. Until then, a steady count that carries on from the last stored time.

    It is set once the kernel calls it synchronised, or when it takes a step, as when a person sets it.
    """

    def __init__(self, last_stored: str | None) -> None:
        self.unset = False
        self._last_s = epoch_s(last_stored) if last_stored else 0.0
        self._first_s = 0.0  # where the count began
        self._offset_s = self._wall_offset_s = 0.0  # of the count and of the wall clock, from the uptime
        if time.time() < EARLIEST_S or not is_synchronised():
            self._count_on()

    def now_s(self) -> float:
        if not self.unset and (wall_s := time.time()) >= EARLIEST_S:
            self._last_s = wall_s
            return wall_s
        if not self.unset:
            self._count_on()
        return _uptime_s() + self._offset_s

    def check(self) -> Correction | None:
        """Notice that the clock was set, and say how to correct the times that were given until then."""
        if not self.unset or (wall_s := time.time()) < EARLIEST_S:
            return None
        if abs(wall_s - _uptime_s() - self._wall_offset_s) < STEP_S and not is_synchronised():
            return None
        counted_s = self.now_s()
        self.unset = False
        if abs(wall_s - counted_s) < STEP_S:
            return None
        return Correction(iso_time(self._first_s), iso_time(counted_s), round(wall_s - counted_s, 3))

    def earliest_s(self) -> float:
        """No time that is given now may lie before this, or its correction would miss it."""
        return self._first_s if self.unset else 0.0

    def _count_on(self) -> None:
        wall_s, uptime_s = time.time(), _uptime_s()
        last_was_wrong = wall_s >= EARLIEST_S and self._last_s - wall_s > LONGEST_LAG_S
        self.unset = True
        self._first_s = wall_s if last_was_wrong else max(wall_s, self._last_s + 0.002)
        self._offset_s, self._wall_offset_s = self._first_s - uptime_s, wall_s - uptime_s


def is_synchronised() -> bool:
    """By `maxerror` of adjtimex(2), which chrony, ntpd and systemd-timesyncd all keep. Modes of 0 only read."""
    timex = _Timex()
    _adjtimex(timex)
    return bool(timex[3] < UNSYNCHRONISED_US)


def _uptime_s() -> float:
    """Unlike the monotonic clock it counts through a suspend, which would otherwise pass for a step."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
