"""What is locked to the shaft: the pattern of its harmonics, and a gear's mesh."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from vibmon.analysis.diagnosis.spectrum import TINY, Spectrum
from vibmon.analysis.diagnosis.speed import ORDERS
from vibmon.analysis.diagnosis.steady import Steady
from vibmon.analysis.diagnosis.velocity import as_mm_s

WANDER = 0.003  # of a steady machine's speed over some seconds
LOOSE_SHARE, LOOSE_LINES = 0.15, 3  # looseness: this many orders past the second, each this share of the largest
MISALIGNED_SHARE = 0.5  # misalignment: twice shaft speed reaches this share of once
RISEN = 2.0  # an order has grown once it doubles; load and remounting move a healthy one by less
GROWN_SHARE = 0.25  # of all the baseline's orders together, which the grown ones must add
SAME_SPEED = 0.1  # further apart, the frame's resonances change the orders more than a fault does
SIDEBANDS = np.array([-3, -2, -1, 1, 2, 3])
DAMAGED_RATIO = 2.0  # of sidebands to mesh; a sound but lightly loaded gear comes close to it
MESH_LEAD = 1.5  # a sideband of amplitude modulation is smaller than its carrier
DAMAGED_SIDEBANDS = 4  # an eccentric but sound gear makes one pair; a damaged tooth makes many


class Pattern(StrEnum):
    IMBALANCE = "imbalance"
    MISALIGNMENT = "misalignment"
    LOOSENESS = "looseness"


PATTERN_ORDERS = {Pattern.IMBALANCE: 1, Pattern.MISALIGNMENT: 2, Pattern.LOOSENESS: len(ORDERS)}


@dataclass(frozen=True)
class Harmonics:
    orders_mm_s: tuple[float, ...]  # RMS velocity at 1, 2, 3... times shaft speed, on the worst axis of each
    pattern: Pattern | None  # of the orders; with a baseline, of those that have grown
    pattern_mm_s: float  # of the orders that make the pattern
    baseline_mm_s: tuple[float, ...] | None = None  # the orders of a healthy waveform at this speed
    rise: float | None = None  # of the pattern's orders over the baseline's


@dataclass(frozen=True)
class Gear:
    mesh_hz: float
    mesh_g: float  # RMS
    sidebands: int  # how many of the nearest six stand out of the noise
    sidebands_g: float  # the sum of their RMS values
    damaged: bool


def comparable(now: Steady, healthy: Steady) -> bool:
    return abs(now.speed.hz / healthy.speed.hz - 1) < SAME_SPEED


def shaft_harmonics(now: Steady, healthy: Steady | None) -> Harmonics:
    """Orders above half the sample rate are left out."""
    orders = ORDERS[min(one.spectra[0].hz[-1] / one.speed.hz for one in (now, healthy or now)) > ORDERS]
    mm_s = _orders_mm_s(now, orders, with_noise=False)
    if not healthy:
        pattern = _pattern(mm_s)
        return Harmonics(tuple(mm_s.tolist()), pattern, _level(mm_s, pattern))
    before = _orders_mm_s(healthy, orders, with_noise=True) + TINY  # a line may have lain under the noise
    grown = np.where(mm_s > RISEN * before, mm_s - before, 0)
    if np.linalg.norm(grown) <= GROWN_SHARE * np.linalg.norm(before):
        pattern = None
    elif not grown.argmax() and not (grown / before).argmax():  # heavy imbalance raises the other orders too, by less
        pattern = Pattern.IMBALANCE
    else:
        pattern = _pattern(grown)
    level = _level(mm_s, pattern)
    rise = level / _level(before, pattern) if pattern else None
    return Harmonics(tuple(mm_s.tolist()), pattern, level, tuple(before.tolist()), rise)


def _orders_mm_s(run: Steady, orders: np.ndarray, with_noise: bool) -> np.ndarray:
    lines_hz, measure = run.speed.hz * orders, Spectrum.rms if with_noise else Spectrum.line_rms
    return as_mm_s(np.array([max(measure(axis, hz, WANDER * hz) for axis in run.spectra) for hz in lines_hz]), lines_hz)


def _pattern(mm_s: np.ndarray) -> Pattern | None:
    once, twice, higher = mm_s[0], mm_s[1:2].sum(), mm_s[2:]
    if np.sum(higher > LOOSE_SHARE * mm_s.max()) >= LOOSE_LINES:
        return Pattern.LOOSENESS
    if np.any(higher > max(once, twice)) or not mm_s.any():  # vanes or blades: the machine's own voice
        return None
    return Pattern.MISALIGNMENT if twice > MISALIGNED_SHARE * once else Pattern.IMBALANCE


def _level(mm_s: np.ndarray, pattern: Pattern | None) -> float:
    return float(np.linalg.norm(mm_s[: PATTERN_ORDERS[pattern]])) if pattern else 0.0


def gear_mesh(run: Steady, teeth: int, healthy: Steady | None = None) -> Gear:
    """The mesh and its sidebands, on the axis where they are strongest together."""
    spectra, speed_hz = run.spectra, run.speed.hz
    tried_hz = speed_hz * teeth + np.arange(-speed_hz / 2, speed_hz / 2, spectra[0].step_hz)
    family_hz = np.outer(tried_hz, 1 + np.append(0, SIDEBANDS) / teeth)
    strengths = np.array([spectrum.amplitude(family_hz).sum(axis=1) for spectrum in spectra])
    axis, best = np.unravel_index(strengths.argmax(), strengths.shape)
    within_hz = min(WANDER * teeth, 0.1) * speed_hz
    mesh_g, *sidebands_g = (spectra[axis].line_rms(hz, within_hz) for hz in family_hz[best])
    count = int(np.count_nonzero(sidebands_g))
    is_mesh = MESH_LEAD * max(sidebands_g) < mesh_g  # or else these are only some of a long row of shaft harmonics
    damaged = is_mesh and count >= DAMAGED_SIDEBANDS and sum(sidebands_g) > DAMAGED_RATIO * mesh_g
    if damaged and healthy:
        damaged = sum(sidebands_g) > RISEN * gear_mesh(healthy, teeth).sidebands_g
    return Gear(float(tried_hz[best]), mesh_g, count, sum(sidebands_g), damaged)
