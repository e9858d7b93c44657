"""Whether the machine is running."""

from collections import deque

import numpy as np

from vibmon import tuning
from vibmon.features.extract import Window
from vibmon.features.rest import only_sensor_noise
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.features.stretches import levels_db, steady_running
from vibmon.monitor.model import Model


class Motion:
    def __init__(self, settings: FeatureSettings) -> None:
        self._settings = settings
        self._quiet: deque[Floats] = deque(maxlen=tuning.STEADY_WINDOWS)
        self._rest_db: float | None = None  # of the last window, if that was at rest
        self._struck_s = 0.0

    def running(self, window: Window, model: Model | None, healthy_mode: int | None) -> bool:
        if not self._moves(window.features, model, healthy_mode):
            self._rest_db, self._struck_s = window.features.item(LEVEL_DB), 0.0
            return False
        if self._rest_db is not None and self._struck_s < tuning.RAMP_S:
            self._struck_s += self._settings.window_s
            measured = steady_running(window.samples) if self._settings.long else window.samples
            between_db = np.quantile(levels_db(measured), 0.25)  # between blows it is as quiet as ever
            level_db = window.features.item(LEVEL_DB)
            if between_db < min(self._rest_db + tuning.LEVEL_DRIFT_DB, level_db - 2 * tuning.LEVEL_DRIFT_DB):
                return False
        self._rest_db = None
        return True

    def _moves(self, features: Floats, model: Model | None, healthy_mode: int | None) -> bool:
        level_db = features.item(LEVEL_DB)
        if model and not model.stopped_db < level_db < model.running_db - tuning.LEVEL_DRIFT_DB:
            self._quiet.clear()
            return level_db > model.stopped_db
        # The level alone cannot say: a fault can make a machine quieter, but leaves it some tones.
        if self._quiet and abs(level_db - self._quiet[-1].item(LEVEL_DB)) > tuning.START_DB:
            self._quiet.clear()
        self._quiet.append(features)
        mean = np.mean(self._quiet, axis=0)
        at_rest = self._rest_db is not None
        if only_sensor_noise(self._settings, mean, len(self._quiet), model.tones_db if model else 0, at_rest):
            return False
        if not model or model.provisional or level_db > model.running_db - tuning.REST_DB:
            return True
        # So faint a thing is a neighbour, unless it has this machine's own tones, as when a belt is lost.
        if at_rest and len(self._quiet) < min(tuning.STEADY_WINDOWS, tuning.SETTLE_S / self._settings.window_s):
            return False  # in a coast-down, one order of the shaft passes another's place
        mode = int(model.modes.share.argmax()) if healthy_mode is None else healthy_mode
        return model.tones.correlation(self._settings.spectrum_db(mean), mode) > tuning.SAME_TONES**3
