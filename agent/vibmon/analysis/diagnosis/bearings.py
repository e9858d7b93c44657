"""Envelope analysis: find the band in which impacts repeat at a rate that only a damaged bearing explains."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from vibmon.analysis.diagnosis.defects import Defect, Part, Sign
from vibmon.analysis.diagnosis.envelope import Demodulator, Envelope, as_db
from vibmon.analysis.diagnosis.spectrum import MIN_CYCLES, PRECISION_BINS, Spectrum, median
from vibmon.analysis.diagnosis.speed import CAGE_ORDERS, Basis, Speed
from vibmon.analysis.diagnosis.steady import Steady

HARMONICS = np.arange(1, 6)  # of the envelope; their median is the depth
REAL_LINES, CLEAR_LINES = 3, 4  # impacts make many harmonics; a sound bearing's rolling makes one or two
CLEAR_DEPTH = 0.25  # of the modulation: the impacts then hold an eighth of the band's energy
POSSIBLE_DEPTH = 0.15  # sound bearings leave real lines up to about 0.12
MIN_IMPACTS = 10  # fewer do not show a rhythm
SLIP = 0.025  # rolling elements skid by 1 or 2%
RATE_PER_DEFECT_HZ = 10  # four harmonics of the envelope need a band five times as wide as the first
RACE_ORDERS = (2.6, 10.0)  # from the outer race of 7 balls to the inner race of 17
LEAST_INNER_ORDER = 4.2  # of 7 balls; sidebands alone mislead, as a loose outer race has them too
USUAL_ORDER = 5.0  # sets the narrowest band where the geometry is not known
MOST_PEAKS = 4  # of one search in one band
WHOLE_ORDER = 0.007  # couplings, belts and drives knock this near a multiple of shaft speed; only a baseline tells
HUM_HZ = (50, 60, 100, 120, 300, 360)  # the mains, a motor's magnetic forces, and a drive's rectifier
RIVAL_SHARE = 0.8  # other lines count as equals from this share of a defect's depth
MAX_DIVISOR = 24  # how much slower than the defect another series of impacts is sought
SIDE_ORDER = 0.3  # a bearing's own sidebands lie further out: the cage turns at about 0.4 of shaft speed
SIDEBAND_SHARE = 0.2  # of the depth: a defect that turns through the loaded zone has sidebands at least this high
GROWN = 3.0  # in power: impacts that the healthy waveform has too are news only from this much louder
OLD_SLIP = 0.01  # how far the same impacts may lie from where they were


@dataclass(frozen=True)
class Search:
    """Where to look: within slip of one part's order, or over all that a bearing may have."""

    part: Part | None
    low_order: float
    high_order: float

    @classmethod
    def at(cls, part: Part, order: float) -> "Search":
        return cls(part, order * (1 - SLIP), order * (1 + SLIP))

    @property
    def order(self) -> float:
        return (self.low_order + self.high_order) / 2


@dataclass(frozen=True)
class _Band:
    envelope: Envelope
    speed: Speed
    healthy: Callable[[], Envelope | None]  # the same band in the baseline, worked out only if it is needed
    healthy_hz: float


def examine(now: Steady, healthy: Steady | None, searches: list[Search]) -> tuple[Defect, ...]:
    """The best evidence from each search over all bands, strongest first. The first is named if it is clear."""
    fastest_hz = max(1, *(search.order if search.part else USUAL_ORDER for search in searches)) * now.speed.hz
    top_hz = max(1, *(search.high_order for search in searches)) * now.speed.hz

    @cache
    def demodulator(of_healthy: bool, axis: str) -> Demodulator:
        run = healthy if healthy and of_healthy else now
        g = run.motion.g[run.motion.axes.index(axis)]
        return Demodulator(axis, g, run.motion.rate_hz, run.frame_s, fastest_hz, top_hz)

    def in_healthy(envelope: Envelope) -> Envelope | None:
        has_axis = healthy and envelope.axis in healthy.motion.axes
        return demodulator(True, envelope.axis).like(envelope) if has_axis else None

    envelopes = (envelope for axis in now.motion.axes for envelope in demodulator(False, axis).envelopes())
    bands = (_Band(one, now.speed, cache(partial(in_healthy, one)), (healthy or now).speed.hz) for one in envelopes)
    return _conclude(_look(search, band) for band in bands for search in searches)


