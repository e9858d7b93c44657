"""A machine's tones, and what they tell of its speed: a new speed stretches them all along the frequency axis."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.health.modes import Modes

RATIOS = 1.01 ** np.arange(-70, 71)  # speeds tried, from half to twice a mode's


class Match(NamedTuple):
    mode: int
    ratio: float  # of the speed to that mode's


class Tones:
    """The tones of a model's modes. Spectra are `(axes, bands)`, in dB."""

    def __init__(self, settings: FeatureSettings, modes: Modes) -> None:
        self._modes = modes
        self._centres_hz = settings.band_centres_hz
        self._spectra = settings.spectrum_db(modes.centre)
        self._floors = floor(self._spectra)
        self._patterns = _unit_rows(_tones(self._spectra))
        self._where = self._band_at(RATIOS[:, None] * self._centres_hz)

    def matches(self, spectrum: Floats) -> list[Match]:
        """The modes whose tones `spectrum` has at some speed, the best fit first."""
        fits = self._fits(spectrum)
        # Of two equal fits, the nearer speed is right: every other harmonic also fits half or twice the speed.
        distance = (RATIOS != 1) + np.abs(np.log(RATIOS)) / (2 * tuning.MAX_SLIP)
        misfits = (1 - fits) * tuning.STRETCH_GAIN ** distance[:, None]
        best = misfits.argmin(axis=0)
        modes = [int(mode) for mode in np.argsort(misfits.min(axis=0)) if fits[best[mode], mode] > tuning.SAME_TONES]
        return [Match(mode, float(RATIOS[best[mode]])) for mode in modes]

    def correlation(self, spectrum: Floats, mode: int) -> float:
        """Of the tones, where they stand and however loud."""
        return float(_unit_rows(_tones(spectrum)[None])[0] @ self._patterns[mode])

    def same_speed(self, mode: int, other: int) -> bool:
        return mode == other or float(self._patterns[mode] @ self._patterns[other]) > tuning.SAME_TONES

    def predict(self, match: Match) -> tuple[Floats, Floats]:
        """The least and the greatest healthy spectrum at that speed.

        The tones move, while the floor, which the machine's resonances shape, stays. Where in its band a tone stood
        is not known, and neither is how much of the rise with speed applies.
        """
        mode, ratio = match
        where = self._band_at(self._centres_hz / ratio)
        spectrum, base = self._spectra[mode], self._floors[mode]
        moved = [_at(spectrum, where + side) for side in (-0.5, 0, 0.5)]
        on_floor = base + np.array(moved) - _at(base, where)
        gain_db = tuning.DB_PER_DECADE * np.log10(ratio)
        options = np.concatenate([moved, on_floor])
        unheard = np.where(where < len(where) - 1.5, 0, np.inf)  # what comes down from beyond the top band
        return options.min(axis=0) + min(gain_db, 0) - unheard, options.max(axis=0) + max(gain_db, 0)

    @cached_property
    def variable_speed(self) -> bool:
        """Whether the baseline shows a machine that is meant to change speed.

        It does if modes whose tones differ by more than slip also differ in level. A fan that creeps up to speed as
        it warms does not.
        """
        share, level_db = self._modes.share, self._modes.centre[:, LEVEL_DB]
        slip = np.abs(RATIOS - 1) < tuning.MAX_SLIP
        slipped = np.array([self._fits(spectrum)[slip].max(axis=0) for spectrum in self._spectra])
        other = (slipped < tuning.SAME_TONES) & (np.abs(level_db - level_db[:, None]) > tuning.DAMAGE_DB)
        return bool(share @ other @ share > 4 * tuning.RARE_SHARE)

    def _band_at(self, hz: np.ndarray) -> np.ndarray:
        return np.interp(hz, self._centres_hz, np.arange(len(self._centres_hz)))

    def _fits(self, spectrum: Floats) -> Floats:
        """`(ratios, modes)`: the correlation of each mode's tones with the spectrum's, slowed down by each ratio."""
        return _unit_rows(_at(_tones(spectrum), self._where).swapaxes(0, 1)) @ self._patterns.T


def lost_share(spectrum: Floats, before: Floats) -> float:
    """Of the tones in `before`, the share that is gone. Damage adds to a machine's tones; a new speed removes them."""
    heights = np.maximum(before - floor(before) - tuning.TONE_DB, 0)
    lost = np.clip(before - spectrum - tuning.LEVEL_DRIFT_DB, 0, heights)
    return float(lost.sum() / max(heights.sum(), tuning.TONE_DB))


def floor(spectrum: Floats) -> Floats:
    bands = spectrum.shape[-1]
    first = np.clip(np.arange(bands) - tuning.FLOOR_BANDS // 2, 0, bands - tuning.FLOOR_BANDS)
    return np.sort(spectrum[..., first[:, None] + np.arange(tuning.FLOOR_BANDS)])[..., tuning.FLOOR_BANDS // 3]


def _at(values: Floats, where: np.ndarray) -> Floats:
    """`(axes, bands)` interpolated at fractional band numbers."""
    below = np.clip(where.astype(int), 0, values.shape[1] - 2)
    between = np.clip(where - below, 0, 1).astype(np.float32)
    return values[:, below] + between * (values[:, below + 1] - values[:, below])


def _tones(spectrum: Floats) -> Floats:
    noise_db = floor(spectrum) + tuning.LEVEL_DRIFT_DB
    whole, noise = (10 ** (tuning.TONE_EXPONENT / 10 * db) for db in (spectrum, noise_db))
    return np.maximum(whole - noise, 0)


def _unit_rows(tones: Floats) -> Floats:
    rows = tones.reshape(len(tones), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
