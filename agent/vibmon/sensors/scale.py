"""From a sensor's own numbers to g, and what gravity can tell of that."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vibmon.errors import VibmonError
from vibmon.units import GRAVITY_TOLERANCE, MAX_STEADY_G, Unit, gravity_unit, looks_biased

MAX_G = 1e9  # beyond any accelerometer's counts, and far from overflowing a spectrum
COMMON_COUNTS_PER_G = tuple(2.0**power for power in range(5, 20))
# An ADXL345 gives 256 counts for each g, and some rest at up to 2.3 g. That reads like a chip that gives 512.
OFFSET_PRONE_COUNTS = (256 * (1 + GRAVITY_TOLERANCE), 512 * (1 + GRAVITY_TOLERANCE))
ADXL345_RATE_HZ = 3200  # at which the Pico program runs it; older copies of that do not state their scale


@dataclass(frozen=True)
class Scale:
    unit: Unit | None = None
    counts_per_g: float | None = None  # in place of a unit; with neither, the values are in g
    zero: tuple[float, ...] = ()  # the value at 0 g: one for all axes, or one for each

    @property
    def per_g(self) -> float:
        return self.counts_per_g or (self.unit or Unit.G).per_g

    @property
    def is_given(self) -> bool:
        return bool(self.unit or self.counts_per_g)

    def __str__(self) -> str:
        size = f"{self.counts_per_g:.10g} counts for each g" if self.counts_per_g else str(self.unit or Unit.G)
        return size + (f", from a zero of {', '.join(f'{zero:g}' for zero in self.zero)}" if self.zero else "")

    def zeros(self, axes: int) -> NDArray[np.float64]:
        if len(self.zero) not in (0, 1, axes):
            raise VibmonError(f"`zero` has {len(self.zero)} values, for {axes} axes. Give one, or one for each axis.")
        return np.full(axes, self.zero or 0.0)

    def to_g(self, values: np.ndarray) -> NDArray[np.float32]:
        """`values` are (samples, axes), or one for each axis."""
        values = values - self.zeros(values.shape[-1]) if self.zero else values
        samples = np.asarray(values, np.float32, order="C")
        return samples if self.per_g == 1 else samples * np.float32(1 / self.per_g)

    def to_g_or_nan(self, values: np.ndarray) -> NDArray[np.float32]:
        """Likewise, but a sample with any value that cannot be right becomes all NaN, perhaps in place."""
        with np.errstate(over="ignore", invalid="ignore"):
            samples = self.to_g(values)
        if samples.size and not -MAX_G < samples.min() <= samples.max() < MAX_G:
            samples[~(abs(samples) < MAX_G).all(axis=1)] = np.nan
        return samples


def parse_zero(text: str | None) -> tuple[float, ...]:
    """The numbers of a `--zero`."""
    with suppress(ValueError):
        zero = tuple(map(float, text.split(","))) if text else ()
        if all(map(math.isfinite, zero)):
            return zero
    raise VibmonError(f"--zero takes a number, or one for each axis between commas, not {text!r}.")


def find_scale(samples: np.ndarray, wire: str, rate_hz: float, stated: Scale | None = None) -> Scale | None:
    """The scale of unscaled `samples` (samples, axes), or None where it must be asked for; `scale_advice` says why.

    `stated` is what the sensor itself says.
    """
    mean = samples.mean(axis=0, dtype=float)
    size = math.hypot(*mean)
    if stated and (stated.counts_per_g or size / stated.per_g < MAX_STEADY_G):
        return stated
    whole = wire != "text" or bool((samples == samples.round()).all() and size > MAX_STEADY_G)
    if len(mean) < 3 or size < samples.std(axis=0).max() / 4:  # gravity is tilted away, or removed
        return None if whole or size > 1 + GRAVITY_TOLERANCE or abs(samples).mean() > 1.5 else Scale(Unit.G)
    unit = gravity_unit([size])
    if looks_biased(mean):
        return None
    if not whole:
        return Scale(unit or Unit.G) if unit or size < MAX_STEADY_G else None
    if OFFSET_PRONE_COUNTS[0] < size < OFFSET_PRONE_COUNTS[1]:
        is_adxl345 = wire == "frames" and math.isclose(rate_hz, ADXL345_RATE_HZ, rel_tol=0.1)
        return Scale(counts_per_g=256) if is_adxl345 else None
    scales = [Scale(counts_per_g=each) for each in COMMON_COUNTS_PER_G] + ([Scale(unit)] if unit else [])
    nearest = min(scales, key=lambda scale: abs(size - scale.per_g))
    return nearest if abs(size / nearest.per_g - 1) <= GRAVITY_TOLERANCE else None


def scale_advice(mean: np.ndarray) -> str:
    """What unscaled samples with this mean on each axis suggest, and which options to give."""
    size, levels = math.hypot(*mean), ", ".join(f"{level:.4g}" for level in mean)
    if looks_biased(mean):
        return (
            f"The axes rest at {levels}, as an analog sensor's do, or a tilted one's, so gravity does not show the "
            "scale. Give --unit or --counts-per-g and, for an analog sensor, --zero: what a level axis reads."
        )
    if unit := gravity_unit(mean):
        return f"Going by gravity it is {unit}; if so, give --unit {unit}."
    advice = f"The means are {levels}. Give --unit ({', '.join(Unit)}) or --counts-per-g, and --zero if 0 g is not 0."
    if OFFSET_PRONE_COUNTS[0] < size < OFFSET_PRONE_COUNTS[1]:
        return f"{advice} An ADXL345 gives 256 counts for each g, even if it rests at {size:.0f}."
    return advice + f" If that is gravity, there are about {size:.0f} counts for each g." * (size > MAX_STEADY_G)