def _conclude(defects: Iterable[Defect]) -> tuple[Defect, ...]:
    by_part: dict[Part | None, Defect] = {}
    for defect in defects:
        by_part[defect.part] = max(by_part.get(defect.part, defect), defect, key=lambda one: one.rank)
    anywhere = by_part.pop(None, None)
    best = sorted(by_part.values(), key=lambda one: one.rank, reverse=True)
    if best and best[0].rival:  # a cage's high harmonics fall near every other part's frequency
        depth = best[0].depth
        best.sort(key=lambda one: not (one.part is Part.CAGE and one.sign is Sign.CLEAR and one.depth > depth))
    if anywhere and (not best or (anywhere.sign is Sign.CLEAR and best[0].sign is not Sign.CLEAR)):
        best.insert(0, anywhere)
    return replace(best[0], named=best[0].sign is Sign.CLEAR), *best[1:]


def _look(search: Search, band: _Band) -> Defect:
    """The strongest family of harmonics in the search's range, and what it is worth."""
    spectrum, speed = band.envelope.spectrum, band.speed
    step_hz = spectrum.step_hz / HARMONICS[-1]
    low_hz, high_hz = search.low_order * (speed.hz - speed.doubt_hz), search.high_order * (speed.hz + speed.doubt_hz)
    tried_hz = np.arange(max(low_hz - 2 * step_hz, step_hz), high_hz + 2 * step_hz, step_hz)
    ratios = spectrum.ratio(np.outer(tried_hz, HARMONICS))
    strength = as_db(ratios).mean(axis=1)
    lines = np.sum(ratios > spectrum.line_ratio, axis=1)

    def defect(at: int) -> Defect:
        hz = float(tried_hz[at])
        return Defect(
            part=search.part,
            expected_hz=search.order * speed.hz if search.part else hz,
            hz=hz,
            order=hz / speed.hz,
            harmonics_db=tuple(as_db(ratios[at]).tolist()),
            depth=_depth(spectrum, hz),
            sign=Sign.ABSENT,
            envelope=band.envelope,
        )

    inner = strength[1:-1]
    peaks = 1 + np.flatnonzero((inner > strength[:-2]) & (inner >= strength[2:]) & (lines[1:-1] >= REAL_LINES))
    if not search.part:  # any shaft makes these, and they would crowd out the rest
        peaks = np.array([at for at in peaks if not _shaft_multiple(search, tried_hz[at], band, 0)], int)
    peaks = peaks[np.argsort(-strength[peaks])[:MOST_PEAKS]]
    graded = (_graded(defect(at), lines[at], search, band) for at in peaks.tolist())
    return max(graded, key=lambda one: one.rank, default=None) or defect(int(strength.argmax()))


def _depth(spectrum: Spectrum, hz: float) -> float:
    return float(median(spectrum.amplitude(hz * HARMONICS)))


def _graded(defect: Defect, lines: int, search: Search, band: _Band) -> Defect:
    if defect.depth <= POSSIBLE_DEPTH:
        return replace(defect, sign=Sign.FAINT)
    if _was_there(defect, band):
        return replace(defect, sign=Sign.OLD)
    rival = _rival(search, defect, band)
    if defect.depth <= CLEAR_DEPTH or lines < CLEAR_LINES:
        return replace(defect, sign=Sign.FAINT if rival else Sign.POSSIBLE)
    if rival:
        return replace(defect, sign=Sign.AMBIGUOUS, rival=rival)
    turning = _sidebands(defect, band.speed.hz * np.array([1, 2])) > SIDEBAND_SHARE
    race = Part.INNER_RACE if turning and defect.order > LEAST_INNER_ORDER else Part.OUTER_RACE
    return replace(defect, sign=Sign.CLEAR, likelier_race=None if search.part or band.speed.likelier_hz else race)


def _was_there(defect: Defect, band: _Band) -> bool:
    """Whether the healthy waveform has these impacts about as loud, at the same rate or at the same order."""
    if not (healthy := band.healthy()):
        return False
    spectrum, faster = healthy.spectrum, band.speed.hz / band.healthy_hz
    slips = np.arange(-OLD_SLIP, OLD_SLIP, spectrum.step_hz / HARMONICS[-1] / defect.hz)
    for hz, louder in ((defect.hz, 1), (defect.hz / faster, max(faster, 1) ** 3)):
        lines_hz = np.outer(hz * (1 + slips), HARMONICS)
        real = np.sum(spectrum.ratio(lines_hz) > spectrum.line_ratio, axis=1) >= REAL_LINES
        depth = median(spectrum.amplitude(lines_hz))[real].max(initial=0)
        if GROWN * louder * depth * healthy.psd > defect.depth * defect.envelope.psd:
            return True
    return False


