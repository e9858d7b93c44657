"""A stream of samples, cut into windows and measured."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from vibmon.features import kernels, quality
from vibmon.features.settings import GRAVITY_G, FeatureSettings, Floats
from vibmon.features.spectrum import hann
from vibmon.features.velocity import velocity_weights
from vibmon.units import wrong_unit

BATCH_SAMPLES = 32_768  # measured at a time, so that the work stays in the processor's cache


class Window(NamedTuple):
    samples: Floats  # (samples, axes) in g
    features: Floats  # (settings.size,)
    rms_g: float
    peak_g: float
    kurtosis: float
    velocity_mm_s: float
    live_axes: int  # how many axes moved at all
    gravity_g: list[float]
    fault: str | None  # why none of the above can be trusted


class Extractor:
    """Turns samples, in pieces of any size, into whole windows counted from the first sample."""

    def __init__(self, settings: FeatureSettings) -> None:
        self.settings = settings
        self._partial = np.empty((settings.window, settings.axes), np.float32)
        self._filled = 0
        self._taper = hann(settings.segment)
        parts = 1 if settings.segment == settings.window else 3
        batch = max(1, BATCH_SAMPLES // settings.window)
        self._segments = np.empty((batch, settings.axes, parts, settings.fft_length), np.float32)
        self._density = 2 / (parts * settings.rate_hz * float(self._taper @ self._taper))
        hz = scipy.fft.rfftfreq(settings.fft_length, 1 / settings.rate_hz)
        self._velocity = (self._density * velocity_weights(hz)).astype(np.float32)

    def feed(self, samples: Floats) -> list[Window]:
        """The windows that `samples` `(samples, axes)` complete."""
        length = self.settings.window
        windows = []
        if self._filled:
            head, samples = samples[: self.samples_wanted], samples[self.samples_wanted :]
            self._keep(head)
            if self._filled < length:
                return []
            windows = self._measure(self._partial[None].copy())
            self._filled = 0
        whole = len(samples) // length * length
        stack = np.require(samples[:whole], np.float32, ["C", "W"]).reshape(-1, length, self.settings.axes)
        for start in range(0, len(stack), len(self._segments)):
            windows += self._measure(stack[start : start + len(self._segments)])
        self._keep(samples[whole:])
        return windows

    @property
    def samples_wanted(self) -> int:
        """How many more complete the next window."""
        return self.settings.window - self._filled

    def gap(self) -> None:
        """The stream broke: forget the unfinished window."""
        self._filled = 0

    def _keep(self, samples: Floats) -> None:
        self._partial[self._filled : self._filled + len(samples)] = samples
        self._filled += len(samples)

    def _measure(self, stack: Floats) -> list[Window]:
        segments = self._segments[: len(stack)]
        moments = kernels.prepare(stack, self._taper, segments)
        spectra = scipy.fft.rfft(segments).view(np.float32)
        features, levels = kernels.summarise(spectra, moments, self.settings.band_bins, self._density, self._velocity)
        return list(map(self._check, stack, features, levels.tolist(), features[:, GRAVITY_G:].tolist()))

    def _check(self, samples: Floats, features: Floats, levels: list[float], gravity_g: list[float]) -> Window:
        rms_g, peak_g, kurtosis, velocity_mm_s, rail_share, live_axes = levels
        fault = None
        if not math.isfinite(sum(levels)):
            lost = np.mean(~np.isfinite(samples).all(axis=1))
            if lost and (mended := quality.bridge(samples)) is not None:
                return self._measure(mended[None])[0]
            fault = (
                f"bad samples: {lost:.1%} of a window were garbled, lost or NaN. Check the cable and the baud rate"
                if lost
                else "impossible values: far beyond any accelerometer's range. Check the wire format"
            )
        elif not live_axes:
            fault = "stuck: every sample has the same value. Check the sensor's wiring and power"
        elif unit := wrong_unit(gravity_g):
            fault = f"{unit}. Give the right unit, or the counts for each g"
        elif rail_share >= quality.CLIPPED_SHARE:
            fault = quality.clipping(samples)
        return Window(samples, features, rms_g, peak_g, kurtosis, velocity_mm_s, int(live_axes), gravity_g, fault)
