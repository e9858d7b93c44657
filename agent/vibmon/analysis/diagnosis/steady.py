"""A waveform made ready for diagnosis: checked, freed of the speed's drift, and with its speed found."""

from dataclasses import dataclass

import numpy as np

from vibmon.analysis.diagnosis.spectrum import MIN_CYCLES, Lines, Spectrum
from vibmon.analysis.diagnosis.speed import (
    ORDERS,
    Basis,
    Speed,
    speed_between,
    speed_near,
)
from vibmon.analysis.diagnosis.tracking import by_angle, shaft_pace
from vibmon.config import Machine
from vibmon.features.quality import clipping
from vibmon.reading import AXIS_NAMES
from vibmon.units import wrong_unit

FRAME_TURNS = 64  # resolves a bearing from a shaft order 0.02 away; longer frames let slip smear its lines
QUICK_TURNS = 32  # where the speed moves, or is to be known soon
TOP_ORDER = 24  # the tenth harmonic of any speed that is tried
MIN_SAMPLES = 64
MAX_G = 100_000  # beyond any accelerometer
MAX_LOST_SHARE = 0.05  # holes modulate the envelope, and more of them could pass for impacts
RATE_PER_SHAFT_HZ = 2.5  # its line and the noise around it
SHARPER = 1.25  # tracking must raise the lines this much, since aligning noise raises some too


@dataclass(frozen=True)
class Motion:
    axes: str  # the names of those that move
    g: np.ndarray  # (axes, samples), about the mean; a lost sample is 0
    rate_hz: float

    @property
    def duration_s(self) -> float:
        return self.g.shape[1] / self.rate_hz

    def spectra(self, frame_s: float, top_hz: float) -> list[Spectrum]:
        return [Spectrum.welch(axis, self.rate_hz, frame_s, top_hz) for axis in self.g]

    def shortfall(self, part: str, least_s: float, least_hz: float) -> str | None:
        """In words, what more `part` needs."""
        needs = []
        if self.rate_hz < least_hz:
            needs.append(f"a sample rate of {least_hz:,.0f} Hz, not {self.rate_hz:,.0f}")
        if self.duration_s < least_s:
            needs.append(f"{least_s:.3g} s of data, not {self.duration_s:.3g}")
        return f"{part} cannot be judged: that needs {', and '.join(needs)}." if needs else None

    def shaft_shortfall(self, shaft_hz: float) -> str | None:
        return self.shortfall("The shaft", MIN_CYCLES / shaft_hz, RATE_PER_SHAFT_HZ * shaft_hz)


@dataclass(frozen=True)
class Steady:
    motion: Motion
    speed: Speed
    frame_s: float
    spectra: list[Spectrum]  # one for each axis
    drift: tuple[float, float] | None  # the least and most speed over the mean, where tracking took a drift out


def sensor_fault(samples: np.ndarray) -> str | None:
    """Why nothing can be said from `samples`, (samples, axes) in g."""
    readable = samples[np.isfinite(samples).all(axis=1)]
    if len(readable) < MIN_SAMPLES:
        return f"There are {len(readable)} readable samples, and {MIN_SAMPLES} is the least."
    if (lost := 1 - len(readable) / len(samples)) > MAX_LOST_SHARE:
        return f"{lost:.0%} of the samples are lost or garbled. Check the sensor's link."
    if np.abs(readable).max() > MAX_G:
        return f"The samples pass {MAX_G:,} g. Check the unit and the columns."
    if not np.ptp(readable, axis=0).any():
        return "The sensor's values never change. Check the sensor."
    if unit := wrong_unit(readable.mean(axis=0, dtype=float)):
        return f"The samples have the {unit}. Give the right unit."
    clipped = clipping(readable)  # it makes harmonics of its own, and hides the true level
    return clipped and f"The sensor is {clipped}."


def centred(samples: np.ndarray) -> np.ndarray:
    """(axes, samples) about each axis's mean, with 0 for a lost sample."""
    g = np.array(samples.T, np.float32, order="C")
    good = np.isfinite(g).all(axis=0)
    g[:, ~good] = 0
    g -= (g.sum(axis=1, keepdims=True, dtype=float) / max(good.sum(), 1)).astype(np.float32)
    g[:, ~good] = 0
    return g


def motion_of(samples: np.ndarray, rate_hz: float) -> Motion:
    """Of samples that have no `sensor_fault`."""
    moving = np.flatnonzero(np.ptp(samples[np.isfinite(samples).all(axis=1)], axis=0))
    return Motion("".join(AXIS_NAMES[axis] for axis in moving), centred(samples[:, moving]), rate_hz)


def usual_hz(machine: Machine) -> float:
    """The shaft's speed, or the middle of a drive's range; 0 where none is stated."""
    return float(np.sqrt((machine.rpm or 0) * (machine.min_rpm or machine.rpm or 0))) / 60


def speed_of(spectra: list[Spectrum], machine: Machine, known_rpm: float | None = None) -> Speed:
    """`known_rpm` is from the drive or an earlier look. It may be stale, so it is checked as a nameplate's is."""
    top_hz = (machine.rpm or known_rpm or 0) / 60
    if known_rpm and (speed := speed_near(spectra, known_rpm / 60)).basis is not Basis.UNKNOWN:
        return speed
    return speed_between(spectra, machine.min_rpm / 60, top_hz) if machine.min_rpm else speed_near(spectra, top_hz)


def steadied(motion: Motion, machine: Machine, known_rpm: float | None) -> Steady:
    """One of `machine` and `known_rpm` must give a speed."""
    guess_hz = known_rpm / 60 if known_rpm else usual_hz(machine)
    top_hz = TOP_ORDER * max(guess_hz, (machine.rpm or 0) / 60)
    spectra, turns, drift = motion.spectra(FRAME_TURNS / guess_hz, top_hz), FRAME_TURNS, None
    if (pace := shaft_pace(motion.g, motion.rate_hz / guess_hz)) is not None:
        tracked = Motion(motion.axes, by_angle(motion.g, pace), motion.rate_hz)
        sharper = tracked.spectra(FRAME_TURNS / guess_hz, top_hz)
        if Lines.of(sharper).height.sum() > SHARPER * Lines.of(spectra).height.sum():
            motion, spectra, turns, drift = tracked, sharper, QUICK_TURNS, (float(pace.min()), float(pace.max()))
    speed = speed_of(spectra, machine, known_rpm)
    top_hz = 2 * max(ORDERS[-1], machine.gear_teeth or 0) * speed.hz
    return Steady(motion, speed, turns / speed.hz, motion.spectra(turns / speed.hz, top_hz), drift)
