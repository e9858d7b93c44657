"""What the values in some columns show about them, whatever they are called."""

import math
import re
from collections.abc import Sequence

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines.names import MAX_AXES, Column, listing
from vibmon.sensors.scale import COMMON_COUNTS_PER_G
from vibmon.units import COMMON_UNITS

MANY_ROWS = 200  # over fewer, a tone can keep step with the lines, or rise all the way
SHORT_BATCH = 4  # fewer sets at one level on a line may well be as many sensors
LONG_BATCH = 16  # so many values at one level on a line are not as many sensors
MAX_TAGS = 8  # a column with no more values than this may say which sensor a row is from
SPECTRUM = re.compile(r"freq|^f$|\bhz\b|^cpm$|^orders?$")
TAG = re.compile(r"sensor|device|type|\bid\b|address|channel|node|instance|^i$")


def stacked(columns: Sequence[Column]) -> np.ndarray:
    """The rows in which every column has a number: (rows, columns)."""
    rows = min(len(each.values) for each in columns)
    values = np.column_stack([each.values[:rows] for each in columns])
    return values[(abs(values) < 1e30).all(axis=1)]


def misfit(axes: Sequence[Column]) -> float:
    """How unlike an accelerometer's three axes these are. Up to 4 is likely, and each 1 more is much less so."""
    values, whole = stacked(axes), axes[0].whole
    if len(values) < 2 or any(each.whole != whole for each in axes):
        return math.inf
    size, spreads = math.hypot(*values.mean(axis=0)), values.std(axis=0)
    if not size or (whole and not any(each.changes for each in axes)):  # a date, say
        return math.inf
    scales = [unit.per_g for unit in COMMON_UNITS[whole:]] + list(COMMON_COUNTS_PER_G if whole else ())
    gain_error = min(abs(math.log(size / per_g)) for per_g in scales)
    steps = abs(np.diff(values, axis=0))
    step = steps[steps > 0].min(initial=size)
    unlike = math.log10(max(spreads.max(), step) / max(spreads.min(), step / 2) / 5)  # axes shake about alike
    return (
        min(gain_error / 0.08, 5)
        + min(5 * math.hypot(*spreads) / size, 3)  # gravity is steady, and a gyroscope's bias is lost in its noise
        + 2 * max(unlike, 0)
        + whole * min(max(0.9 * math.log2(16_384 / size), 0), 2.5)  # some power of two is near any small bias
        + (2 if not spreads.any() else 3 * is_stuck(axes))
    )


def is_stuck(axes: Sequence[Column]) -> bool:
    """Whether one column never changes while another takes many values. On a quiet sensor none takes many."""
    levels = [len(np.unique(each.numbers)) for each in axes]
    return min(levels) == 1 and max(levels) > 6


def batch_axes(columns: Sequence[Column]) -> int | None:
    """The number of axes, if each line holds several samples that follow one another."""
    values, smoothness = stacked(columns), {}
    for axes in range(1, MAX_AXES + 1):
        length = len(columns) // axes
        if len(columns) % axes or length < 2 or len(values) < 2:
            continue
        batches = values.reshape(len(values), length, axes)
        if not (variance := batches.var(axis=(0, 1))).all():
            continue
        # For each place in a batch, the mean square of the step to the next sample: 2 for unrelated values.
        series = batches.reshape(-1, axes) / np.sqrt(variance)
        steps = (np.diff(series, axis=0)[: len(series) - length] ** 2).reshape(-1, length, axes).mean(axis=0)
        spreads = (batches.var(axis=0) / variance).mean(axis=1)
        leeway = (1.1 + 3 / math.sqrt(len(values) * axes)) ** 2
        one_level = (batches.mean(axis=0).var(axis=0) < variance * (0.05 + 3 / len(values))).all()
        even = length >= LONG_BATCH or all(each.max() < leeway * each.min() for each in (steps.mean(axis=1), spreads))
        if length < SHORT_BATCH:
            # Sensors on one machine move together too, but only samples lie between their neighbours, on every axis.
            two_steps = ((series[2:] - series[:-2]) ** 2).mean(axis=0)
            follows = (steps < leeway * steps.min(axis=0)).all() and (steps.max(axis=0) / two_steps).mean() < 0.55
        else:  # gravity returns with each sample, or neighbours are related
            follows = batches.mean(axis=(0, 1)).var() > variance.mean() or abs(steps.mean() - 2) > 0.7
        if one_level and even and follows:
            smoothness[axes] = steps.mean()
    return min(smoothness, key=smoothness.__getitem__, default=None)


def refuse_spectrum(columns: Sequence[Column]) -> None:
    rising = [each for each in columns if each.rises and not each.named_counter]
    others = [each.numbers for each in columns if each.numeric and not each.rises and len(each.numbers)]
    named = any(SPECTRUM.search(f"{each.words} {each.unit.lower()}".strip()) for each in rising)
    peaked = others and all(values.min() >= 0 and values.std() > values.mean() for values in others)
    timed = any(each.named_time or each.holds_times for each in columns)
    if rising and not timed and (named or (peaked and not any(each.title for each in columns))):
        raise VibmonError(
            f"this is a spectrum, with its frequencies in {rising[0].label!r}. "
            "vibmon needs the samples that it was made from."
        )


def refuse_turns(axes: Sequence[Column], others: Sequence[Column], chosen: bool) -> None:
    """Two sensors, or an accelerometer and a gyroscope, may take turns on lines that look the same."""
    if len(stacked(axes)) < 12:
        return
    rows = min(len(each.values) for each in axes)

    def explained(tags: np.ndarray) -> float:
        """The largest share of an axis's variance that lies between the tags' levels."""
        tagged = stacked([*axes, Column(0, values=np.unique(tags, return_inverse=True)[1])])
        values, codes = tagged[:, :-1], tagged[:, -1]
        within = sum(values[codes == code].var(axis=0) * np.mean(codes == code) for code in set(codes))
        return float(np.max(1 - (within + 1e-20) / (values.var(axis=0) + 1e-20)))

    for column in others:
        tags = np.array(column.cells or column.values)[:rows]
        if len(tags) == rows and 1 < len(set(tags)) <= MAX_TAGS and (column.whole or TAG.search(column.words)):
            named, switches = bool(TAG.search(column.words)), np.mean(tags[1:] != tags[:-1])
            in_turn = switches > 0.9 and any(np.mean(tags[n:] == tags[:-n]) > 0.9 for n in (2, 3, 4))
            is_label = named or not column.numeric or column.number < axes[0].number
            alternates = in_turn and (named or not chosen or explained(tags) > 0.02)
            if alternates or (is_label and switches > 0.05 and explained(tags) > 0.5):
                raise VibmonError(
                    f"several sensors take turns, going by {column.label!r}. Give each its own file or port."
                )
    if any(explained(np.arange(rows) % n) > (0.5 if rows < MANY_ROWS else 0.25) for n in (2, 3)):
        raise VibmonError(
            f"the values in {listing(axes)} alternate between levels, as if several sensors or axes took turns. "
            "Put a label on each line, or give each sensor its own file or port."
        )
