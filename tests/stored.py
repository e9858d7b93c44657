"""A writer on a real database, under a host clock that the test moves."""

from types import SimpleNamespace

import pytest

from vibmon.config import StorageConfig
from vibmon.reading import STATE_CODES, Reading, State, epoch_s
from vibmon.store import clock, history, writer
from vibmon.store.span import Span

START_S = epoch_s("2027-03-01T00:00Z")


class PatientWriter(writer.Writer):
    """Waits for each commit, since simulated hours pass faster than a real one."""

    def tick(self):
        super().tick()
        self._collect(None)

    def _collect(self, patience_s):
        super()._collect(None)


class Host:
    """Owns the wall clock and the monotonic one, for as long as it is entered."""

    def __init__(self, folder, wall_s=START_S):
        self.folder, self.wall_s, self.uptime_s, self.writer = folder, wall_s, 0.0, None
        self.synchronised = True
        self._patch = pytest.MonkeyPatch()

    def __enter__(self):
        self.time = SimpleNamespace(
            time=lambda: self.wall_s,
            monotonic=lambda: self.uptime_s,
            clock_gettime=lambda _: self.uptime_s,
            CLOCK_BOOTTIME=None,
        )
        self._patch.setattr(clock, "time", self.time)
        self._patch.setattr(writer, "time", self.time)
        self._patch.setattr(clock, "is_synchronised", lambda: self.synchronised)
        return self

    def __exit__(self, *_):
        self.stop()
        self._patch.undo()

    def start(self, sensors=("pump",), **storage):
        self.stop()
        self.writer = PatientWriter(self.folder, StorageConfig(**storage), sensors, publishing=True)
        return self.writer

    def stop(self):
        if self.writer:
            self.writer.close()
        self.writer = None

    def wait(self, seconds):
        self.wall_s += seconds
        self.uptime_s += seconds

    def run(self, windows, every_s=1.0, sensors=("pump",), due=False, **values):
        """Store `windows` readings for each sensor, and return them as stamped."""
        stamped = []
        for _ in range(windows):
            self.wait(every_s)
            for sensor in sensors:
                stamped.append(self.writer.add_reading(reading(sensor, **values)))
                if due:
                    self.writer.outbox.mark_due(stamped[-1])
            self.writer.tick()
        return stamped

    def readings(self):
        self.writer.commit()
        return list(history.readings(self.writer.store, Span()))

    def reasons(self):
        self.writer.commit()
        return [event.reason for event in history.events(self.writer.store, Span())]


def reading(sensor="pump", state=State.OK, **values):
    usual = {"condition": State.OK, "health": 0.97, "severity": 0.2, "rms_g": 0.11, "velocity_mm_s": 1.3, "model": 1}
    return Reading(sensor=sensor, state=state, state_code=STATE_CODES[state], **usual | values)


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path / "data") as host:
        yield host
