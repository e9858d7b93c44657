"""The last seconds of samples, and the waveforms that are kept of them: at alarms, daily, and of each healthy mode."""

import math
from collections import deque
from concurrent.futures import Future

import numpy as np

from vibmon.features.settings import FeatureSettings
from vibmon.reading import FLAGGED, Cause, Event, Reading, State
from vibmon.sensors.wires.parser import Samples
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.waveforms import list_waveforms
from vibmon.store.writer import Writer

BEFORE_S = 8.0  # about the stretch that a verdict rests on
AFTER_S = 4.0  # enough for a diagnosis by itself, when the fault came suddenly or the run is short
WHOLE_S = BEFORE_S + AFTER_S
DAILY_S = 8.0


class Recorder:
    """Holds consecutive windows of the running machine, and no others."""

    def __init__(self, writer: Writer, settings: FeatureSettings) -> None:
        self._writer = writer
        self._rate_hz = settings.rate_hz
        before, self._after, self._whole = (math.ceil(s / settings.window_s) for s in (BEFORE_S, AFTER_S, WHOLE_S))
        self._windows: deque[Samples] = deque(maxlen=before + self._after)
        self._awaited: dict[Event, int] = {}  # how many more windows each event's waveform needs
        self._promised: dict[Event, Future[Waveform]] = {}
        self._reading = Reading()  # of the last window
        self._settled = 0  # windows in a row since the machine came up to speed
        self._healthy = 0  # windows in a row that are fit for the baseline of one mode
        self._kept: set[object] | None = None  # the days and the modes that have their waveform

    def add(self, window: Samples, reading: Reading, suspect: bool = False) -> None:
        """`suspect` says that a warning may be on its way."""
        if reading.cause is Cause.STARTING:
            self._end_run()
        healthy = reading.state is State.OK and reading.condition not in FLAGGED
        if _mode(reading) != _mode(self._reading):
            self._healthy = 0
        self._healthy = self._healthy + 1 if healthy and not (suspect or reading.maintenance) else 0
        self._settled += reading.cause is not Cause.STARTING
        self._reading = reading
        self._windows.append(window)
        for event in list(self._awaited):
            self._awaited[event] -= 1
            if not self._awaited[event]:
                self._keep_alarm(event)
        self._keep_routine(self._whole)

    def keep_around(self, event: Event) -> Future[Waveform] | None:
        """The event's waveform, which is whole a few seconds later or at `cut`. None if one window is as long."""
        if not self._windows:
            return None
        self._awaited[event] = self._after
        promised = self._promised.setdefault(event, Future())
        return promised if self._after > 1 else None

    def recent(self) -> Waveform | None:
        return self._last(len(self._windows), WaveformKind.ASKED, WHOLE_S) if self._windows else None

    def cut(self) -> None:
        """The run of windows ends here: store what there is."""
        for event in list(self._awaited):
            self._keep_alarm(event)
        self._end_run()
        self._windows.clear()

    def _end_run(self) -> None:
        self._keep_routine(self._after)
        self._settled = self._healthy = 0

    def _keep_alarm(self, event: Event) -> None:
        del self._awaited[event]
        waveform = self._waveform(sum(map(len, self._windows)), WaveformKind.ALARM, event.time, event.sensor)
        self._promised.pop(event).set_result(waveform)
        self._writer.add_waveform(waveform)

    def _keep_routine(self, least_windows: int) -> None:
        if self._settled < least_windows:
            return
        if self._kept is None:
            with self._writer.surviving():
                stored = list_waveforms(self._writer.store, self._reading.sensor)
                self._kept = {_day(one.time) for one in stored if one.kind is WaveformKind.DAILY}
                self._kept |= {(one.model, one.mode) for one in stored if one.kind is WaveformKind.BASELINE}
        if self._kept is None:
            return
        due = (
            (WaveformKind.DAILY, DAILY_S, _day(str(self._reading.time)), self._settled),
            (WaveformKind.BASELINE, WHOLE_S, _mode(self._reading), self._healthy),
        )
        for kind, span_s, key, windows in due:
            if windows >= least_windows and key not in self._kept and not self._writer.crowded:
                self._kept.add(key)
                self._writer.add_waveform(self._last(windows, kind, span_s))

    def _last(self, windows: int, kind: WaveformKind, span_s: float) -> Waveform:
        count = min(windows * len(self._windows[-1]), round(span_s * self._rate_hz))
        return self._waveform(count, kind, self._reading.time, self._reading.sensor)

    def _waveform(self, count: int, kind: WaveformKind, time: str | None, sensor: str) -> Waveform:
        """Of the last `count` samples, copied only once: at a high rate they are megabytes."""
        last, (length, axes) = self._reading, self._windows[-1].shape
        newest = list(self._windows)[-math.ceil(count / length) :]
        samples = b"".join(np.ascontiguousarray(window, "<f4").data for window in newest)[-4 * axes * count :]
        return Waveform(str(time), sensor, self._rate_hz, axes, samples, kind, last.speed_rpm, last.mode, last.model)


def _mode(reading: Reading) -> tuple[int | None, int | None]:
    return reading.model, reading.mode


def _day(time: str) -> str:
    return time[:10]
