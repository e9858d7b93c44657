"""A change in the spectrum, as bands and in words."""

from itertools import groupby

import numpy as np

from vibmon.features.settings import FeatureSettings, Floats
from vibmon.reading import AXIS_NAMES, Band

MAX_BANDS = 3  # more are not read
STANDS_OUT = 0.5  # a band is named if it has this share of the largest band's significance


def changed_bands(settings: FeatureSettings, now: Floats, baseline: Floats, significance: Floats) -> tuple[Band, ...]:
    """The most significant stretches of neighbouring bands, largest change first. All three are feature vectors."""
    now_db, baseline_db, weights = (settings.spectrum_db(vector) for vector in (now, baseline, significance))
    signs = np.sign(now_db - baseline_db) * (weights >= STANDS_OUT * weights.max())
    edges = settings.band_edges_hz
    found = []
    for axis in range(settings.axes):
        for sign, group in groupby(range(settings.bands), signs[axis].__getitem__):
            bands = list(group)
            if sign:
                after, before = (10 ** (db[axis, bands] / 10) @ np.diff(edges)[bands] for db in (now_db, baseline_db))
                low_hz, high_hz, change_db = edges[bands[0]], edges[bands[-1] + 1], 10 * np.log10(after / before)
                band = Band(AXIS_NAMES[axis], *(round(float(x), 1) for x in (low_hz, high_hz, change_db)))
                found.append((float(np.linalg.norm(weights[axis, bands])), band))
    strongest = [band for _, band in sorted(found, key=lambda pair: -pair[0])[:MAX_BANDS]]
    return tuple(sorted(strongest, key=lambda band: -abs(band.change_db)))


def describe(band: Band) -> str:
    way = "up" if band.change_db > 0 else "down"
    return f"{band.axis} axis {way} {abs(band.change_db):.1f} dB at {band.low_hz:.0f}–{band.high_hz:.0f} Hz"
