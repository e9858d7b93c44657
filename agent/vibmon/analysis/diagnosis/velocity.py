"""The velocity spectrum, as an analyst reads it."""

from dataclasses import dataclass

import numpy as np

from vibmon.analysis.diagnosis.spectrum import Spectrum
from vibmon.analysis.diagnosis.steady import centred
from vibmon.features.velocity import SLOW_BAND_HZ, velocity_band_hz, velocity_weights
from vibmon.units import Unit

FULL_FRAME_S = 8.0  # 0.125 Hz a line; a machine's own wander is wider than that
EDGE_CYCLES = 20  # of the band's lowest frequency in a frame, which keeps slow sway from leaking over the edge


@dataclass(frozen=True)
class VelocitySpectrum:
    hz: np.ndarray  # (points,)
    mm_s: np.ndarray  # (axes, points); a tone peaks at its RMS velocity
    _spectra: list[Spectrum]

    def axis_velocity_mm_s(self, rpm: float | None = None) -> np.ndarray:
        """The RMS of each axis over ISO 20816's band for that speed."""
        return np.sqrt([one.psd @ velocity_weights(one.hz, velocity_band_hz(rpm)) for one in self._spectra])


def velocity_spectrum(samples: np.ndarray, rate_hz: float, frame_s: float | None = None) -> VelocitySpectrum:
    """Of `samples`, (samples, axes) in g, from 2 to 1,000 Hz."""
    low_hz, high_hz = SLOW_BAND_HZ
    spectra = [Spectrum.welch(axis, rate_hz, frame_s or FULL_FRAME_S, high_hz) for axis in centred(samples)]
    shown = (spectra[0].hz >= low_hz) & (spectra[0].hz <= high_hz)
    hz = spectra[0].hz[shown]
    return VelocitySpectrum(hz, as_mm_s(np.sqrt([one.power[shown] / 2 for one in spectra]), hz), spectra)


def as_mm_s(g: np.ndarray, hz: np.ndarray) -> np.ndarray:
    return np.asarray(g * Unit.MM_S2.per_g / (2 * np.pi * hz))
