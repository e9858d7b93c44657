"""Spectra in which a line can be told from the noise around it."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len, rfft
from scipy.special import gammainccinv  # scipy.fft has loaded it already

from vibmon.features.spectrum import hann

MIN_CYCLES = 6  # a Hann line is four bins wide, so closer lines leave no noise floor between them
FLOOR_BINS = 64  # the floor is a median of this many bins: steady to about 1 dB, and local enough to follow a slope
PADDING = 2  # points for each bin; a line between two points then loses 0.35 dB at most
HANN_BINS = 1.5  # the taper's noise bandwidth
CHANCE = 3e-4  # that noise alone makes one bin count as a line
PRECISION_BINS = 0.3  # how far noise and the grid can move a line's peak
LEAST_DOUBT_BINS = 0.05  # of a line far above the noise, for wander and the interpolation
VALLEY = 4  # a peak stands this far above the spectrum on both sides; a slope or a resonance does not
MIN_FRAME = 16
BATCH = 4  # frames that the FFT works on side by side; more only take memory
TINY = float(np.finfo(np.float32).tiny)


def frame_length(samples: int, wanted: float) -> int:
    return min(samples, next_fast_len(max(round(min(wanted, samples)), MIN_FRAME), real=True))


def cut_frames(signal: np.ndarray, length: int) -> np.ndarray:
    """Frames that overlap by about half and cover `signal`, each without its mean: (frames, length)."""
    starts = np.linspace(0, len(signal) - length, round(2 * len(signal) / length) - 1).astype(int)
    frames = sliding_window_view(signal, length)[starts]
    return frames - frames.mean(axis=1, keepdims=True)


def median(values: np.ndarray) -> np.ndarray:
    """Along the last axis. On short rows `np.median` takes five times as long, and this is called by the thousand."""
    ordered, count = np.sort(values), values.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)


def running_median(power: np.ndarray) -> np.ndarray:
    """Of the `FLOOR_BINS` around each point of padded spectra, (..., points)."""
    points = power.shape[-1]
    span = min(PADDING * FLOOR_BINS, points)
    medians = median(sliding_window_view(power, span, axis=-1)[..., :: span // 4, :])
    last = medians.shape[-1] - 1
    at = np.clip((np.arange(points) - span // 2) / (span // 4), 0, last)
    before = at.astype(int)
    low, high = medians[..., before], medians[..., np.minimum(before + 1, last)]
    return np.asarray(low + (at - before) * (high - low))


@dataclass(frozen=True)
class Spectrum:
    """Squared amplitudes, averaged over frames: a sine of amplitude A peaks at A²."""

    bin_hz: float  # the resolution: one over a frame's duration
    power: np.ndarray
    floor: np.ndarray  # the mean that noise alone gives each point
    line_ratio: float  # power over floor from which a point counts as a line

    @classmethod
    def of(cls, tapered: np.ndarray, bin_hz: float, top_hz: float) -> Self:
        """The spectrum up to `top_hz` of Hann-tapered frames, (frames, length)."""
        count, length = tapered.shape
        points = PADDING * (int(top_hz / bin_hz) + FLOOR_BINS // 2)
        batches = (rfft(tapered[at : at + BATCH], PADDING * length)[:, :points] for at in range(0, count, BATCH))
        power = reduce(np.add, (np.square(np.abs(each), dtype=float).sum(axis=0) for each in batches))
        power *= (4 / length) ** 2 / count
        # Noise is gamma distributed. Counting only frames that do not overlap errs on the safe side.
        freedom = (count + 1) / 2
        middle, rare = gammainccinv(freedom, [0.5, CHANCE]) / freedom
        return cls(bin_hz, power, running_median(power) / middle + TINY, float(rare))

    @classmethod
    def welch(cls, signal: np.ndarray, rate_hz: float, frame_s: float, top_hz: float) -> Self:
        length = frame_length(len(signal), frame_s * rate_hz)
        return cls.of(cut_frames(signal, length) * hann(length), rate_hz / length, top_hz)

    @property
    def step_hz(self) -> float:
        return self.bin_hz / PADDING

    @cached_property
    def hz(self) -> np.ndarray:
        return np.arange(len(self.power)) * self.step_hz

    @property
    def psd(self) -> np.ndarray:
        return self.power / (2 * HANN_BINS * self.bin_hz)

    def ratio(self, hz: np.ndarray) -> np.ndarray:
        """Power over the floor; 0 beyond the spectrum."""
        return np.interp(hz, self.hz, self._ratio, right=0)

    def amplitude(self, hz: np.ndarray) -> np.ndarray:
        """What stands above the floor; 0 beyond the spectrum."""
        return np.sqrt(np.interp(hz, self.hz, self._excess, right=0))

    def line_rms(self, hz: float, within_hz: float) -> float:
        """The RMS of a line that may have wandered by `within_hz` to either side, or 0 if none stands there."""
        near = self._near(hz, within_hz)
        power, floor = self.power[near], self.floor[near]
        return _rms(max((power - floor).sum(), 0)) if np.any(power > self.line_ratio * floor) else 0.0

    def rms(self, hz: float, within_hz: float) -> float:
        """The same with the noise, whether or not there is a line."""
        return _rms(self.power[self._near(hz, within_hz)].sum())

    def _near(self, hz: float, within_hz: float) -> slice:
        reach_hz = within_hz + 2 * self.bin_hz
        return slice(max(round((hz - reach_hz) / self.step_hz), 0), round((hz + reach_hz) / self.step_hz) + 1)

    @cached_property
    def _ratio(self) -> np.ndarray:
        return np.asarray(self.power / self.floor)

    @cached_property
    def _excess(self) -> np.ndarray:
        return np.maximum(self.power - self.floor, 0)


@dataclass(frozen=True)
class Lines:
    """The peaks that stand out on any axis, by rising frequency."""

    hz: np.ndarray
    doubt_hz: np.ndarray
    g: np.ndarray  # amplitude, over all axes
    height: np.ndarray  # the logarithm of how far each passes the least that counts

    @classmethod
    def of(cls, spectra: list[Spectrum]) -> Self:
        first = spectra[0]
        ratio = np.max([one.power / one.floor for one in spectra], axis=0) + TINY
        inner = ratio[1:-1]
        at = 1 + np.flatnonzero((inner > ratio[:-2]) & (inner >= ratio[2:]) & (inner > first.line_ratio))
        aside = PADDING + np.arange(2 * PADDING + 1)
        valleys = [ratio.take(at[:, None] + side * aside, mode="clip").min(axis=1) for side in (-1, 1)]
        at = at[ratio[at] > VALLEY * np.maximum(*valleys)]
        before, top, after = np.log([ratio[at - 1], ratio[at], ratio[at + 1]])
        hz = (at + (before - after) / (2 * (before - 2 * top + after))) * first.step_hz
        g = np.linalg.norm([one.amplitude(hz) for one in spectra], axis=0)
        return cls(hz, first.bin_hz * (LEAST_DOUBT_BINS + ratio[at] ** -0.5), g, top - np.log(first.line_ratio))


def _rms(summed_power: float) -> float:
    return float(np.sqrt(summed_power / (2 * HANN_BINS * PADDING)))
