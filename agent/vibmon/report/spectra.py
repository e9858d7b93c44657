"""The plots of the bands that the verdict rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vibmon.features.settings import FeatureSettings
from vibmon.reading import AXIS_NAMES, Band, State, iso_time
from vibmon.report.plot import Mark, Numbers, Plot, Scale, Series, around
from vibmon.report.windows import Windows, columns
from vibmon.report.words import offset
from vibmon.snapshot import Spectrum
from vibmon.thinning import spaced

PSD_UNIT = "dB re 1 g²/Hz"
LEAST_COLUMNS = 100  # with fewer blocks than this, a spectrogram has room for each window
ROUND_HZ = (10, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)


def band_spectra(spectrum: Spectrum, bands: Sequence[Band]) -> Iterator[Plot]:
    """One for each axis, with the `bands` behind a warning shaded."""
    edges_hz, now, baseline = np.array(spectrum.edges_hz), np.array(spectrum.db), np.array(spectrum.baseline_db or [])
    hz = (edges_hz[:-1] + edges_hz[1:]) / 2
    x, y = Scale("Frequency (Hz)", hz[0], edges_hz[-1], "log"), around(PSD_UNIT, np.append(now, baseline))
    y = Scale(y.label, 10 * np.floor(y.low / 10), 10 * np.ceil(y.high / 10))  # so that a live plot holds still
    for index, axis in enumerate(AXIS_NAMES[: len(now)]):
        behind = [Series("baseline", hz, baseline[index], "pale", "broad")] if len(baseline) else []
        marks = tuple(Mark("", band.low_hz, State.WARNING, band.high_hz) for band in bands if band.axis == axis)
        words = "The shaded bands are behind the verdict." if marks else ""
        yield Plot(
            f"{axis} axis",
            words,
            x,
            replace(y, label=f"{axis} ({PSD_UNIT})"),
            (*behind, Series("now", hz, now[index])),
            marks,
        )


def spectrogram(settings: FeatureSettings, blocks: Sequence[Windows], dated: bool) -> Plot:
    """A column for each block or window, in order, with the axes' power summed."""

    def power(features: Numbers) -> Numbers:
        return np.exp(settings.spectrum_db(features) * np.float32(np.log(10) / 10)).sum(axis=1)

    at_s, summed = columns(blocks, power, len(blocks) < LEAST_COLUMNS)
    db = 10 * np.log10(summed.T)
    low, high = np.quantile(db, [0.01, 0.999])
    places = spaced(len(at_s), 2 if dated else 4)
    spell = (lambda at: iso_time(at)[:16].replace("T", " ")) if dated else offset
    times = tuple((place + 0.5, spell(at_s[place])) for place in places)
    rows = np.interp(ROUND_HZ, settings.band_edges_hz, np.arange(settings.bands + 1), np.nan, np.nan)
    return Plot(
        "Spectrogram",
        f"From {low:.0f} (black) to {high:.0f} {PSD_UNIT} (yellow). Level lines are tones, which move with the speed. "
        "A spreading glow is broadband noise.",
        Scale(f"Time ({'UTC' if dated else 'h:min:s'}), running only", 0, len(at_s), ticks=times),
        Scale("Frequency (Hz)", 0, settings.bands, ticks=tuple(zip(rows, map("{:,}".format, ROUND_HZ), strict=True))),
        heat=((db - low) / (high - low or 1)).clip(0, 1),
    )
