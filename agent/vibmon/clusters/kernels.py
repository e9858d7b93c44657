"""The clusterer's inner loops. docs/clusterer.md gives the formulas.

Patterns are scaled once, so that the plain L1 distance between two is their weighted mean distance in ranges.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vibmon.jit import kernel, vector_kernel

Scaled = NDArray[np.float32]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Placing = tuple[int, float, int, int, int, int, int, int]  # one pattern's cluster ID, OM, RI, SI, FI, DI, NI and NS

FULL_SCALE = 1000
RI_SLOPE = 245  # a cluster 60 times smaller than the largest is as rare as can be
SMOOTHING = 0.1  # SI and NS remember about ten patterns
OM_SPAN = 16  # long enough to steady a mode that has several clusters, short enough to show a change at once
ROUNDING = 1e-5  # distances this close, relative to their size, are equal: templates are float32

# Places in `Templates.tally`, and in a stream's memory.
CLUSTERS, LEARNED, PLACED, LARGEST = range(4)
INFERENCES, LAST_NEGATIVE, LAST_RI, LAST_SI, LAST_NS, RECENT_IDS = range(6)


class Templates(NamedTuple):
    """What has been learned. Row `k` belongs to cluster `k + 1`, and `tally[CLUSTERS]` rows are in use."""

    scaling: Floats  # (4, features): each feature's origin, gain, and least and greatest scaled value
    patterns: Scaled  # (cluster limit, features)
    centre: Scaled  # (features,) the mean of the templates
    sizes: Integers  # (cluster limit,)
    births: Integers  # (cluster limit,) how many patterns had been learned when each cluster opened
    tally: Integers


@vector_kernel
def distance(first: Scaled, second: Scaled) -> float:
    total = np.float32(0)
    for feature in range(len(first)):
        total += abs(first[feature] - second[feature])
    return float(total)


@vector_kernel
def nearest(templates: Scaled, count: int, scaled: Scaled) -> tuple[int, float]:
    """The closest of the first `count` templates, the oldest among equals, and its distance."""
    best, least = 0, math.inf
    for row in range(count):
        total = np.float32(0)
        for feature in range(len(scaled)):
            total += abs(templates[row, feature] - scaled[feature])
        if total < least * (1 - ROUNDING):
            best, least = row, float(total)
    return best, least


@vector_kernel
def scale(scaling: Floats, pattern: NDArray[np.floating], scaled: Scaled) -> bool:
    """Fill `scaled`, and say whether the pattern can be measured at all."""
    zero_if_finite = 0.0
    for feature in range(len(scaled)):
        value = (pattern[feature] - scaling[0, feature]) * scaling[1, feature]
        scaled[feature] = min(max(value, scaling[2, feature]), scaling[3, feature])
        zero_if_finite += 0 * value
    return zero_if_finite == 0


@kernel
def rarity(size: int, largest: int) -> int:
    """RI."""
    return FULL_SCALE if size <= 1 else min(FULL_SCALE, round(RI_SLOPE * math.log(largest / size)))


@kernel
def frequency(size: int, tally: Integers) -> int:
    """FI."""
    return round(FULL_SCALE * size * tally[CLUSTERS] / tally[PLACED])


@kernel
def remoteness(scaled: Scaled, centre: Scaled) -> int:
    """DI."""
    return round(FULL_SCALE * min(1.0, distance(scaled, centre)))


@kernel
def _learn(known: Templates, scaled: Scaled, row: int, inside: bool) -> int:
    """Count the pattern in cluster `row`, or open a cluster for it. Returns its ID: 0 if there is no room."""
    tally = known.tally
    tally[LEARNED] += 1
    if not inside:
        row = tally[CLUSTERS]
        if row == len(known.sizes):
            return 0
        tally[CLUSTERS] += 1
        known.births[row] = tally[LEARNED]
        for feature in range(len(scaled)):
            known.patterns[row, feature] = scaled[feature]
            known.centre[feature] += (scaled[feature] - known.centre[feature]) / (row + 1)
    known.sizes[row] += 1
    tally[PLACED] += 1
    tally[LARGEST] = max(tally[LARGEST], known.sizes[row])
    return row + 1


@kernel
def _smooth(memory: Floats, cluster_id: int, ri: int, ni: int) -> tuple[float, int, int]:
    """OM, SI and NS, from the stream so far."""
    seen = int(memory[INFERENCES])
    if seen == 0:
        memory[LAST_SI], memory[LAST_NS] = ri, ni
    # Two patterns in a row on the same side of SI make an edge, which passes; a lone spike does not.
    edge = max(0.0, (ri - memory[LAST_SI]) * (memory[LAST_RI] - memory[LAST_SI])) / FULL_SCALE**2
    memory[LAST_SI] += (SMOOTHING + (1 - SMOOTHING) * edge) * (ri - memory[LAST_SI])
    memory[LAST_NS] += SMOOTHING * (ni - memory[LAST_NS])
    memory[LAST_RI] = ri
    memory[INFERENCES] += 1
    memory[RECENT_IDS + seen % OM_SPAN] = max(0, cluster_id)
    total = 0.0
    for place in range(RECENT_IDS, len(memory)):
        total += memory[place]
    return total / min(seen + 1, OM_SPAN), round(memory[LAST_SI]), round(memory[LAST_NS])


@kernel
def place(
    arrays: tuple[Any, ...], memory: Floats, pattern: NDArray[np.floating], given: int, variation: float, learning: bool
) -> Placing:
    """The pattern keeps a `given` ID that is positive."""
    known = Templates(*arrays)  # passed as a plain tuple, which Numba dispatches on faster
    scaled = np.empty(len(pattern), np.float32)
    cluster_id, fi = max(given, 0), 0
    ri = di = ni = FULL_SCALE  # what a pattern that cannot be measured keeps
    if not cluster_id and scale(known.scaling, pattern, scaled):
        row, gap = nearest(known.patterns, known.tally[CLUSTERS], scaled)
        inside = gap <= variation * (1 + ROUNDING)
        if learning:
            cluster_id = _learn(known, scaled, row, inside)
        elif inside:
            cluster_id = row + 1
        else:
            memory[LAST_NEGATIVE] -= 1
            cluster_id = int(memory[LAST_NEGATIVE])
        if cluster_id <= 0:
            at_edge = rarity(known.sizes[row], known.tally[LARGEST]) / 2
            ni = round(at_edge + (FULL_SCALE - at_edge) * min(1.0, gap / variation - 1))
            di = remoteness(scaled, known.centre)
    if cluster_id > 0:
        size = known.sizes[cluster_id - 1]
        ri, fi, ni = rarity(size, known.tally[LARGEST]), frequency(size, known.tally), 0
        di = remoteness(known.patterns[cluster_id - 1], known.centre)
    om, si, ns = _smooth(memory, cluster_id, ri, ni)
    return cluster_id, om, ri, si, fi, di, ni, ns


@kernel
def infer(
    arrays: tuple[Any, ...],
    memory: Floats,
    patterns: NDArray[np.floating],
    given: Integers,
    variation: float,
    learning: bool,
) -> tuple[Integers, Floats]:
    """`place` for each pattern: the whole-numbered indexes `(7, patterns)`, and OM `(patterns,)`."""
    indexes, om = np.empty((7, len(patterns)), np.int64), np.empty(len(patterns))
    for at in range(len(patterns)):
        found = place(arrays, memory, patterns[at], given[at] if at < len(given) else 0, variation, learning)
        indexes[0, at], om[at] = found[0], found[1]
        for index, value in enumerate(found[2:]):
            indexes[index + 1, at] = value
    return indexes, om
