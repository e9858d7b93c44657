"""Envelope spectra: how the energy in a band of frequencies rises and falls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.fft import ifft, next_fast_len, rfft

from vibmon.analysis.diagnosis.spectrum import TINY, Spectrum, cut_frames, frame_length
from vibmon.features.spectrum import hann

MIN_BAND_HZ = 375  # a narrower band cuts through the resonances that impacts ring
BAND_HARMONICS = 4  # of the fastest impacts, which the narrowest band must hold
TOP_HARMONIC = 6


@dataclass(frozen=True)
class Envelope:
    """The spectrum of one band's squared envelope, scaled so that amplitudes are depths of modulation."""

    axis: str
    low_hz: float
    high_hz: float
    spectrum: Spectrum
    psd: float  # the band's own level in g²/Hz, as a geometric mean

    @property
    def hz(self) -> np.ndarray:
        return self.spectrum.hz

    @property
    def db(self) -> np.ndarray:
        """Over the noise floor."""
        return as_db(self.spectrum.ratio(self.hz))


class Demodulator:
    """The bands of one axis, for impacts that repeat no faster than `fastest_hz`."""

    def __init__(
        self, axis: str, g: np.ndarray, rate_hz: float, frame_s: float, fastest_hz: float, top_hz: float
    ) -> None:
        length = frame_length(len(g), frame_s * rate_hz)
        self._axis, self._rate_hz, self._bin_hz, self._fastest_hz = axis, rate_hz, rate_hz / length, fastest_hz
        self._top_hz = top_hz
        spectra = rfft(cut_frames(g, length) * np.sqrt(hann(length)))  # squaring the envelope makes this taper Hann's
        # Each stretch is scaled to the same power, so that a loud tone cannot drown a quiet resonance.
        power = (np.abs(spectra) ** 2).mean(axis=0, dtype=float)
        starts = np.arange(0, len(power), max(round(2 * fastest_hz / self._bin_hz), 1))
        sizes = np.diff(starts, append=len(power))
        levels = np.log(np.add.reduceat(power, starts) / sizes + TINY)
        level = np.interp(np.arange(len(power)), starts + sizes / 2, levels)
        self._flat = spectra * np.exp(-0.5 * level).astype(np.float32)
        self._log_psd = level + np.log(4 / (length * rate_hz))

    def envelopes(self) -> Iterator[Envelope]:
        """Of the whole spectrum, then of its halves, quarters and so on, which overlap by half."""
        width = bins = self._flat.shape[1]
        narrowest = min(bins, max(MIN_BAND_HZ, BAND_HARMONICS * self._fastest_hz) / self._bin_hz)
        while width >= narrowest:
            yield from (self._envelope(low, width) for low in range(0, bins - width + 1, width // 2))
            width //= 2

    def like(self, other: Envelope) -> Envelope | None:
        """Of the band that `other` is of, as far as this sample rate reaches into it."""
        low, high = (min(round(hz / self._bin_hz), self._flat.shape[1]) for hz in (other.low_hz, other.high_hz))
        return self._envelope(low, high - low) if (high - low) * self._bin_hz > self._fastest_hz else None

    def _envelope(self, low: int, width: int) -> Envelope:
        taper = hann(next_fast_len(2 * width, real=True))
        energy = np.abs(ifft(self._flat[:, low : low + width], len(taper))) ** 2
        # Each frame is scaled by its own mean, so that one knock cannot outweigh the rest.
        swing = energy / (2 * energy.mean(axis=1, keepdims=True) + TINY) - taper
        spectrum = Spectrum.of(swing, self._bin_hz, TOP_HARMONIC * self._top_hz)
        high_hz = min((low + width) * self._bin_hz, self._rate_hz / 2)
        psd = float(np.exp(self._log_psd[low : low + width].mean()))
        return Envelope(self._axis, low * self._bin_hz, high_hz, spectrum, psd)


def as_db(ratio: np.ndarray) -> np.ndarray:
    """The 1 keeps a chance dip in the noise from counting against a family of lines."""
    return 10 * np.log10(1 + ratio)
