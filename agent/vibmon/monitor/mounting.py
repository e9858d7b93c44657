"""Sensor faults that show only against earlier windows: a sensor that fell off, lost an axis or changed its scale."""

import math
from dataclasses import dataclass

import numpy as np

from vibmon import tuning
from vibmon.faults import FaultKind, SensorFault
from vibmon.features.extract import Window
from vibmon.features.kernels import SILENCE
from vibmon.features.settings import GRAVITY_G, FeatureSettings, Floats
from vibmon.monitor.model import Model
from vibmon.reading import AXIS_NAMES

HAS_GRAVITY_G = 0.5  # piezo sensors and some loggers remove it
MOUNTED_WINDOWS = 10  # of running in one position; until then it may be in someone's hand
RAIL_G = 1.9  # the end of the smallest common range, ±2 g
COARSE_G = 0.003  # a sensor with steps this large, such as one that prints two decimals, may hold still at rest
LONGEST_STILL_S = 3600.0  # but it flickers now and then
PUT_BACK = "Put it back, or run `vibmon relearn`"


@dataclass
class Mounting:
    gravity_g: list[float] | None = None
    steady_windows: int = 0
    live_axes: int = 0  # as many as the model knows, or all
    tilted_s: float = 0.0
    step_g: float = 0.0  # the smallest that the sensor was seen to take
    still_s: float = 0.0

    def holds_still(self, window: Window, window_s: float) -> bool:
        """Whether a window without any change is a coarse sensor at rest: it then reads gravity to a step or two."""
        self.still_s += window_s
        near = self.gravity_g and math.dist(self.gravity_g, window.gravity_g) <= max(
            3 * self.step_g, tuning.TILTED_G / 3
        )
        return bool(near) and self.step_g > COARSE_G and self.still_s < LONGEST_STILL_S

    def check(
        self, window: Window, settings: FeatureSettings, model: Model | None, running: bool
    ) -> SensorFault | None:
        """The fault, if there is one. A tilt that has not yet lasted shows only in `tilted_s`."""
        self.still_s = 0.0
        if not self.step_g:
            steps = np.abs(np.diff(window.samples, axis=0))
            self.step_g = float(steps[steps > 0].min())
        if model and self.steady_windows < MOUNTED_WINDOWS:
            self._adopt(model, window)
        if window.live_axes < (self.live_axes if model else settings.axes) and (
            fault := self._dead_axis(window, running)
        ):
            return fault
        moved = not self.gravity_g or math.dist(self.gravity_g, window.gravity_g) > max(tuning.MOVED_G, window.rms_g)
        if self.steady_windows < MOUNTED_WINDOWS:
            self.steady_windows = 0 if moved else self.steady_windows + running
            self.gravity_g = window.gravity_g
            return None
        self.tilted_s = self.tilted_s + settings.window_s if moved else 0.0
        if self.gravity_g and self.tilted_s >= tuning.SETTLE_S:
            return _displaced(self.gravity_g, window.gravity_g)
        return None

    def _adopt(self, model: Model, window: Window) -> None:
        """Take the position from the model, or from `window` if either lacks gravity."""
        learned = min(model.modes.centre[:, GRAVITY_G:].tolist(), key=lambda g: math.dist(g, window.gravity_g))
        comparable = min(math.hypot(*learned), 2 * math.hypot(*window.gravity_g)) > HAS_GRAVITY_G
        self.gravity_g = learned if comparable else window.gravity_g
        self.steady_windows = MOUNTED_WINDOWS
        quietest_db = model.settings.spectrum_db(model.modes.centre).min(axis=0).mean(axis=1)
        self.live_axes = int(np.sum(quietest_db > 10 * math.log10(3 * SILENCE)))

    def _dead_axis(self, window: Window, running: bool) -> SensorFault | None:
        axis = int(np.argmin(np.ptp(window.samples, axis=0)))
        name, value_g = AXIS_NAMES[axis], float(window.samples[0, axis])
        if abs(value_g) > RAIL_G:
            message = f"pinned: the {name} axis sits at {value_g:.3g} g. Check its wiring, or replace the sensor"
            return SensorFault(FaultKind.PINNED, message)
        if running and window.rms_g > 3 * self.step_g:  # beside faint shaking, a coarse sensor's axis may hold still
            message = f"stuck: the {name} axis does not change. Check the sensor's wiring and power"
            return SensorFault(FaultKind.STUCK, message)
        return None


def tilt(before_g: Floats | list[float], now_g: Floats | list[float]) -> SensorFault:
    degrees = math.degrees(2 * math.asin(min(math.dist(before_g, now_g) / 2, 1)))
    message = f"moved: gravity has turned by about {degrees:.0f}°, so the sensor fell off or was moved. {PUT_BACK}"
    return SensorFault(FaultKind.MOVED, message)


def _displaced(before_g: list[float], now_g: list[float]) -> SensorFault:
    """Turning a sensor keeps the size of gravity, and a new scale keeps its direction."""
    scale = math.hypot(*now_g) / max(math.hypot(*before_g), HAS_GRAVITY_G)
    aligned = math.dist([scale * g for g in before_g], now_g) < scale * tuning.TILTED_G
    if not (aligned and np.count_nonzero(before_g) and scale):
        return tilt(before_g, now_g)
    return SensorFault(
        FaultKind.SCALE_CHANGED,
        f"scale changed: every axis reads {scale:.2g} times what it did. Set the sensor's range as it was, or correct "
        "`counts_per_g`",
    )
