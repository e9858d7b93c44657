"""Choosing what to learn from: blocks of steady running, without starts, stops or rest."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.errors import VibmonError
from vibmon.features.rest import only_sensor_noise, structure_db
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.health.subspaces import Blocks, Members, find_modes
from vibmon.thinning import thin

MIN_WINDOWS, MIN_RUNNING_WINDOWS = 30, 8
SHORTEST_BLOCK = 4
MAX_BLOCKS = 3000  # bounds time and memory; a longer baseline is thinned evenly


class Baseline(NamedTuple):
    blocks: Blocks
    modes: list[Members]  # the running ones, quietest first
    rest: Members
    running_db: float
    stopped_db: float


def select(runs: Sequence[Floats], settings: FeatureSettings) -> Baseline:
    """Sort `runs` of consecutive windows into rest and modes of running."""
    cut = thin([block for run in runs if len(run) >= SHORTEST_BLOCK for block in _cut(run, settings)], MAX_BLOCKS)
    _require(sum(map(len, cut)), MIN_WINDOWS, "usable", settings)
    unsteadiness = np.array(list(map(_unsteadiness, cut)))
    limit = max(1, np.quantile(unsteadiness, 0.6))  # a machine that is never steady is learned as it is
    blocks = Blocks([block for block, value in zip(cut, unsteadiness, strict=True) if value <= limit], settings)

    levels = blocks.means[:, LEVEL_DB]
    moving = np.flatnonzero(levels > _sensor_noise_db(blocks))
    if not len(moving):
        raise VibmonError("The machine never ran: this is only sensor noise. Record it running, with the sensor on it.")
    running = sorted(find_modes(blocks, moving), key=lambda members: levels[members].mean())
    running = _above_neighbour(running, blocks, np.delete(blocks.means, moving, axis=0))
    _require(sum(blocks.lengths[mode].sum() for mode in running), MIN_RUNNING_WINDOWS, "running", settings)

    rest = np.setdiff1d(np.arange(len(levels)), np.concatenate(running))
    running_db = float(np.quantile(np.delete(levels, rest), tuning.RARE_SHARE))
    stopped_db = _between(float(np.quantile(levels[rest], 0.9)), running_db) if len(rest) else -np.inf
    running = [mode for mode in running if levels[mode].mean() > _between(stopped_db, running_db)] or running
    return Baseline(blocks, running, rest, running_db, stopped_db)


def _between(rest_db: float, running_db: float) -> float:
    """A level that windows at rest stay below, and running ones above."""
    return min(
        rest_db + 1.5 * tuning.LEVEL_DRIFT_DB, (rest_db + running_db) / 2, running_db - tuning.LEVEL_DRIFT_DB / 2
    )


def _require(windows: int, least: int, kind: str, settings: FeatureSettings) -> None:
    if windows < least:
        raise VibmonError(
            f"Too little to learn from: {windows} {kind} windows of {settings.window_s:g} s, and training needs "
            f"{least}. Record for longer, or choose a shorter window."
        )


def _cut(run: Floats, settings: FeatureSettings) -> list[Floats]:
    """Blocks that begin afresh at a change of mode, so that a short stay in one is not lost."""
    cuts = [0]
    for jump in np.flatnonzero(_jumps_db(run, settings) > tuning.MODE_GAP_DB) + 1:
        if min(jump - cuts[-1], len(run) - jump) >= tuning.STEADY_WINDOWS:
            cuts.append(int(jump))
    stays = np.split(run, cuts[1:])
    return [block for stay in stays for block in np.array_split(stay, max(round(len(stay) / tuning.STEADY_WINDOWS), 1))]


def _jumps_db(windows: Floats, settings: FeatureSettings) -> Floats:
    """How far each window is from the one before, RMS over the pattern, beyond what noise reaches by chance."""
    steps = np.mean(np.diff(windows[:, : settings.pattern_size].astype(np.float32), axis=0) ** 2, axis=1)
    return np.sqrt(
        np.maximum(steps - (1 + 4 * tuning.NOISE_SIGMAS / np.sqrt(settings.pattern_size)) * np.median(steps), 0)
    )


def _unsteadiness(block: Floats) -> float:
    """Above 1 if the block's level ramps or steps. Tones that only wander, as in warming up, are normal life."""
    level_db = block[:, LEVEL_DB].astype(float)
    (early, late), steps = np.array_split(level_db, 2), np.diff(level_db)
    chance_db = 3 * np.median(np.abs(steps - np.median(steps)))
    return float(abs(late.mean() - early.mean()) / max(tuning.LEVEL_DRIFT_DB, chance_db))


def _sensor_noise_db(blocks: Blocks) -> float:
    """The level up to which blocks hold only sensor noise. One block can deceive, but rest has a very even level."""
    levels = blocks.means[:, LEVEL_DB]
    means = list(zip(blocks.means, blocks.lengths, strict=True))
    heights_db = np.array([structure_db(blocks.settings, *mean)[0] for mean in means])
    tonal_db, tones_db = np.inf, 0.0
    if (clear := heights_db > tuning.SMOOTH_DB).mean() > tuning.RARE_SHARE:
        tonal_db, tones_db = float(np.quantile(levels[clear], 0.1)), float(np.median(heights_db[clear]))
    expected_db = np.where(levels < tonal_db, tones_db, 0)
    silent = np.array(
        [only_sensor_noise(blocks.settings, *mean, db) for mean, db in zip(means, expected_db, strict=True)]
    )
    top = _between(float(np.median(levels[silent])), tonal_db) if silent.any() else -np.inf
    return top if np.count_nonzero(silent & (levels <= top)) > np.count_nonzero(levels <= top) / 2 else -np.inf


def _above_neighbour(modes: list[Members], blocks: Blocks, rest: Floats) -> list[Members]:
    """Without the modes far quieter than all the others: those are other machines, felt through the floor.

    A fan's lowest speed can lie 13 dB below its highest. So a gap that small shows a neighbour only if the mean band is
    no louder than at `rest`: its tones come through the floor, but its broadband noise does not.
    """
    means = np.array([blocks.means[mode].mean(axis=0) for mode in modes])
    level_db, bands_db = means[:, LEVEL_DB], blocks.settings.spectrum_db(means).mean(axis=(1, 2))
    hushed_db = blocks.settings.spectrum_db(rest).mean() + 2 * tuning.LEVEL_DRIFT_DB if len(rest) else -np.inf
    main = np.flatnonzero(np.array(list(map(len, modes))) >= tuning.RARE_SHARE * sum(map(len, modes)) / 2)
    for db, least_gap_db, top_db in ((bands_db, tuning.REST_DB - 2, hushed_db), (level_db, tuning.REST_DB + 3, np.inf)):
        for quieter_db, louder_db in reversed(list(pairwise(np.sort(db[main])))):
            if louder_db - quieter_db > least_gap_db and quieter_db < top_db:
                return list(compress(modes, db > (quieter_db + louder_db) / 2))
    return modes
