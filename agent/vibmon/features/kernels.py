"""The two passes around the FFT: samples to moments and tapered segments, then spectra to features."""

import numpy as np
from numpy.typing import NDArray

from vibmon.features.settings import AXIS_VELOCITY_DB, GRAVITY_G, LEVEL_DB, VELOCITY_DB, Floats
from vibmon.jit import vector_kernel

# Columns of `moments`, and of `levels`.
MEAN, VARIANCE, FOURTH, JERK_KURTOSIS, PEAK, AT_RAILS = range(6)
RMS_G, PEAK_G, KURTOSIS, VELOCITY_MM_S, SLOW_VELOCITY_MM_S, RAIL_SHARE, LIVE_AXES, IMPULSIVENESS_DB = range(8)

SILENCE = 1e-14  # added to every power, so that a still axis reads -140 dB and not minus infinity
DB = np.float32(10 / np.log(10))  # times the natural logarithm, which is quicker than the common one


@vector_kernel
def prepare(windows: Floats, taper: Floats, segments: Floats) -> NDArray[np.float64]:
    """Fill `segments` `(windows, axes, segments, fft_length)`, gravity removed; give `(windows, axes, 6)` moments."""
    count, length, axes = windows.shape
    moments = np.empty((count, axes, 6))
    wave = np.empty(length, np.float32)
    signed, unsigned = wave.view(np.int32), wave.view(np.uint32)
    for index in range(count):
        for axis in range(axes):
            total = 0.0
            for i in range(length):
                wave[i] = windows[index, i, axis]
            for i in range(length):
                total += wave[i]
            mean = np.float32(total / length)
            for i in range(length):
                wave[i] -= mean

            # Integer maxima vectorise where float ones do not. A float's bits, read as a signed integer, are
            # greatest at the top of the wave; read as unsigned, at the bottom.
            top, bottom = np.int32(0), np.uint32(0)
            for i in range(length):
                top, bottom = max(top, signed[i]), max(bottom, unsigned[i])
            high, low = np.int32(top).view(np.float32), np.uint32(bottom).view(np.float32)

            second = fourth = at_rails = jerk_second = jerk_fourth = np.float32(0)
            for i in range(length):
                square = wave[i] * wave[i]
                second += square
                fourth += square * square
                at_rails += np.float32((wave[i] == high) | (wave[i] == low))
            for i in range(length - 1):
                square = (wave[i + 1] - wave[i]) * (wave[i + 1] - wave[i])
                jerk_second += square
                jerk_fourth += square * square

            row = moments[index, axis]
            row[MEAN], row[PEAK], row[AT_RAILS] = mean, max(high, -low), at_rails / length
            row[VARIANCE], row[FOURTH] = second / length if jerk_second else 0, fourth / length
            row[JERK_KURTOSIS] = (length - 1) * float(jerk_fourth) / float(jerk_second) ** 2 if jerk_fourth else 3

            for part in range(segments.shape[2]):
                source, target = wave[part * (len(taper) // 2) :], segments[index, axis, part]
                for i in range(len(taper)):
                    target[i] = source[i] * taper[i]
                target[len(taper) :] = 0
    return moments


@vector_kernel
def summarise(
    spectra: Floats, moments: NDArray[np.float64], band_bins: NDArray[np.int64], density: float, velocity: Floats
) -> tuple[Floats, NDArray[np.float64]]:
    """Features and `(windows, 8)` levels. `spectra` has real and imaginary parts interleaved on its last axis.

    `density` turns a bin's power, summed over the segments, into g²/Hz, and the rows of `velocity` turn it into
    (mm/s)², in the usual band and in a slow machine's.
    """
    count, axes, parts, _ = spectra.shape
    bands = len(band_bins) - 1
    features = np.zeros((count, axes * (bands + 1) - LEVEL_DB), np.float32)
    levels = np.zeros((count, 8))
    power = np.empty(velocity.shape[1], np.float32)
    for index in range(count):
        row, level = features[index], levels[index]
        for axis in range(axes):
            power[:] = 0
            for part in range(parts):
                pairs = spectra[index, axis, part]
                for i in range(len(power)):
                    power[i] += pairs[2 * i] * pairs[2 * i] + pairs[2 * i + 1] * pairs[2 * i + 1]
            for band in range(bands):
                inside, total = power[band_bins[band] : band_bins[band + 1]], np.float32(0)
                for i in range(len(inside)):
                    total += inside[i]
                row[axis * bands + band] = DB * np.log(np.float32(total * density / len(inside) + SILENCE))
            total = slow = np.float32(0)
            for i in range(len(power)):
                total += power[i] * velocity[0, i]
                slow += power[i] * velocity[1, i]

            moment = moments[index, axis]
            row[axes * bands + axis] = 10 * np.log10(moment[JERK_KURTOSIS] / 3)
            row[AXIS_VELOCITY_DB + axis] = 10 * np.log10(total + SILENCE)
            row[GRAVITY_G + axis] = moment[MEAN]
            level[RMS_G] += moment[VARIANCE]
            if moment[VARIANCE] > 0:
                level[LIVE_AXES] += 1
                level[PEAK_G] = max(level[PEAK_G], moment[PEAK])
                level[KURTOSIS] = max(level[KURTOSIS], moment[FOURTH] / moment[VARIANCE] ** 2)
                level[VELOCITY_MM_S] = max(level[VELOCITY_MM_S], np.sqrt(total))
                level[SLOW_VELOCITY_MM_S] = max(level[SLOW_VELOCITY_MM_S], np.sqrt(slow))
                level[IMPULSIVENESS_DB] = max(level[IMPULSIVENESS_DB], row[axes * bands + axis])
                level[RAIL_SHARE] = max(level[RAIL_SHARE], moment[AT_RAILS])
        row[LEVEL_DB] = 10 * np.log10(level[RMS_G] + SILENCE)
        row[VELOCITY_DB] = 10 * np.log10(level[VELOCITY_MM_S] ** 2 + SILENCE)
        level[RMS_G] = np.sqrt(level[RMS_G])
    return features, levels
