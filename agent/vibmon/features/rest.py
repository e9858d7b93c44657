"""What a machine at rest looks like: a smooth spectrum, without tones or resonances."""

import math
from functools import cache

import numpy as np

from vibmon import tuning
from vibmon.features.settings import FeatureSettings, Floats

PASSBAND = 0.4  # of the sample rate; above it the sensor's own filter shapes the noise
HANN_BINS = 1.94  # neighbouring bins of a Hann window's spectrum are alike: this many count as one


def structure_db(settings: FeatureSettings, features: Floats, windows: float) -> tuple[float, float]:
    """Confidence limits on the RMS height of tones and resonances above a smooth curve, in a mean of `windows`."""
    bands, smooth, variance = _smooth_curves(settings)
    spectra = settings.spectrum_db(features)[:, bands]
    noise = variance / windows
    lasting = float(np.mean((spectra - spectra @ smooth @ smooth.T) ** 2 - noise))
    chance = tuning.NOISE_SIGMAS * math.sqrt(2 * HANN_BINS * float(np.mean(noise**2)) / spectra.size)
    return math.sqrt(max(lasting - chance, 0)), math.sqrt(max(lasting + chance, 0))


def only_sensor_noise(
    settings: FeatureSettings, features: Floats, windows: float, tones_db: float, in_doubt: bool = True
) -> bool:
    """Whether the mean of so many `windows` is smooth and very low, or surely lacks a machine's `tones_db`.

    `in_doubt` is the answer for a very low one that is too noisy to tell.
    """
    least_db, greatest_db = structure_db(settings, features, windows)
    if settings.spectrum_db(features).mean() < tuning.SENSOR_NOISE_DB:
        return least_db < tuning.SMOOTH_DB and (in_doubt or greatest_db < 1.5 * tuning.SMOOTH_DB)
    return greatest_db < min(tuning.SMOOTH_DB, tones_db / 2)


@cache
def _smooth_curves(settings: FeatureSettings) -> tuple[slice, Floats, Floats]:
    """The bands to look at, an orthonormal basis of the cubics over them, and the variance of noise in each, in dB².

    The lowest two hold drift.
    """
    bands = slice(2, int(np.searchsorted(settings.band_centres_hz, PASSBAND * settings.rate_hz)))
    cubics = np.vander(np.linspace(-1, 1, bands.stop - bands.start), 4)
    averaged = settings.segments * (1 + (np.diff(settings.band_bins)[bands] - 1) / HANN_BINS)
    trigamma = 1 / averaged + 1 / (2 * averaged**2) + 1 / (6 * averaged**3)  # the variance of a log-gamma variable
    return bands, np.linalg.qr(cubics)[0].astype(np.float32), ((10 / np.log(10)) ** 2 * trigamma).astype(np.float32)
