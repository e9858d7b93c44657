"""Step 2, explain: the cause of a change. It is harmless only where that is shown."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.features.settings import GRAVITY_G, LEVEL_DB, VELOCITY_DB, Floats
from vibmon.health.modes import deviation_from, distances
from vibmon.monitor.measure import Measurement
from vibmon.monitor.model import Model
from vibmon.monitor.tones import Match, floor, lost_share
from vibmon.reading import ALARM_SEVERITY, Cause


class Reference(NamedTuple):
    """What a change is held against."""

    mode: int
    features: Floats  # the mode's centre, or what was seen at a new speed near it
    ratio: float | None = 1.0  # of the present speed to its; None if the tones tell no speed


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What is known beside the signal."""

    variable_speed: bool  # the speed may have changed on purpose
    may_ramp: bool = False  # there is time left for a start or a coast-down
    before: Reference | None = None  # how the machine last ran with nothing wrong
    sensitivity: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Explanation:
    cause: Cause
    mode: int  # the one that it was compared with
    speed_ratio: float | None  # to that mode's: 1 if the tones are in place, None if they tell no speed
    noisier: bool  # each of these by more than the speed explains
    louder: bool
    impacts: bool

    @property
    def in_place(self) -> bool:
        return self.speed_ratio == 1

    @property
    def damage(self) -> bool:
        return self.noisier or self.louder or self.impacts


def explain(model: Model, seen: Measurement, known: Circumstances) -> Explanation:
    """Why `seen` is past the limits. The first explanation that holds is the cause."""
    spectrum = model.settings.spectrum_db(seen.features)
    matches = model.tones.matches(spectrum)
    centre = model.modes.centre
    usual = filter(None, (known.before, Reference(seen.mode, centre[seen.mode])))
    intact = [
        one for one in usual if lost_share(spectrum, model.settings.spectrum_db(one.features)) < tuning.LOST_SHARE
    ]
    stretched = [Reference(mode, centre[mode], ratio) for mode, ratio in matches[:1]]
    # Tones that tell no speed could be at any, so the levels are then held to the loudest.
    found = _signs(model, seen, [*intact, *stretched, Reference(seen.mode, centre.max(axis=0), None)][0])

    def left(mode: int, change_db: Floats) -> float:
        return known.sensitivity * _severity(model, seen, mode, change_db)

    if _tilted(model, seen.features, found.mode) and left(found.mode, _over_all_axes(model, seen, found.mode)) < 1:
        return replace(found, cause=Cause.SENSOR_MOVED)
    slips = abs(math.log(matches[0].ratio)) / tuning.MAX_SLIP if matches else 0
    if slips and (known.variable_speed or slips < 1):
        moved = _signs(model, seen, stretched[0])
        # The further from a learned speed, the less its spectrum predicts.
        if not moved.damage and left(moved.mode, _beyond_speed(model, spectrum, matches)) < 1 + 1.5 * slips:
            return replace(moved, cause=Cause.NEW_SPEED)
    if model.provisional and _unseen_load(model, seen, found):
        return replace(found, cause=Cause.NEW_LOAD)
    # A ramp keeps restarting the average, but for its faint tail.
    unsteady = seen.windows < 2 * tuning.AVERAGE_SPAN or seen.features[LEVEL_DB] < model.running_db
    if known.may_ramp and unsteady and not intact and not found.damage:
        return replace(found, cause=Cause.STARTING)
    return found


def _signs(model: Model, seen: Measurement, reference: Reference) -> Explanation:
    """The signs of damage."""
    settings, features = model.settings, seen.features
    allowed_db = tuning.DAMAGE_DB + tuning.DB_PER_DECADE * max(math.log10(reference.ratio or 1), 0)
    rises = features - reference.features
    zone_rises, (level_rise, velocity_rise) = _by_zone(settings.spectrum_db(rises)), rises[[LEVEL_DB, VELOCITY_DB]]
    usual_impacts = settings.impulsiveness_db(model.modes.centre).max(axis=0, initial=0)
    return Explanation(
        cause=Cause.CHANGED,
        mode=reference.mode,
        speed_ratio=reference.ratio,
        noisier=bool(zone_rises.max() > allowed_db),
        louder=bool(max(level_rise, velocity_rise - tuning.RESONANCE_DB) > allowed_db),
        impacts=bool(np.max(settings.impulsiveness_db(features) - usual_impacts) > tuning.IMPACTS_DB),
    )


def _severity(model: Model, seen: Measurement, mode: int, change_db: Floats) -> float:
    """Of a machine that differs from `mode` by `change_db` in its spectrum, and has the impacts that were seen."""
    settings, features = model.settings, model.modes.centre[mode].copy()
    settings.spectrum_db(features)[:] += change_db
    settings.impulsiveness_db(features)[:] = settings.impulsiveness_db(seen.features)
    deviation = deviation_from(model.modes, mode, features)
    return max(model.severities(distances(model.modes, mode, deviation, seen.kept_noise)))


def _beyond_speed(model: Model, spectrum: Floats, matches: list[Match]) -> Floats:
    """What is left of `spectrum` outside all that the nearest slower and faster modes predict for its speed."""
    faster = [match for match in matches if match.ratio < 1]
    slower = [match for match in matches if match.ratio > 1]
    least, greatest = zip(*map(model.tones.predict, faster[:1] + slower[:1]), strict=True)
    return spectrum - np.clip(spectrum, np.min(least, axis=0), np.max(greatest, axis=0))


def _tilted(model: Model, features: Floats, mode: int) -> bool:
    return math.dist(features[GRAVITY_G:], model.modes.centre[mode, GRAVITY_G:]) > tuning.TILTED_G


def _over_all_axes(model: Model, seen: Measurement, mode: int) -> Floats:
    """The change in the power of all axes together, which turning the sensor leaves as it is."""
    now, before = (model.settings.spectrum_db(each) for each in (seen.features, model.modes.centre[mode]))
    return 10 * np.log10(np.sum(10 ** (now / 10), axis=0) / np.sum(10 ** (before / 10), axis=0))


def _unseen_load(model: Model, seen: Measurement, found: Explanation) -> bool:
    """Whether a model that has seen only part of what is normal should take the change for another part.

    Another way of running moves RMS, velocity and the noise floor together, and keeps the tones or moves them.
    A fault raises one of the three, drowns the tones in noise, or adds tones to those that were there.
    """
    if seen.severity < ALARM_SEVERITY and not found.damage:
        return True
    centre = model.modes.centre[found.mode]
    now, before = model.settings.spectrum_db(seen.features), model.settings.spectrum_db(centre)
    floor_db = float(np.mean(floor(now) - floor(before)))
    rises_db = np.append((seen.features - centre)[[LEVEL_DB, VELOCITY_DB]], floor_db)
    if rises_db.max() < 0:
        return True
    kept = model.tones.correlation(now, found.mode) > tuning.SAME_TONES**2
    moved = lost_share(now - floor_db, before) > 2 * tuning.LOST_SHARE
    together = (
        np.ptp(rises_db) < max(tuning.DAMAGE_DB, rises_db[0] / 2) and floor_db < rises_db[0] + tuning.LEVEL_DRIFT_DB
    )
    return bool(together and (kept or moved) and not found.impacts)


def _by_zone(spectrum_db: Floats) -> Floats:
    edges = np.arange(tuning.ZONES + 1) * spectrum_db.shape[-1] // tuning.ZONES
    return np.add.reduceat(spectrum_db.mean(axis=-2), edges[:-1], axis=-1) / np.diff(edges)