def _shaft_multiple(search: Search, hz: float, band: _Band, margin: float) -> float | None:
    """The multiple of shaft speed that `hz` cannot be told from. With no geometry, half orders count too."""
    speed, grain = band.speed, 1 if search.part else 0.5
    # A shaft that knocks would have shown its speed, so the doubt about an assumed one excuses nothing by itself.
    doubt_hz = speed.doubt_hz if search.part or speed.basis is Basis.MEASURED else 0
    for shaft_hz in filter(None, (speed.hz, speed.likelier_hz)):
        multiple = max(round(hz / shaft_hz / grain) * grain, 1)
        reach_hz = multiple * (doubt_hz + (0 if multiple % 1 else margin * shaft_hz))
        if search.part:  # where the two are too close to separate, the line belongs to the nearer
            reach_hz = min(reach_hz, abs(search.order - multiple) * shaft_hz / 2)
        if abs(hz - multiple * shaft_hz) < max(PRECISION_BINS * band.envelope.spectrum.bin_hz, reach_hz):
            return multiple
    return None


def _rival(search: Search, defect: Defect, band: _Band) -> str | None:
    """What else would make deep lines at the multiples of the defect's frequency."""
    hz, part, spectrum, speed = defect.hz, defect.part, defect.envelope.spectrum, band.speed
    if multiple := _shaft_multiple(search, hz, band, 0 if band.healthy() else WHOLE_ORDER):
        return f"{multiple:g}× shaft speed"
    if any(abs(hz - hum_hz) < PRECISION_BINS * spectrum.bin_hz for hum_hz in HUM_HZ):
        return "mains hum"

    def as_deep(others_hz: np.ndarray) -> bool:
        """Whether most rows of `others_hz` hold a line as deep as the defect's."""
        others = spectrum.amplitude(others_hz).reshape(len(others_hz), -1).max(axis=1, initial=0)
        return bool(median(others) > RIVAL_SHARE * defect.depth)

    first = 3 if part is Part.BALL else 2  # a ball strikes the two races unequally, which makes lines at half its rate
    for divisor in range(first, min(MAX_DIVISOR, int(hz / (MIN_CYCLES / 2 * spectrum.bin_hz))) + 1):
        between = np.arange(1, len(HARMONICS) * divisor)
        # Near a whole order an inner race's own sidebands look like one slower series.
        sidebands = speed.basis is Basis.MEASURED and abs(hz / divisor / speed.hz - 1) < SLIP
        if not sidebands and as_deep(between[between % divisor > 0] * hz / divisor):
            return f"slower impacts, at {hz / divisor:.1f} Hz"
    if part is Part.CAGE:  # a damaged cage strikes sharply; a damaged ball swells and fades as it passes the load
        return None if as_deep(hz * (HARMONICS + 3)) else "a damaged rolling element"
    aside_hz = np.arange(MIN_CYCLES / 2 * spectrum.bin_hz, SIDE_ORDER * speed.hz, spectrum.step_hz)
    if as_deep(hz * HARMONICS[:, None] + np.append(aside_hz, -aside_hz)):
        return "a slower shaft"
    cage_hz = np.arange(CAGE_ORDERS[0] * speed.hz, CAGE_ORDERS[1] * speed.hz, spectrum.step_hz / 2)
    if part is Part.BALL and _sidebands(defect, cage_hz) < SIDEBAND_SHARE:
        return "something that does not ride round with the cage"
    return None


def _sidebands(defect: Defect, spacings_hz: np.ndarray) -> float:
    """Their median height over the defect's depth, at the spacing where that is greatest."""
    lines_hz = (defect.hz * HARMONICS[:REAL_LINES, None] + np.array([-1, 1]) * spacings_hz[:, None, None]).reshape(
        len(spacings_hz), -1
    )
    return float(median(defect.envelope.spectrum.amplitude(lines_hz)).max() / defect.depth)
