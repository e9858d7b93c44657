"""A learned baseline is examined for damage that was there from the start, which no comparison with it can show."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from vibmon.config import SensorConfig
from vibmon.learning.child import Child
from vibmon.learning.teaching import record, warning
from vibmon.reading import Event, EventKind, Reading, State
from vibmon.store.controls import Controls, controls, set_controls
from vibmon.store.database import open_store
from vibmon.store.records import WaveformKind
from vibmon.store.waveforms import list_waveforms

FIRST_LOOK_S = 30.0  # of healthy running in a mode; by then its waveform is usually stored

log = logging.getLogger(__name__)


class Examiner:
    """Has each mode's healthy waveform diagnosed in a child process, once the daemon has stored it."""

    def __init__(self, folder: Path, window_s: float) -> None:
        self._folder, self._window_s = folder, window_s
        self._healthy: Counter[tuple[int | None, int | None]] = Counter()  # windows, by model and mode
        self._looked: Counter[tuple[int | None, int | None]] = Counter()  # that count, at the last look
        self._child: Child[None] | None = None

    def observe(self, reading: Reading) -> None:
        if reading.state is State.OK:
            self._healthy[reading.model, reading.mode] += 1

    def tick(self, sensor: SensorConfig, told: Controls) -> None:
        if self._child and self._child.future.done():
            if error := self._child.future.exception():
                log.warning("%r: the baseline could not be examined. %s", sensor.name, error)
            self._child = None
        if self._child or not sensor.machine.rpm:
            return
        modes = [(told.model, mode) for mode in told.unexamined]
        if any(self._healthy[key] >= max(FIRST_LOOK_S / self._window_s, 2 * self._looked[key]) for key in modes):
            self._looked = self._healthy.copy()
            self._child = Child(partial(examine, self._folder, sensor))

    def close(self) -> None:
        if self._child:
            self._child.stop()


def examine(folder: Path, sensor: SensorConfig) -> None:
    """Tell what the active model's waveforms show. After relearning, bearing damage is a warning."""
    from vibmon.analysis.outlook import examine_baseline

    with open_store(folder) as store:
        told = controls(store, sensor.name)
        entries = list_waveforms(store, sensor.name, kind=WaveformKind.BASELINE)
        stored = {entry.mode for entry in entries if entry.model == told.model}
        finding = examine_baseline(store, sensor) if stored.intersection(told.unexamined) else None
        with store.transaction():
            if controls(store, sensor.name).model != told.model:
                return
            if not finding:
                set_controls(store, sensor.name, unexamined=[mode for mode in told.unexamined if mode not in stored])
                return
            reason = f"Model {told.model} was learned with this already there: {finding.words}"
            event = Event(sensor=sensor.name, kind=EventKind.FINDING, reason=reason, advice=finding.advice)
            record(store, replace(event, finding=finding.words), unexamined=[])
            if finding.bearing_damage and told.baseline_since:
                event = warning(sensor.name, "A bearing is damaged, even after relearning.", finding.advice)
                record(store, replace(event, finding=finding.words), warned=True)
