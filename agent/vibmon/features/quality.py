"""Whether a window can be trusted, and the mending of one with a few samples missing."""

import numpy as np

from vibmon import tuning
from vibmon.features.settings import Floats

MAX_MISSING_SHARE = 0.01  # of a window; one sample is always bridged
MAX_MISSING = 400  # bounds the size of the equations
PREDICTOR_ORDER = 16  # enough to follow a floor with several tones and resonances
FINE_LEVELS = 64  # a signal that spans fewer steps of the converter sits at its extremes without being clipped


def bridge(window: Floats) -> Floats | None:
    """A copy of `window` `(samples, axes)` with its missing samples filled in; None if there are too many.

    A straight line across a gap is a click, which lifts every quiet band. The values that a linear predictor finds
    least surprising follow the window's own spectrum instead.
    """
    lost = ~np.isfinite(window).all(axis=1)
    missing, present = np.flatnonzero(lost), np.flatnonzero(~lost)
    if len(missing) > np.clip(MAX_MISSING_SHARE * len(window), 1, MAX_MISSING):
        return None
    mended = window.copy()
    for column in mended.T:
        mean = column[present].mean(dtype=float)
        wave = np.where(lost, 0, column - mean)
        spans = np.lib.stride_tricks.sliding_window_view(np.where(lost, np.nan, wave), PREDICTOR_ORDER + 1)
        whole = spans[np.isfinite(spans).all(axis=1)]
        predictor = np.append(-np.linalg.lstsq(whole[:, :-1], whole[:, -1], rcond=1e-4)[0], 1)
        surprise = np.correlate(predictor, predictor, "full")
        lags = np.abs(missing[:, None] - missing)
        coupling = np.append(surprise[PREDICTOR_ORDER:], 0)[np.minimum(lags, PREDICTOR_ORDER + 1)]
        column[missing] = mean + np.linalg.solve(coupling, -np.convolve(wave, surprise, "same")[missing])
    return mended


def clipping(window: Floats) -> str | None:
    """In words, how `window` is clipped; None if it is not."""
    for column in window.T:
        values, counts = np.unique(column, return_counts=True)
        share = (counts[0] + counts[-1]) / len(column)
        finely_stepped = len(values) > 1 and np.ptp(values) > FINE_LEVELS * np.diff(values).min()
        slammed = len(values) > 1 and np.ptp(values) > 3.8  # both rails of the smallest common range, ±2 g
        # Several flat tops: just one is a sensor that stuck in mid-window.
        flats = (column[1:] == column[:-1]) & np.isin(column[1:], values[[0, -1]])
        flat_topped = np.count_nonzero(flats[1:] > flats[:-1]) > 1
        if share >= tuning.CLIPPED_SHARE and flat_topped and (finely_stepped or slammed):
            return (
                f"clipping: {share:.0%} of the samples sit at the limits, {values[0]:.3g} and {values[-1]:.3g} g. "
                "Check the machine, then set the sensor to a wider range"
            )
    return None
