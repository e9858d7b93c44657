"""The shaft's speed, from the family of harmonics that it leaves in the spectrum."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from vibmon.analysis.diagnosis.spectrum import MIN_CYCLES, Lines, Spectrum

SPEED_RANGE = 0.06  # an induction motor runs up to 6% under its synchronous speed, and sensor clocks are a few % off
SEARCH_RANGE = 0.09  # those two together
ORDERS = np.arange(1, 11)
DECAY = 0.8  # each order counts this much of the one before: among the high ones, some line always fits by chance
LEAD = 1.5  # of the best family over the lines of any other
LONE_LEAD = 3.0  # the same, for a family of one line
HALF_ORDER_SHARE = 0.7  # a loose machine's half orders stay under this share of the whole ones
OTHER_SPEEDS = (0.22, 2.2)  # of the nameplate's: a drive turned right down, or a motor with half the poles
RESOLVED_TURNS = 16  # in fewer, lines are so wide that some family always fits
MAINS_HZ, MAINS_DRIFT = (50, 60), 0.002  # hum is no shaft
HUM_LINES = 3  # with more, it is a two-pole motor that hardly slips
CAGE_ORDERS = (0.35, 0.47)
OWN_SHARE = 0.25  # of a slower family's score, which the stated speed needs from lines of its own

Members = dict[int, int]  # which line stands at each order


class Basis(StrEnum):
    MEASURED = "measured"
    ASSUMED = "assumed"  # the stated speed, which the vibration neither bears out nor contradicts
    UNKNOWN = "unknown"  # not found on a drive, or the stated speed is contradicted


@dataclass(frozen=True)
class Speed:
    hz: float  # the stated one, unless measured
    basis: Basis
    doubt_hz: float = 0.0
    likelier_hz: float | None = None  # what contradicts the stated speed


@dataclass(frozen=True)
class _Family:
    hz: float
    doubt_hz: float
    members: Members
    score: float


def speed_near(spectra: list[Spectrum], stated_hz: float) -> Speed:
    """The speed near the stated one, unless the vibration plainly belongs to another. A spectrum for each axis."""
    lines = Lines.of(spectra)
    low_hz, high_hz = stated_hz * (1 - SEARCH_RANGE), stated_hz * (1 + SEARCH_RANGE)
    near = next(iter(_families(lines, low_hz, high_hz)), None)
    others = _other_speeds(lines, stated_hz, spectra[0].bin_hz)
    leader = _leader(others, lines)
    if not near:
        shafts = (one for one in (leader, *others) if one and len(one.members) > 1 and not _is_hum(one))
        if other := next(shafts, None):
            return Speed(stated_hz, Basis.UNKNOWN, likelier_hz=other.hz)
        return Speed(stated_hz, Basis.ASSUMED, SPEED_RANGE * stated_hz)
    if leader and not _is_hum(leader) and not low_hz <= leader.hz <= high_hz and _contradicts(leader, near, lines):
        return Speed(stated_hz, Basis.UNKNOWN, likelier_hz=leader.hz)
    return Speed(near.hz, Basis.MEASURED, near.doubt_hz)


def _other_speeds(lines: Lines, stated_hz: float, bin_hz: float) -> list[_Family]:
    if stated_hz < RESOLVED_TURNS * bin_hz:
        return []
    return _families(lines, max(OTHER_SPEEDS[0] * stated_hz, MIN_CYCLES * bin_hz), OTHER_SPEEDS[1] * stated_hz)


def _is_hum(family: _Family) -> bool:
    return len(family.members) <= HUM_LINES and any(abs(family.hz / hz - 1) < MAINS_DRIFT for hz in MAINS_HZ)


def _contradicts(other: _Family, near: _Family, lines: Lines) -> bool:
    """Whether `near` lacks lines of its own, which it has where a belt, a gear or a cage merely adds a second speed."""
    if other.hz > near.hz or CAGE_ORDERS[0] < other.hz / near.hz < CAGE_ORDERS[1]:
        return 1 not in near.members
    halves = np.round(2 * lines.hz / other.hz) / 2
    explained = np.abs(lines.hz - halves * other.hz) < lines.doubt_hz + halves * other.doubt_hz
    own = {order: line for order, line in near.members.items() if not explained[line]}
    return not {1, 2} <= own.keys() and _score(lines, own) < OWN_SHARE * other.score


def speed_between(spectra: list[Spectrum], low_hz: float, high_hz: float) -> Speed:
    """The speed of a machine on a drive."""
    slowest_hz = max(low_hz * (1 - SEARCH_RANGE), MIN_CYCLES * spectra[0].bin_hz)
    lines = Lines.of(spectra)
    found = _leader(_families(lines, slowest_hz, high_hz * (1 + SEARCH_RANGE)), lines)
    return Speed(found.hz, Basis.MEASURED, found.doubt_hz) if found else Speed(high_hz, Basis.UNKNOWN)


def _leader(families: list[_Family], lines: Lines) -> _Family | None:
    """The best family, unless the lines that it leaves over make one about as good."""
    if not families:
        return None
    best = families[0]
    rival = max(_score(lines, _without(one.members, best.members)) for one in families)
    if best.score < rival * (LEAD if len(best.members) > 1 else LONE_LEAD):
        return None
    if _has_half_orders(best, lines):
        return next((one for one in families if one.members.get(1) == best.members[2]), best)
    return best


def _families(lines: Lines, low_hz: float, high_hz: float) -> list[_Family]:
    """Those whose first or second harmonic is a line, best first. With even harmonics alone it is another's."""
    seeds = ((order, line) for order in (1, 2) for line, hz in enumerate(lines.hz) if low_hz <= hz / order <= high_hz)
    families = (_family(lines, order, line) for order, line in seeds)
    return sorted((one for one in families if any(order % 2 for order in one.members)), key=lambda one: -one.score)


def _family(lines: Lines, first_order: int, first_line: int) -> _Family:
    """Each harmonic that fits narrows the speed, so a bearing's lines just beside the later ones are left out."""
    hz, doubt_hz = lines.hz[first_line] / first_order, lines.doubt_hz[first_line] / first_order
    members = {first_order: first_line}
    for order in ORDERS[first_order:].tolist():
        line = int(np.abs(lines.hz - order * hz).argmin())
        its_hz, its_doubt_hz = lines.hz[line] / order, lines.doubt_hz[line] / order
        if abs(its_hz - hz) < doubt_hz + its_doubt_hz:
            members[order] = line
            share = doubt_hz**2 / (doubt_hz**2 + its_doubt_hz**2)
            hz, doubt_hz = hz + share * (its_hz - hz), its_doubt_hz * share**0.5
    return _Family(float(hz), float(doubt_hz), members, _score(lines, members))


def _score(lines: Lines, members: Members) -> float:
    """Subharmonic summation, of velocity: in that the shaft outweighs vanes, gears and bearings."""
    return float(sum(DECAY**order * lines.g[line] / lines.hz[line] for order, line in members.items()))


def _without(members: Members, others: Members) -> Members:
    return {order: line for order, line in members.items() if line not in others.values()}


def _has_half_orders(family: _Family, lines: Lines) -> bool:
    """Whether its odd lines are the weak half orders of a loose machine that turns twice as fast."""
    if not {1, 2, 3, 4, 5, 6} <= family.members.keys():
        return False
    odd, even = lines.g[[family.members[order] for order in range(1, 7)]].reshape(3, 2).T
    return bool(odd[0] < even[0] and np.median(odd / even) < HALF_ORDER_SHARE)
