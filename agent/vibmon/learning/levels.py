"""A baseline's plain levels, and whether a relearned one is much worse than the one before it."""

from collections.abc import Sequence

from vibmon.monitor.assessment import assess
from vibmon.monitor.model import Model, ModeLevels
from vibmon.reading import Cause
from vibmon.store.records import BLOCK_WINDOWS

FAR_LOUDER = 2.0  # a remount or another load moves the level by less
FAR_MORE_IMPULSIVE = 1.5  # times the kurtosis, which hardly depends on speed, load or mounting


def levels(modes: Sequence[ModeLevels]) -> str:
    """In words: a range, if the modes differ."""

    def spread(values: list[float]) -> str:
        return " to ".join(dict.fromkeys((f"{min(values):.3g}", f"{max(values):.3g}")))

    return f"{spread([one.velocity_mm_s for one in modes])} mm/s and {spread([one.rms_g for one in modes])} g RMS"


def worsening(before: Model, after: Model) -> str | None:
    """In words, how a mode of `after` is far louder or more impulsive than the machine was."""
    for centre, now in zip(after.modes.centre, after.levels, strict=True):
        kin = before.levels
        if before.settings.key == after.settings.key:
            found = assess(before, centre[None].repeat(BLOCK_WINDOWS, axis=0))
            kin = kin if found.cause is Cause.NEW_SPEED else (kin[found.mode - 1],)
        for name, level, old_level in (
            ("RMS acceleration", now.rms_g, max(one.rms_g for one in kin)),
            ("velocity", now.velocity_mm_s, max(one.velocity_mm_s for one in kin)),
        ):
            if level >= FAR_LOUDER * old_level > 0:
                return f"{level / old_level:.1f} times the {name}"
    ratio = _kurtosis(after) / _kurtosis(before)
    return f"{ratio:.1f} times the kurtosis" if ratio >= FAR_MORE_IMPULSIVE else None


def _kurtosis(model: Model) -> float:
    """Of the jerk, in the most impulsive mode, re noise's. A steady tone has less than noise, which counts as 1."""
    return float(10 ** (model.settings.impulsiveness_db(model.modes.centre).max(initial=0) / 10))
