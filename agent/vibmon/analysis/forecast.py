"""The running time left until the alarm level, from the trend of severity and health. See docs/forecast.md."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from vibmon.reading import ALARM_SEVERITY
from vibmon.snapshot import Forecast

HEALTHY_SEVERITY = 0.7  # healthy machines drift about below this, and a rise there says nothing
BLOCKS = 8  # a look-back is cut into this many medians, which hides knocks and the likeness of neighbouring points
LOOK_BACK_GROWTH = 1.3
MIN_FIT = 0.85  # R² of a line through the blocks: noise reaches it once in 1,000, and a single step stops at 0.76
MIN_RISE = 0.1  # over the highest level before the look-back, so that a daily swing is no trend
REPAIR_SHARE = 0.5  # a lasting fall to this share of an unhealthy level is a repair
SWING_H = 24.0  # severity swings with the day's load and warmth, and a crest reaches the alarm level first
SEVERITY_NOISE = 0.05  # of a ten-minute mean
MARGIN = 2.0  # wear speeds up and slows down, which no fit to the past can show
STALE_H = 1.0


def forecast(running_h: ArrayLike, health: ArrayLike, severity: ArrayLike) -> Forecast:
    """From series that are oldest first. `running_h` counts up; the others are NaN where there was no verdict."""
    series = np.array([running_h, health, severity], float)
    judged = series[:, np.isfinite(series).all(axis=0)]
    hours, _, severities = judged
    if len(hours) < BLOCKS or series[0, -1] - hours[-1] > STALE_H:
        return Forecast("No forecast: too little recent running has been judged.")
    steady = np.median(sliding_window_view(severities, 3), axis=1)  # steady[i] ends at point i + 2
    if steady[-1] >= ALARM_SEVERITY:
        return Forecast("No forecast: severity is at the alarm level already.")
    start = _after_repair(steady)
    if len(hours) - start < BLOCKS:
        return Forecast("No forecast: severity fell, as after a repair, and the trend starts anew.")
    if steady[-1] < HEALTHY_SEVERITY:
        return Forecast("No trend toward an alarm: severity is in the healthy range.")
    slopes = np.array(list(_rising_slopes(judged[:, start:])))
    if not len(slopes):
        return Forecast("No trend toward an alarm: severity is raised, but not rising steadily.")
    likely_h = float((ALARM_SEVERITY - steady[-1]) / np.median(slopes))
    crest = steady[start:][hours[start + 2 :] > hours[-1] - SWING_H].max() + SEVERITY_NOISE
    soonest_h = float(max(ALARM_SEVERITY - crest, 0) / slopes.max() / MARGIN)
    latest_h = float((ALARM_SEVERITY - steady[-1] + SEVERITY_NOISE) / np.median(slopes) * MARGIN)
    return Forecast(_in_words(soonest_h, likely_h, latest_h), soonest_h, likely_h, latest_h)


def _after_repair(steady: np.ndarray) -> int:
    """The first point after the last fall that held for `BLOCKS` points, or holds until now."""
    ahead = sliding_window_view(np.append(steady, np.zeros(BLOCKS - 1)), BLOCKS).max(axis=1)
    fell = np.flatnonzero((steady[:-2] > HEALTHY_SEVERITY) & (ahead[2:] < REPAIR_SHARE * steady[:-2]))
    return int(fell[-1]) + 3 if len(fell) else 0


def _rising_slopes(series: np.ndarray) -> Iterator[float]:
    """Severity per hour over each look-back in which it climbs steadily to a new high while health falls."""
    longest = series.shape[1] // BLOCKS
    tries = 1 + int(np.log(longest) / np.log(LOOK_BACK_GROWTH))
    for points in BLOCKS * np.unique(np.geomspace(longest, 1, tries).round().astype(int)):
        hours, health, severity = np.median(series[:, -points:].reshape(3, BLOCKS, -1), axis=2)
        health_agrees = health[-1] < health[0] or health[-1] < 0.5  # it cannot fall on once it is near 0
        rose = severity[-1] > severity[0] + MIN_RISE and hours[-1] > hours[BLOCKS // 2]
        if not (rose and health_agrees and np.corrcoef(hours, severity)[0, 1] > MIN_FIT**0.5):
            continue
        slope, lately = (np.polyfit(hours[first:] - hours[-1], severity[first:], 1)[0] for first in (0, BLOCKS // 2))
        earlier_high = np.quantile(np.append(series[2, :-points], severity[0]), 0.95)
        if severity[-1] > earlier_high + MIN_RISE and lately > slope / 2:
            yield (slope + lately) / 2


def _in_words(soonest_h: float, likely_h: float, latest_h: float) -> str:
    size_h, unit = (24, "days") if likely_h >= 48 else (1, "hours")
    soonest, likely, latest = (round(float(f"{hours / size_h:.2g}"), 1) for hours in (soonest_h, likely_h, latest_h))
    return f"At this trend the alarm comes in {soonest:g} to {latest:g} running {unit}, most likely {likely:g}."
