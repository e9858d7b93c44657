"""The operating modes: each has its own centre, spread, and split into a signal and a residual subspace."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vibmon import tuning
from vibmon.features.settings import AXIS_VELOCITY_DB, Floats
from vibmon.jit import vector_kernel

COMPONENTS = 4  # the most that a mode's signal subspace has
# The signal's coordinates are those components and each axis's velocity. An unbalance is one tone among
# hundreds of bands, and velocity is what shows it early.
COORDINATES = COMPONENTS + 3
OUTLIER_SIGMAS = 3  # with no such cap, a fault would be handed to whichever mode is vaguest


def settled_noise() -> float:
    """The share of one window's variance that the EWMA keeps in the long run."""
    return 1 / (2 * tuning.AVERAGE_SPAN - 1)


class Modes(NamedTuple):
    """Row `k` of each array belongs to mode `k`. A deviation is the residual, then the signal coordinates."""

    centre: Floats  # (modes, size): the mean feature vector
    spread: Floats  # (modes, pattern): how far a healthy average strays, in dB
    basis: Floats  # (modes, COMPONENTS, pattern): orthonormal, in units of `spread`; unused rows are 0
    extent: Floats  # (modes, COORDINATES): how far a healthy average strays along each
    noise: Floats  # (modes, pattern + COORDINATES): the variance of a single window's deviation
    precision: Floats  # (modes, pattern): 1 / the variance of a single window, in dB
    penalty: Floats  # (modes,): the log-determinant that goes with `precision`
    share: Floats  # (modes,): of the running time in training
    windows: Floats  # (modes,): how many the centre is the mean of


@vector_kernel
def likeliest(centre: Floats, precision: Floats, penalty: Floats, features: Floats, free_db: float) -> int:
    """The mode under which `features` are most probable, allowing for a few that are far out.

    The whole pattern may shift by `free_db`, or the right load at a wrong speed would win.
    """
    best, least = 0, np.inf
    for mode in range(len(precision)):
        cost, shift = penalty[mode], np.float32(0)
        for i in range(precision.shape[1]):
            shift += features[i] - centre[mode, i]
        shift = np.float32(min(max(shift / precision.shape[1], -free_db), free_db))
        for i in range(precision.shape[1]):
            gap = features[i] - centre[mode, i] - shift
            cost += min(gap * gap * precision[mode, i], np.float32(OUTLIER_SIGMAS**2))
        if cost < least:
            best, least = mode, cost
    return best


@vector_kernel
def split(centre: Floats, spread: Floats, basis: Floats, extent: Floats, mode: int, features: Floats) -> Floats:
    """The deviation of `features` from `mode`."""
    size = spread.shape[1]
    deviation = np.empty(size + COORDINATES, np.float32)
    for i in range(size):
        deviation[i] = (features[i] - centre[mode, i]) / spread[mode, i]
    for component in range(COMPONENTS):
        direction, along = basis[mode, component], np.float32(0)
        for i in range(size):
            along += deviation[i] * direction[i]
        for i in range(size):
            deviation[i] -= along * direction[i]
        deviation[size + component] = along / extent[mode, component]
    for axis in range(3):
        change_db = features[AXIS_VELOCITY_DB + axis] - centre[mode, AXIS_VELOCITY_DB + axis]
        deviation[size + COMPONENTS + axis] = change_db / extent[mode, COMPONENTS + axis]
    return deviation


@vector_kernel
def t2_and_spe(
    deviation: Floats, noise: Floats, chance: float, young: float, sigmas: float
) -> tuple[float, float, float, float]:
    """How large an average of deviations is, beyond its own noise.

    Of a single window's variance, `noise`, the average and the mode's centre together keep the share `chance`. An
    average of under a block keeps `young` more than a block's would, and its features count for less.
    In the signal subspace, the root of Hotelling's T²: along the main component, and along the others with the worst
    velocity. In the residual, the root of the SPE: over all features, and over the three largest, where one new tone
    shows.
    """
    size = len(deviation) - COORDINATES
    doubt, share = np.float32(young), np.float32(chance)
    beyond = np.empty(size, np.float32)
    total = first = second = third = along_main = along_others = velocity = np.float32(0)
    for i in range(size):
        weight, variance = np.float32(1) / (np.float32(1) + doubt * noise[i]), share * noise[i]
        total += weight * (deviation[i] * deviation[i] - variance)
        excess = max(abs(deviation[i]) - np.float32(sigmas) * np.sqrt(variance), np.float32(0))
        beyond[i] = weight * excess * excess
    for square in beyond:
        if square > third:
            first, second, third = max(first, square), max(second, min(first, square)), min(second, square)
    for i in range(size, len(deviation)):  # an array's `sum` or `max` would have Numba load scipy.linalg: 9 MiB
        square = deviation[i] * deviation[i] / (np.float32(1) + doubt * noise[i])
        if i == size:
            along_main = square
        elif i < size + COMPONENTS:
            along_others += square
        else:
            velocity = max(velocity, square)
    return (
        np.sqrt(along_main),
        np.sqrt(along_others + velocity),
        np.sqrt(max(float(total), 0.0) / size),
        np.sqrt((first + second + third) / 3),
    )


def distances(modes: Modes, mode: int, deviation: Floats, kept_noise: float) -> tuple[float, float, float, float]:
    of_centre = 1 / modes.windows.item(mode)
    young = tuning.NOISE_SIGMAS * max(kept_noise - 1 / tuning.STEADY_WINDOWS, 0.0)
    return t2_and_spe(deviation, modes.noise[mode], kept_noise + of_centre, young, tuning.NOISE_SIGMAS)


def deviation_from(modes: Modes, mode: int, features: Floats) -> Floats:
    return split(modes.centre, modes.spread, modes.basis, modes.extent, mode, features)


def locate(modes: Modes, features: Floats) -> tuple[int, Floats]:
    """The mode of one window, and its deviation from it."""
    mode = likeliest(modes.centre, modes.precision, modes.penalty, features, 2 * tuning.LEVEL_DRIFT_DB)
    return mode, deviation_from(modes, mode, features)


def stack(modes: list[Modes]) -> Modes:
    return Modes(*(np.concatenate(arrays, dtype=np.float32) for arrays in zip(*modes, strict=True)))


Distances = NDArray[np.float64]  # (points, 4), as `distances` gives them
