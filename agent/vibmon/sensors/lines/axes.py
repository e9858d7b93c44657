"""Which columns are the accelerometer's axes: by their names where those tell, and else by gravity."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines import physics
from vibmon.sensors.lines.names import MAX_AXES, Column, acceleration_unit, chosen, listing

DERIVED = re.compile(r"lin|user|free|filt|grav|global|earth|world|avg|mean|offset|bias")
SUMMARY = re.compile(r"\b(abs|absolute|total|norm|rms|resultant|sum)\b")
BEYOND_ANY_AXIS = 1 << 24  # the largest count of a 24-bit converter
MAX_MISFIT = 4.5
OFF_BEAT_MISFIT = 1.5  # for three columns that do not begin a set of three
SAME_LEVEL = 0.3  # of gravity; another three that rest so near are a second sensor, however hard they shake


@dataclass(frozen=True)
class Axes:
    columns: Sequence[Column]  # x, y, z of each sample on a line in turn
    count: int
    by_gravity: bool = False  # whether they were picked from among others by their values

    @property
    def indexes(self) -> list[int]:
        return [each.number - 1 for each in self.columns]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(each.label for each in self.columns[: self.count])


def find_axes(columns: Sequence[Column], wanted: str | None, expected: int | None = None) -> Axes:
    """`wanted` is the user's choice of columns, and `expected` the number of axes, if either is known."""
    physics.refuse_spectrum(columns)
    usable = [each for each in columns if not each.named_otherwise]
    if wanted:
        axes: Axes | None = _as_chosen(columns, [columns[index] for index in chosen(columns, wanted)])
    else:
        axes = _by_letters(usable, families) if (families := _families(usable)) else _without_letters(usable, expected)
    if not axes:
        raise VibmonError(
            f"cannot tell which columns are the axes, among {listing(columns)}. If a line holds one sample, give up "
            f"to {MAX_AXES} with --columns, by name or number."
        )
    if len(axes.columns) == axes.count:
        others = [each for each in columns if each.form == axes.columns[0].form and each not in axes.columns]
        physics.refuse_turns(axes.columns, others, bool(wanted))
    return axes


def _as_chosen(columns: Sequence[Column], picked: list[Column]) -> Axes:
    """A choice among the first of several samples on a line holds for them all."""
    batch = _batch([each for each in columns if each.numeric and _stem(each) == _stem(picked[0])])
    if batch and set(picked) <= set(batch.columns[: batch.count]):
        starts = range(0, len(batch.columns), batch.count)
        return Axes([batch.columns[at + batch.columns.index(each)] for at in starts for each in picked], len(picked))
    return Axes(picked, len(picked))


