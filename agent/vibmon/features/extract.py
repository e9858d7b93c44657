"""A stream of samples, cut into windows and measured."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from vibmon import tuning
from vibmon.faults import FaultKind, SensorFault
from vibmon.features import kernels, quality
from vibmon.features.glitches import without_glitches
from vibmon.features.settings import GRAVITY_G, FeatureSettings, Floats
from vibmon.features.spectrum import hann
from vibmon.features.stretches import steady_running
from vibmon.features.velocity import SLOW_BAND_HZ, VELOCITY_BAND_HZ, velocity_weights
from vibmon.units import wrong_unit

BATCH_SAMPLES = 32_768  # measured at a time, so that the work stays in the processor's cache

STUCK = SensorFault(FaultKind.STUCK, "stuck: every sample has the same value. Check the sensor's wiring and power")


class Window(NamedTuple):
    samples: Floats  # (samples, axes) in g
    features: Floats  # (settings.size,)
    rms_g: float
    peak_g: float
    kurtosis: float
    velocity_mm_s: float
    slow_velocity_mm_s: float  # from 2 Hz, as for a machine below 600 rpm
    live_axes: int  # how many axes moved at all
    gravity_g: list[float]
    fault: SensorFault | None  # why none of the above can be trusted


class Extractor:
    """Turns samples, in pieces of any size, into whole windows counted from the first sample."""

    def __init__(self, settings: FeatureSettings) -> None:
        self.settings = settings
        self._partial = np.empty((settings.window, settings.axes), np.float32)
        self._filled = 0
        self._taper = hann(settings.segment)
        batch = max(1, BATCH_SAMPLES // settings.window)
        self._segments = np.empty((batch, settings.axes, settings.segments, settings.fft_length), np.float32)
        self._energy = float(self._taper @ self._taper)
        self._density = 2 / (settings.segments * settings.rate_hz * self._energy)
        hz = scipy.fft.rfftfreq(settings.fft_length, 1 / settings.rate_hz)
        weights = [velocity_weights(hz, band_hz) for band_hz in (VELOCITY_BAND_HZ, SLOW_BAND_HZ)]
        self._velocity = (self._density * np.array(weights)).astype(np.float32)

    def feed(self, samples: Floats) -> list[Window]:
        """The windows that `samples` `(samples, axes)` complete."""
        length = self.settings.window
        windows = []
        if self._filled:
            head, samples = samples[: self.samples_wanted], samples[self.samples_wanted :]
            self._keep(head)
            if self._filled < length:
                return []
            windows = self._windows(self._partial[None].copy())
            self._filled = 0
        whole = len(samples) // length * length
        stack = np.require(samples[:whole], np.float32, ["C", "W"]).reshape(-1, length, self.settings.axes)
        for start in range(0, len(stack), len(self._segments)):
            windows += self._windows(stack[start : start + len(self._segments)])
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

    def _windows(self, stack: Floats) -> list[Window]:
        features, levels = self._measure(stack)
        return list(map(self._check, stack, features, levels.tolist(), features[:, GRAVITY_G:].tolist()))

    def _measure(self, stack: Floats) -> tuple[Floats, np.ndarray]:
        """The features and levels of whole windows, or of one shorter stretch."""
        segments, taper = self._segments[: len(stack)], self._taper
        if stack.shape[1] < self.settings.window:
            taper = hann(stack.shape[1] * len(taper) // self.settings.window)
            taper *= math.sqrt(self._energy / (taper @ taper))
        moments = kernels.prepare(stack, taper, segments)
        spectra = scipy.fft.rfft(segments).view(np.float32)
        return kernels.summarise(spectra, moments, self.settings.band_bins, self._density, self._velocity)

    def _check(self, samples: Floats, features: Floats, levels: list[float], gravity_g: list[float]) -> Window:
        fault = None
        if not math.isfinite(sum(levels)):
            lost = np.mean(~np.isfinite(samples).all(axis=1))
            if lost and (mended := quality.bridge(samples)) is not None:
                return self._windows(mended[None])[0]
            fault = SensorFault(
                FaultKind.BAD_SAMPLES,
                f"bad samples: {lost:.1%} of a window were garbled, lost or NaN. Check the cable and the baud rate"
                if lost
                else "impossible values: far beyond any accelerometer's range. Check the wire format",
            )
        elif not levels[kernels.LIVE_AXES]:
            fault = STUCK
        elif unit := wrong_unit(gravity_g):
            fault = SensorFault(FaultKind.WRONG_UNIT, f"{unit}. Give the right unit, or the counts for each g")
        elif levels[kernels.RAIL_SHARE] >= tuning.CLIPPED_SHARE and (clipping := quality.clipping(samples)):
            fault = SensorFault(FaultKind.CLIPPING, clipping)
        elif self.settings.long or levels[kernels.IMPULSIVENESS_DB] > tuning.IMPACTS_DB / 2:
            samples, features, levels = self._refine(samples, features, levels)
        rms_g, peak_g, kurtosis, velocity, slow_velocity, _, live_axes, _ = levels
        return Window(
            samples, features, rms_g, peak_g, kurtosis, velocity, slow_velocity, int(live_axes), gravity_g, fault
        )

    def _refine(self, samples: Floats, features: Floats, levels: list[float]) -> tuple[Floats, Floats, list[float]]:
        """Measure again without glitches, and without the rest in a long window."""
        spiky = np.flatnonzero(self.settings.impulsiveness_db(features) > tuning.IMPACTS_DB / 2).tolist()
        mended = without_glitches(samples, spiky) if spiky else None
        whole = samples if mended is None else mended
        stretch = steady_running(whole) if self.settings.long else whole
        if stretch is samples:
            return samples, features, levels
        features, again = self._measure(stretch[None])
        return whole, features[0], again[0].tolist()
