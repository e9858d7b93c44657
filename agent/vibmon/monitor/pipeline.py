"""Samples in, readings and events out. The daemon and `score` share it; it knows no port, clock, database or broker."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from vibmon.config import Alerts, Machine
from vibmon.faults import SensorFault
from vibmon.features.extract import Extractor, Window
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.monitor.condition import RANK, VelocityWatch
from vibmon.monitor.judge import Judge, Verdict
from vibmon.monitor.model import Model
from vibmon.monitor.motion import Motion
from vibmon.monitor.mounting import Mounting
from vibmon.monitor.news import News
from vibmon.reading import FLAGGED, STATE_CODES, Cause, Event, Reading, State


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
        memory: Mapping[str, Any] | None = None,
        *,
        machine: Machine | None = None,
    ) -> None:
        """`memory` takes up a stream where an earlier pipeline's `memory()` left it."""
        memory = memory or {}
        self.settings, self.alerts, self.sensor = settings, alerts, sensor
        self.maintenance = False
        self.machine = machine or Machine()
        self._speed_rpm: float | None = None
        self._window_s = settings.window / settings.rate_hz
        self._windows = 0
        self._extractor = Extractor(settings)
        self._motion = Motion(settings)
        self._mounting = Mounting(**memory.get("mounting", {}))
        self._velocity = VelocityWatch(**memory.get("velocity", {}))
        self._news = News(sensor, self._window_s, memory)
        self._load(model, model_id, memory.get("clusterer"), mid_stream=bool(memory))

    def memory(self) -> dict[str, Any]:
        return self._news.memory() | {
            "mounting": asdict(self._mounting),
            "velocity": asdict(self._velocity),
            "clusterer": self._judge and self._judge.clusterer.memory(),
        }

    def use(self, model: Model | None, model_id: int | None, fresh: bool = False) -> None:
        """Swap the model between two windows. `fresh` forgets the machine's condition and the sensor's position."""
        if fresh:
            self._news.forget_machine()
        if fresh or model:
            self._mounting = Mounting()
        self._news.condition.flagged_s = 0.0  # if the new model finds the machine healthy, that is the answer
        self._load(model, model_id, self.memory()["clusterer"], mid_stream=True)

    def adjust(self, alerts: Alerts, machine: Machine) -> None:
        self.alerts, self.machine = alerts, machine

    def set_maintenance(self, suspended: bool) -> None:
        self.maintenance = suspended

    def set_speed(self, rpm: float | None, given: bool) -> None:
        """The shaft's speed from now on: `given` by a PLC or drive, or else found from the vibration."""
        self._speed_rpm = rpm

    def resolve(self) -> None:
        """A person closed the open warning or alarm. It reopens if the fault is still there."""
        self._news.forget_machine()

    def open_condition(self, state: State, cause: Cause) -> None:
        """Open a warning that the model cannot see, and that therefore only a person closes."""
        self._news.condition.verdict = max(self._news.condition.verdict, state, key=RANK.__getitem__)

    @property
    def waits_for(self) -> str | None:
        """What would close the open warning or alarm."""
        return "the machine to run well again" if self._news.condition.verdict in FLAGGED else None

    def feed(self, samples: Floats) -> list[Step]:
        """A step for each window that `samples` `(samples, axes)` complete."""
        return list(map(self._step, self._extractor.feed(samples)))

    @property
    def samples_wanted(self) -> int:
        return self._extractor.samples_wanted

    def gap(self) -> None:
        """The stream broke: the next sample starts a window."""
        self._extractor.gap()

    def link_fault(self, fault: SensorFault | str) -> Step:
        """The step to report while no samples come."""
        cause = fault if isinstance(fault, str) else fault.message
        return self._sensor_fault(cause, np.zeros((0, self.settings.axes), np.float32), self._windows * self._window_s)

    def _load(self, model: Model | None, model_id: int | None, stream: list[float] | None, mid_stream: bool) -> None:
        self._model, self._model_id = model, model_id
        self._judge = Judge(model, mid_stream) if model else None
        if self._judge:
            self._judge.clusterer.restart(stream)
        self._news.place_fault(model)

    def _step(self, window: Window) -> Step:
        offset_s = self._windows * self._window_s
        self._windows += 1
        if window.fault:
            return self._sensor_fault(window.fault, window.samples, offset_s)
        running = self._motion.running(window.features, self._model)
        if fault := self._mounting.check(window, self._model, running, self._window_s):
            return self._sensor_fault(fault, window.samples, offset_s)

        indexes: dict[str, Any] = {}
        verdict, event = Verdict(State.UNFAMILIAR if self._model else State.LEARNING), None
        if self._mounting.tilted_s:  # being handled, perhaps: neither judged nor learned
            running = False
        elif running:
            if self._judge:
                indexes = self._judge.cluster(window.features)
                verdict = self._judge.judge(window.features, indexes["ni"], self.alerts.sensitivity)
            verdict, event = self._conclude(verdict, window.velocity_mm_s)
        else:
            verdict, event = Verdict(State.STOPPED), self._rest()

        reading = self._reading(
            verdict.state,
            mode=verdict.mode,
            severity=_rounded(verdict.severity),
            health=_rounded(verdict.health),
            health_signal=_rounded(verdict.health_signal),
            health_residual=_rounded(verdict.health_residual),
            rms_g=_rounded(window.rms_g, 1e6),
            peak_g=_rounded(window.peak_g, 1e6),
            kurtosis=_rounded(window.kurtosis, 1e3),
            velocity_mm_s=_rounded(window.velocity_mm_s),
            **indexes,
        )
        event = event or self._news.sensor_sound(verdict.state)
        return Step(reading, event, window.features, window.samples, offset_s, running)

    def _conclude(self, verdict: Verdict, velocity_mm_s: float) -> tuple[Verdict, Event | None]:
        """Apply maintenance and the velocity limits to the model's verdict."""
        if self.maintenance:
            return Verdict(State.UNFAMILIAR, verdict.mode) if verdict.state in FLAGGED else verdict, None
        limits, over_limit = self.alerts.velocity_limits_mm_s, None
        state = self._velocity.state(velocity_mm_s, limits, self._window_s)
        if state and RANK[state] > RANK.get(verdict.state, 0):
            verdict = verdict._replace(state=state, health=verdict.health if verdict.state in FLAGGED else None)
            limit = limits[state is State.ALARM]
            over_limit = f"Velocity is {velocity_mm_s:.1f} mm/s, above the {state} limit of {limit:g} mm/s."
        return verdict, self._news.running(verdict, self._judge, over_limit)

    def _rest(self) -> Event | None:
        if self._judge:
            self._judge.stopped()
        self._velocity = VelocityWatch()
        return None if self.maintenance else self._news.stopped(self.alerts.longest_stop_h)

    def _sensor_fault(self, cause: str, samples: Floats, offset_s: float) -> Step:
        return Step(self._reading(State.SENSOR_FAULT), self._news.sensor_fault(cause), None, samples, offset_s, False)

    def _reading(self, state: State, **values: Any) -> Reading:
        return Reading(
            sensor=self.sensor,
            state=state,
            state_code=STATE_CODES[state],
            condition=self._news.condition.verdict,
            speed_rpm=self._speed_rpm,
            model=self._model_id,
            provisional=bool(self._model and self._model.provisional),
            maintenance=self.maintenance,
            **values,
        )


def _rounded(value: float | None, scale: float = 1e4) -> float | None:
    """Down to a whole number of 1 / `scale`, so that a health below 0.5 stays below it."""
    return None if value is None else math.floor(value * scale) / scale
