"""A baseline's plain levels, and whether a relearned one is much worse than the one before it."""

from dataclasses import dataclass

from vibmon.features.settings import LEVEL_DB, VELOCITY_DB
from vibmon.monitor.assessment import assess
from vibmon.monitor.model import Model
from vibmon.reading import Cause

FAR_LOUDER = 2.0  # a remount or another load moves the level by less
FAR_MORE_IMPULSIVE = 1.5  # times the kurtosis, which hardly depends on speed, load or mounting


@dataclass(frozen=True)
class Levels:
    """Those of one mode."""

    rms_g: float
    velocity_mm_s: float
    kurtosis: float  # of the jerk, on the most impulsive axis

    def __str__(self) -> str:
        return f"{self.velocity_mm_s:.3g} mm/s and {self.rms_g:.3g} g RMS"


def mode_levels(model: Model) -> list[Levels]:
    return [
        Levels(
            10 ** (float(centre[LEVEL_DB]) / 20),
            10 ** (float(centre[VELOCITY_DB]) / 20),
            3 * 10 ** (float(model.settings.impulsiveness_db(centre).max()) / 10),
        )
        for centre in model.modes.centre
    ]


def levels(model: Model) -> str:
    """The model's healthy levels in words: a range, if its modes differ."""

    def spread(values: list[float]) -> str:
        return " to ".join(dict.fromkeys((f"{min(values):.3g}", f"{max(values):.3g}")))

    modes = mode_levels(model)
    return f"{spread([one.velocity_mm_s for one in modes])} mm/s and {spread([one.rms_g for one in modes])} g RMS"


def worsening(before: Model, after: Model) -> str | None:
    """In words, how a mode of `after` is far louder or more impulsive than the machine was."""
    earlier = mode_levels(before)
    for centre, now in zip(after.modes.centre, mode_levels(after), strict=True):
        kin = earlier
        if before.settings.key == after.settings.key:
            found = assess(before, centre[None].repeat(16, axis=0))
            kin = earlier if found.cause is Cause.NEW_SPEED else [earlier[found.mode - 1]]
        for name, ratio, limit in (
            ("RMS acceleration", now.rms_g / max(one.rms_g for one in kin), FAR_LOUDER),
            ("velocity", now.velocity_mm_s / max(one.velocity_mm_s for one in kin), FAR_LOUDER),
            ("kurtosis", now.kurtosis / max(one.kurtosis for one in earlier), FAR_MORE_IMPULSIVE),
        ):
            if ratio >= limit:
                return f"{ratio:.1f} times the {name}"
    return None
