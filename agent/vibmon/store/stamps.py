"""Giving each reading a time that is its own: with its sensor, that is its identity."""

from vibmon.reading import Reading, iso_time
from vibmon.store.batch import Pending
from vibmon.store.clock import Clock
from vibmon.store.correction import shifted
from vibmon.store.recovery import ReadConnection


class Stamper:
    def __init__(self, pending: Pending, reader: ReadConnection) -> None:
        self._pending, self._reader = pending, reader
        self._stored, last = "", None  # no reading of an earlier run has a later time than the first
        self._newest: dict[str, str] = {}  # by sensor
        with reader.surviving():
            self._stored = reader.store.db.execute("SELECT max(time) FROM readings").fetchone()[0] or ""
            (last,) = reader.store.db.execute("SELECT max(time) FROM latest").fetchone()
        self.clock = Clock(last)

    def stamped(self, reading: Reading, age_s: float) -> Reading:
        """`age_s` is how long ago its window ended."""
        time = iso_time(max(self.clock.now_s() - age_s, self.clock.earliest_s()))
        newest = self._newest.get(reading.sensor, self._stored)
        while time <= newest and self._is_taken(time, reading.sensor):
            time = shifted(time, 0.001)
        self._newest[reading.sensor] = max(newest, time)
        return Reading.of(vars(reading) | {"time": time, "clock_unset": self.clock.unset})

    def _is_taken(self, time: str, sensor: str) -> bool:
        if any((time, sensor) in batch.readings for batch in self._pending):
            return True
        with self._reader.surviving():
            query = "SELECT 1 FROM readings WHERE time = ? AND sensor = ?"
            return bool(self._reader.store.db.execute(query, [time, sensor]).fetchone())
        return False
