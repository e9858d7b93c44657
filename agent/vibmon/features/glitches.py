"""Lone misread samples, as from a torn read of a sensor's registers: additive outliers of an autoregression."""

import numpy as np

from vibmon import tuning
from vibmon.features.settings import Floats

ORDER = 8
MAX_GLITCHES = 8  # in a window; a damaged bearing strikes more often than that
LEAST_GLITCH_G = 0.05  # a coarse sensor's flicker is smaller


def without_glitches(window: Floats, axes: list[int]) -> Floats | None:
    """A copy of `window` `(samples, axes)` with the glitches on those `axes` taken out; None if there are none.

    An impact rings on, and shows on every axis. A glitch is one sample of one axis.
    """
    found = [(at, axis, size_g) for axis in axes for at, size_g in _outliers(window[:, axis])]
    places = np.array([at for at, _, _ in found], int)
    lone = [glitch for glitch in found if np.count_nonzero(np.abs(places - glitch[0]) <= 1) == 1]
    if not 0 < len(lone) <= min(MAX_GLITCHES, len(window) // 64):
        return None
    mended = window.copy()
    for at, axis, size_g in lone:
        mended[at, axis] -= size_g
    return mended


def _outliers(column: Floats) -> list[tuple[int, float]]:
    """Each one's place and size, or none at all if anything that rings stands out as well."""
    wave = column - column.mean(dtype=float)
    lags = np.array([wave[: len(wave) - lag] @ wave[lag:] for lag in range(ORDER + 1)])
    order = np.arange(ORDER)
    whitener = np.append(1, -np.linalg.solve(lags[np.abs(order[:, None] - order)], lags[1:]))  # Yule-Walker
    # At each sample, the size of the outlier that would best explain the prediction errors around it.
    shape = np.correlate(whitener, whitener, "full") / (whitener @ whitener)
    sizes = np.convolve(wave, shape, "valid")
    limit = max(tuning.GLITCH_SIGMAS * np.median(np.abs(sizes)) / 0.6745, LEAST_GLITCH_G)
    found: list[tuple[int, float]] = []
    for _ in range(MAX_GLITCHES + 1):  # `sizes` leaves out the outermost samples, which have too few neighbours
        at = int(np.argmax(np.abs(sizes)))
        if abs(size_g := float(sizes[at])) < limit:
            return found
        first, last = max(at - ORDER, 0), min(at + ORDER + 1, len(sizes))
        sizes[first:last] -= size_g * shape[first - at + ORDER : last - at + ORDER]
        if np.abs(sizes[max(at - 1, 0) : at + 2]).max() > max(limit, abs(size_g) / 4):
            break
        found.append((at + ORDER, size_g))
    return []
