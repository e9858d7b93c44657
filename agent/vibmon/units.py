"""Units of acceleration. Inside vibmon, samples are always in g."""

import math
from collections.abc import Iterable
from enum import StrEnum

STANDARD_GRAVITY_M_S2 = 9.80665
GRAVITY_TOLERANCE = 0.2  # offset and gain errors of an uncalibrated MEMS sensor
MAX_STEADY_G = 4.0  # beyond gravity plus any sensor's offset, yet well short of gravity in m/s2
# An analog sensor's axes rest near half its supply, and gravity moves them by at most half of that (the MMA7361).
BIASED_SHARE = 0.45


class Unit(StrEnum):
    G = "g"
    MG = "mg"
    M_S2 = "m/s2"
    MM_S2 = "mm/s2"
    CM_S2 = "cm/s2"
    IN_S2 = "in/s2"
    FT_S2 = "ft/s2"

    @property
    def per_g(self) -> float:
        """How many of this unit make one g."""
        metres = {"m/s2": 1.0, "mm/s2": 1e-3, "cm/s2": 1e-2, "in/s2": 0.0254, "ft/s2": 0.3048}
        return STANDARD_GRAVITY_M_S2 / metres[self] if self in metres else {"g": 1.0, "mg": 1000.0}[self]


# The others must be stated: gravity cannot tell cm/s2 from mg, nor in/s2 and ft/s2 from a converter's counts.
COMMON_UNITS = (Unit.G, Unit.MG, Unit.M_S2, Unit.MM_S2)


def looks_biased(mean: Iterable[float]) -> bool:
    """Whether an offset that the axes share would explain `mean`, a value for each axis, as well as gravity does."""
    levels = list(map(float, mean))
    return len(levels) > 1 and min(levels) > BIASED_SHARE * max(levels) > 0


def gravity_unit(mean: Iterable[float]) -> Unit | None:
    """The unit in which `mean`, a value for each axis, is about as large as gravity."""
    size = math.hypot(*mean)
    return next((unit for unit in COMMON_UNITS if abs(size / unit.per_g - 1) <= GRAVITY_TOLERANCE), None)


def wrong_unit(mean_g: Iterable[float]) -> str | None:
    """In words, why samples with this mean on each axis cannot be in g; None if they can."""
    size = math.hypot(*(levels := list(mean_g)))
    if not size > MAX_STEADY_G:
        return None
    likely = gravity_unit([size]) or f"counts, about {size:.0f} for each g"
    if looks_biased(levels):
        likely = "an analog sensor's, which needs a `zero` beside its scale, or a tilted one's in another unit"
    return f"wrong unit: gravity reads as {size:.5g} g, so the samples look like {likely}"
