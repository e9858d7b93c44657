"""The exponentially weighted moving average of how windows deviate from their modes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.features.settings import Floats
from vibmon.health.modes import Modes, distances, locate
from vibmon.jit import vector_kernel

MEDIAN_NOISE = 0.45  # the share of one window's variance that the median of three keeps


class Located(NamedTuple):
    features: Floats
    mode: int
    deviation: Floats


class Ewma:
    """Deviations are averaged, so the average carries across a change of mode or a sweep. It starts as a plain mean."""

    def __init__(self, modes: Modes) -> None:
        self._modes = modes
        self.features = np.zeros(modes.centre.shape[1], np.float32)
        self.deviation = np.zeros(modes.noise.shape[1], np.float32)
        self.mode = self.windows = 0
        self.kept_noise = 1.0  # the share of one window's variance that is left

    def locate(self, features: Floats) -> Located:
        return Located(features, *locate(self._modes, features))

    def add(self, window: Located) -> None:
        self.windows += 1
        weight = 1 / min(self.windows, tuning.AVERAGE_SPAN)
        self.kept_noise = (1 - weight) ** 2 * self.kept_noise + weight**2
        self.mode = window.mode
        blend(self.features, window.features, weight)
        blend(self.deviation, window.deviation, weight)

    def restart(self, windows: Sequence[Located], unanimous: slice) -> None:
        """Begin again from the median of a few `windows`, but for the `unanimous` features, which take the least."""
        features = np.array([window.features for window in windows])
        self.features[:] = np.median(features, axis=0)
        self.features[unanimous] = features[:, unanimous].min(axis=0)
        self.deviation[:] = np.median([window.deviation for window in windows], axis=0)
        self.mode, self.windows, self.kept_noise = windows[-1].mode, len(windows), MEDIAN_NOISE

    def distances(self) -> tuple[float, float, float, float]:
        return distances(self._modes, self.mode, self.deviation, self.kept_noise)

    def distances_to(self, window: Located) -> tuple[float, float, float, float]:
        return distances(self._modes, window.mode, window.deviation - self.deviation, 1 + self.kept_noise)


@vector_kernel
def blend(average: Floats, latest: Floats, weight: float) -> None:
    for i in range(len(average)):
        average[i] = (1 - weight) * average[i] + weight * latest[i]
