"""Samples in, readings and events out. The daemon and `score` share it; it knows no port, clock, database or broker."""

from copy import deepcopy
from dataclasses import replace
from math import floor
from typing import Any, NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.clusters.clusterer import Clusterer
from vibmon.config import Alerts, Machine
from vibmon.faults import FaultKind, SensorFault
from vibmon.features.extract import Extractor, Window
from vibmon.features.settings import GRAVITY_G, LEVEL_DB, FeatureSettings, Floats
from vibmon.features.velocity import SLOW_BAND_HZ, velocity_band_hz
from vibmon.health.probability import probability
from vibmon.monitor.decide import VelocityLimits, Verdict, rank
from vibmon.monitor.detector import Detector, Judgement
from vibmon.monitor.events import Announcer, Excess
from vibmon.monitor.memory import Memory
from vibmon.monitor.model import Model
from vibmon.monitor.motion import Motion
from vibmon.monitor.mounting import Mounting, tilt
from vibmon.reading import FLAGGED, HARMLESS, STATE_CODES, Cause, Event, Reading, State

NO_BASELINE = (*HARMLESS, Cause.STARTING)  # nothing was learned that the window could be held against


class Step(NamedTuple):
    reading: Reading
    event: Event | None
    features: Floats | None  # None in a sensor fault
    samples: Floats  # (samples, axes)
    offset_s: float  # where the window starts in the stream
    running: bool
    suspect: bool = False  # evidence of a change is mounting, so a warning may be on its way


