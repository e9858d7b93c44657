"""RMS velocity, as ISO 20816 measures it."""

import numpy as np
from numpy.typing import NDArray

from vibmon.units import Unit

VELOCITY_BAND_HZ, SLOW_BAND_HZ = (10.0, 1000.0), (2.0, 1000.0)
SLOW_RPM = 600  # below this the shaft's own tone lies under 10 Hz


def velocity_band_hz(rpm: float | None) -> tuple[float, float]:
    return SLOW_BAND_HZ if rpm and rpm < SLOW_RPM else VELOCITY_BAND_HZ


def velocity_weights(hz: NDArray[np.floating], band_hz: tuple[float, float] = VELOCITY_BAND_HZ) -> NDArray[np.float64]:
    """Weights for a PSD in g²/Hz at evenly spaced `hz`: the weighted sum is the mean square velocity in (mm/s)²."""
    low, high = band_hz
    step = hz[1] - hz[0]
    inside_hz = np.clip(np.minimum(hz + step / 2, high) - np.maximum(hz - step / 2, low), 0, None)
    return inside_hz * (Unit.MM_S2.per_g / (2 * np.pi * np.maximum(hz, low))) ** 2