def _stem(column: Column) -> tuple[int, str]:
    """What the names of one sensor's channels share."""
    return column.form, re.sub(r"\d+|\b[a-z]$", "", column.words).strip()


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """Sets of columns whose names differ only in an x, y or z, which holds in any language."""
    by_stem: dict[tuple[str, str], dict[str, list[Column]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        name = column.words.replace(" ", "")
        for letter in re.finditer("[xyz]", name):
            by_stem[name[: letter.start()], name[letter.end() :]][letter[0]].append(column)
    lettered = ([members[letter] for letter in sorted(members)] for members in by_stem.values() if len(members) > 1)
    return [list(family) for repeats in lettered for family in zip(*repeats, strict=False)]


def _rank(family: Sequence[Column]) -> tuple[int, bool, bool]:
    """How surely a family is the accelerometer's own signal, and then how useful."""
    likeness = 1 if re.fullmatch(r"(axis ?)?[xyz]( ?axis)?", family[0].words) else 0
    if any(each.named_acceleration for each in family):
        likeness = 1 if DERIVED.search(family[0].words) else 2
    return likeness, any(each.numbers.any() for each in family), bool(acceleration_unit(family[0].unit))


def _by_letters(usable: Sequence[Column], families: list[list[Column]]) -> Axes | None:
    best = max(map(_rank, families))
    found, *rivals = (family for family in families if _rank(family) == best)
    if best[0] == 0 or len(found) < MAX_AXES:  # then any other column named as acceleration may be an axis
        rest = (each for each in usable if not any(each in family for family in (found, *rivals)))
        if any(each.named_acceleration and not (each.named_time or SUMMARY.search(each.words)) for each in rest):
            return None
    if not rivals or any(len(family) != len(found) for family in rivals):
        return None if rivals else Axes(found, len(found))
    together = [each for family in (found, *rivals) for each in family]
    same_names = all(family[0].words == found[0].words for family in rivals)
    if same_names and found[0].form == rivals[-1][0].form and physics.batch_axes(together) == len(found):
        return Axes(together, len(found))
    means = physics.stacked(together).mean(axis=0).reshape(-1, len(found))
    sizes = np.linalg.norm(means, axis=1, keepdims=True)
    if sizes.max() > 2 * sizes.min() > 0 and np.ptp(means / sizes, axis=0).max() < 0.01:
        found = min((found, *rivals), key=lambda family: family[0].whole)  # one sensor, in two units
        return Axes(found, len(found))
    return _by_gravity([(False, each) for each in (found, *rivals) if same_names and len(each) == MAX_AXES])


def _without_letters(usable: Sequence[Column], expected: int | None) -> Axes | None:
    found = [each for each in usable if each.numeric and not (each.named_time or each.named_counter)]
    found = [each for each in found if each.named_acceleration] or found
    found = [each for each in found if not SUMMARY.search(each.words)] or found
    groups = defaultdict(list)
    for each in found:
        groups[_stem(each)].append(each)
    if len(groups) == 1 and (batch := _batch(found)):
        return batch
    each_named = all(each.named_acceleration for each in found) and len({each.title for each in found}) == len(found)
    if (len(groups) == 1 and len(found) == expected) or (each_named and 0 < len(found) <= MAX_AXES):
        return Axes(found, len(found))
    # Over a few rows a slow axis may only rise, too; but it is not the first of three columns written alike.
    few = len(found) <= MAX_AXES and all(len(each.values) < physics.MANY_ROWS for each in found)
    slow = found[1:] if few and len({each.whole for each in found}) == 1 else []
    found = [each for each in found if each in slow or not _is_clock(each)]
    named = all(each.named_acceleration for each in found)
    if len(found) > MAX_AXES:
        triples = []
        for group in ([each for each in group if each in found] for group in groups.values()):
            moving = np.cumsum([0, *(each.changes and each.whole == group[-1].whole for each in group)])
            triples += [(moving[at] % MAX_AXES > 0, group[at : at + MAX_AXES]) for at in range(len(group) - 2)]
        if axes := Axes(triples[0][1], MAX_AXES) if named and len(triples) == 1 else _by_gravity(triples):
            return axes
        found = [each for each in found if each.changes]  # none holds gravity, but perhaps only the axes change
    elif not any(each.title for each in found) and any(not each.whole and each.changes for each in found):
        found = [each for each in found if not each.whole or len(set(each.numbers)) > physics.MAX_TAGS]
    doubtful = len(found) > 1 and found[0].whole and not found[0].title and physics.is_stuck(found)
    if doubtful or not 0 < len(found) <= MAX_AXES or not (named or len(set(map(_stem, found))) == 1):
        return None
    return Axes(found, len(found))


def _is_clock(column: Column) -> bool:
    return column.rises or bool(len(column.numbers) and column.numbers.min() > BEYOND_ANY_AXIS)


def _batch(columns: Sequence[Column]) -> Axes | None:
    run = list(dropwhile(lambda each: _is_clock(each) or not each.changes, columns))
    while run and not run[-1].changes:
        run.pop()
    return Axes(run, count) if len(run) > MAX_AXES and (count := physics.batch_axes(run)) else None


def _by_gravity(triples: Sequence[tuple[bool, list[Column]]]) -> Axes | None:
    """The three that hold gravity, unless others might as well. Beside each is whether it straddles two sets."""
    misfits = [physics.misfit(triple) + OFF_BEAT_MISFIT * off_beat for off_beat, triple in triples]
    best, second, *_ = sorted([*misfits, math.inf, math.inf])
    if not best < min(MAX_MISFIT, second - 1):
        return None
    found = triples[misfits.index(best)][1]
    level, apart = physics.stacked(found).mean(axis=0), (physics.stacked(t) for _, t in triples if not {*t} & {*found})
    if any(len(each) and math.dist(each.mean(axis=0), level) < SAME_LEVEL * math.hypot(*level) for each in apart):
        return None
    return Axes(found, MAX_AXES, by_gravity=True)