class Pipeline:
    def __init__(
        self,
        settings: FeatureSettings,
        model: Model | None,
        alerts: Alerts,
        sensor: str = "",
        model_id: int | None = None,
        memory: Memory | None = None,
        *,
        machine: Machine | None = None,
    ) -> None:
        """`memory` takes up a stream where an earlier pipeline's `memory()` left it."""
        memory = deepcopy(memory) or Memory()
        self.settings, self.sensor, self.maintenance = settings, sensor, False
        self._window_s = settings.window / settings.rate_hz
        self._offset_s, self._windows = 0.0, 0
        self._speed_rpm: float | None = None
        self._given_rpm: float | None = None
        self.adjust(alerts, machine or Machine())
        self._standing_s = 0.0  # while the given speed says that it runs
        self._extractor, self._motion = Extractor(settings), Motion(settings)
        self._mounting, self._velocity = memory.mounting, memory.velocity
        self._announcer = Announcer(sensor, self._window_s, memory)
        self._detector: Detector | None = None
        self._clusterer: Clusterer | None = None
        self._load(model, model_id, memory.clusterer)

    def memory(self) -> Memory:
        stream = self._clusterer.memory() if self._clusterer else None
        told = self._announcer.memory()
        return deepcopy(replace(told, mounting=self._mounting, velocity=self._velocity, clusterer=stream))

    def use(self, model: Model | None, model_id: int | None, fresh: bool = False) -> None:
        """Swap the model between two windows. `fresh` forgets the machine's condition and the sensor's position."""
        if fresh:
            self._announcer.close(None)
        if fresh or model:
            self._mounting = Mounting(step_g=0.0 if fresh else self._mounting.step_g)
        self._load(model, model_id, self._clusterer.memory() if self._clusterer else None)

    def adjust(self, alerts: Alerts, machine: Machine) -> None:
        self.alerts, self.machine, self._limits_mm_s = alerts, machine, alerts.velocity_limits_mm_s
        self._choose_band()

    def set_maintenance(self, suspended: bool) -> None:
        if self.maintenance and not suspended:
            self._measure_afresh()
        self.maintenance = suspended

    def set_speed(self, rpm: float | None, given: bool) -> None:
        """The shaft's speed from now on: `given` by a PLC or drive, or else found from the vibration."""
        self._speed_rpm, self._given_rpm = rpm, rpm if given else None
        self._choose_band()

    def resolve(self) -> None:
        """A person closed the open warning or alarm. It reopens if the fault is still there."""
        self._announcer.close(State.OK if self._model else None)
        self._measure_afresh()

    def open_condition(self, state: State) -> None:
        """Open a warning that the model cannot see, and that therefore only a person closes."""
        self._announcer.hold(state)

    @property
    def waits_for(self) -> str | None:
        """What would close the open warning or alarm."""
        return self._announcer.waits_for

    def feed(self, samples: Floats) -> list[Step]:
        """A step for each window that `samples` `(samples, axes)` complete."""
        return list(map(self._step, self._extractor.feed(samples)))

    @property
    def samples_wanted(self) -> int:
        return self._extractor.samples_wanted

    def gap(self) -> None:
        """The stream broke: the next sample starts a window."""
        self._extractor.gap()

    def link_fault(self, fault: SensorFault) -> Step:
        """The step to report while no samples come."""
        self._offset_s = self._windows * self._window_s
        return self._sensor_fault(fault, np.zeros((0, self.settings.axes), np.float32))

    def _load(self, model: Model | None, model_id: int | None, stream: list[float] | None) -> None:
        self._model, self._model_id = model, model_id
        self._detector = Detector(model, self._detector.ramp_left_s if self._detector else None) if model else None
        self._clusterer = model.clusterer.copy() if model else None
        if self._clusterer:
            self._clusterer.restart(stream)
        self._announcer.use(model)

    def _measure_afresh(self) -> None:
        """Someone has worked on the machine, so what was measured before says nothing of it."""
        self._detector = Detector(self._model) if self._model else None
        self._velocity, self._standing_s = VelocityLimits(), 0.0

    def _step(self, window: Window) -> Step:
        self._offset_s = self._windows * self._window_s
        self._windows += 1
        fault = window.fault
        if fault and fault.kind is FaultKind.STUCK and self._mounting.holds_still(window, self._window_s):
            return self._rest(window)
        if fault and fault.kind is not FaultKind.CLIPPING:
            return self._sensor_fault(fault, window.samples)
        running = self._motion.running(window, self._model, self._detector.healthy_mode if self._detector else None)
        if loose := self._mounting.check(window, self.settings, self._model, running):
            return self._sensor_fault(loose, window.samples)
        if self._mounting.tilted_s:  # being handled, perhaps: neither judged nor learned
            verdict = Verdict(State.UNFAMILIAR, Cause.UNDECIDED) if self._model else Verdict(State.LEARNING)
            return self._finish(window, verdict, None, False, {})
        return self._run(window) if running or fault else self._rest(window)

    def _run(self, window: Window) -> Step:
        model, judged, values = self._model, None, {}
        velocity_mm_s = window.slow_velocity_mm_s if self._slow else window.velocity_mm_s
        limit = None if self.maintenance else self._velocity.update(velocity_mm_s, self._limits_mm_s, self._window_s)
        # Clipping is the sensor's fault, unless the machine shakes far harder than it did.
        violent = model and window.features[LEVEL_DB] > model.loudest_db + tuning.DAMAGE_DB if window.fault else False
        if window.fault and not (violent or limit):
            return self._sensor_fault(window.fault, window.samples)
        self._standing_s, verdict = 0.0, Verdict(State.LEARNING)
        if self._detector:
            judged = self._detector.judge(
                window.features, self.alerts.sensitivity, bool(self.machine.min_rpm), self._given_rpm
            )
            verdict = judged.verdict
            if model and judged.why and verdict.cause is Cause.SENSOR_MOVED:
                learned_g = model.modes.centre[judged.why.mode, GRAVITY_G:]
                return self._sensor_fault(tilt(learned_g, window.gravity_g), window.samples)
            values = self._scores(window, judged)

        excess = Excess(limit, velocity_mm_s, self._limits_mm_s[limit is State.ALARM]) if limit else None
        if limit and rank(limit) > rank(verdict.state):
            verdict = Verdict(limit, Cause.VELOCITY)
        if window.fault and verdict.state in FLAGGED:
            verdict = Verdict(verdict.state, Cause.CLIPPING)
        if self.maintenance:
            verdict, event = Verdict(State.UNFAMILIAR, verdict.cause) if verdict.state in FLAGGED else verdict, None
        else:
            event = self._announcer.running(verdict, judged, excess)
        return self._finish(window, verdict, event, True, values, bool(judged and judged.suspect))

    def _scores(self, window: Window, judged: Judgement) -> dict[str, Any]:
        assert self._clusterer
        cluster_id, om, ri, si, fi, di, ni, ns = self._clusterer.place(window.features[: self.settings.pattern_size])
        values = {"mode": judged.mode, "cluster_id": cluster_id, "om": om}
        values |= {"ri": ri, "si": si, "fi": fi, "di": di, "ni": ni, "ns": ns}
        if (seen := judged.seen) and judged.verdict.cause not in NO_BASELINE:
            values["severity"] = floor(seen.severity * 1e4) / 1e4
            values["health"] = floor(probability(seen.logit) * 1e4) / 1e4  # down, so that one below 0.5 stays so
            values["health_signal"] = floor(probability(seen.signal_logit) * 1e4) / 1e4
            values["health_residual"] = floor(probability(seen.residual_logit) * 1e4) / 1e4
        return values

    def _rest(self, window: Window) -> Step:
        if self._detector:
            self._detector.stopped()
        if self.maintenance:
            return self._finish(window, Verdict(State.STOPPED), None, False, {})
        # A drive's reading hovers about zero at rest.
        commanded = (self._given_rpm or 0) > tuning.MAX_SLIP * (self.machine.rpm or 1000)
        self._standing_s = self._standing_s + self._window_s if commanded else 0.0
        if self._given_rpm and self._standing_s > tuning.RAMP_S / 2 + self._window_s:
            event = self._announcer.standstill(self._given_rpm)
            return self._finish(window, Verdict(State.WARNING, Cause.STANDSTILL), event, False, {})
        event = self._announcer.stopped(self.alerts.longest_stop_h)
        return self._finish(window, Verdict(State.STOPPED), event, False, {})

    def _choose_band(self) -> None:
        self._slow = velocity_band_hz(self._speed_rpm or self.machine.min_rpm or self.machine.rpm) == SLOW_BAND_HZ

    def _finish(
        self,
        window: Window,
        verdict: Verdict,
        event: Event | None,
        running: bool,
        values: dict[str, Any],
        suspect: bool = False,
    ) -> Step:
        values["rms_g"] = floor(window.rms_g * 1e6) / 1e6
        values["peak_g"] = floor(window.peak_g * 1e6) / 1e6
        values["kurtosis"] = floor(window.kurtosis * 1e3) / 1e3
        values["velocity_mm_s"] = floor((window.slow_velocity_mm_s if self._slow else window.velocity_mm_s) * 1e4) / 1e4
        values["speed_rpm"] = self._speed_rpm if running else self._given_rpm
        reading = self._reading(verdict, values)
        event = event or self._announcer.sensor_sound(verdict.state)
        return Step(reading, event, window.features, window.samples, self._offset_s, running, suspect)

    def _sensor_fault(self, fault: SensorFault, samples: Floats) -> Step:
        reading = self._reading(Verdict(State.SENSOR_FAULT), {})
        return Step(reading, self._announcer.sensor_fault(fault), None, samples, self._offset_s, False)

    def _reading(self, verdict: Verdict, values: dict[str, Any]) -> Reading:
        values["state"], values["cause"] = verdict
        values["sensor"], values["state_code"] = self.sensor, STATE_CODES[verdict.state]
        values["condition"], values["maintenance"] = self._announcer.condition.verdict, self.maintenance
        values["model"], values["provisional"] = self._model_id, bool(self._model and self._model.provisional)
        return Reading.of(values)
