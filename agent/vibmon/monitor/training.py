"""From healthy features to a model."""

from collections.abc import Iterable, Sequence

import numpy as np

from vibmon import tuning
from vibmon.clusters.clusterer import Clusterer
from vibmon.clusters.tuning import autotune
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.health.calibration import fit_boundaries
from vibmon.health.ewma import Ewma
from vibmon.health.modes import COORDINATES, Distances, Modes, settled_noise, stack
from vibmon.health.subspaces import Blocks, Members, common_variance, fit_mode
from vibmon.monitor import baseline
from vibmon.monitor.model import Model
from vibmon.thinning import thin

FOLDS, STRETCHES = 4, 12  # each fold holds out every fourth stretch of each mode's time
CLUSTER_WIDTH = 1.25  # times the usual distance from one window to the next
NOISE_STEPS = 2000  # of those distances are plenty
MAX_HELD_OUT_BLOCKS = 250  # in each fold: plenty for a quantile
MAX_KEPT_BLOCKS = 1500  # in the model's file: about 7 MB


def train(
    runs: Sequence[Floats], settings: FeatureSettings, faulty_runs: Sequence[Floats] = (), provisional: bool = False
) -> Model:
    """Learn from `runs` of consecutive healthy windows, each `(windows, settings.size)`, oldest first."""
    blocks, members, rest, running_db, stopped_db = baseline.select(runs, settings)
    common = common_variance(blocks, members)
    modes = stack([fit_mode(blocks, mode, common) for mode in members])
    modes = modes._replace(share=modes.share / modes.share.sum())
    faulty_runs = thin([part for run in faulty_runs for part in np.array_split(run, len(run) // 64 + 1)], 64)
    rest_db = max(stopped_db, running_db - tuning.REST_DB)
    faulty = _distances(modes, [run[run[:, LEVEL_DB] > rest_db].astype(np.float32) for run in faulty_runs])
    signal, residual = fit_boundaries(_held_out(blocks, members, common), faulty, _lasting_share(modes))

    return Model(
        settings,
        modes,
        signal,
        residual,
        _frozen_clusterer(blocks, np.sort(np.concatenate(members))),
        running_db,
        stopped_db,
        provisional,
        runs=_kept_blocks(blocks, [*members, rest]),
        faulty_runs=faulty_runs,
    )


def _lasting_share(modes: Modes) -> float:
    """Of a feature's typical spread. The rest is the noise of an average, which `distances` already takes off."""
    noise = modes.noise[:, :-COORDINATES] * (settled_noise() + 1 / modes.windows[:, None])
    return float(np.sqrt(max(1 - np.median(noise), np.median(tuning.MIN_SPREAD_DB / modes.spread) ** 2)))


def _frozen_clusterer(blocks: Blocks, running: Members) -> Clusterer:
    """One that kept learning would take a slow fault for normal."""
    patterns = np.concatenate([blocks.windows[index][:, : blocks.settings.pattern_size] for index in running])
    low, high, variation = autotune(patterns, per_feature=False)  # one range for all, so that a dB is a dB
    # Autotuning favours a few wide clusters. Novelty is sharper with ones just wide enough for a window's noise.
    every = len(patterns) // NOISE_STEPS + 1
    steps = np.abs(patterns[1::every] - patterns[:-1:every])
    noise = np.quantile(np.mean(steps / np.maximum(high - low, 1), axis=1), 0.75)
    clusterer = Clusterer(low, high, min(variation, max(CLUSTER_WIDTH * float(noise), 1e-3)), clip=False)
    clusterer.infer(patterns)
    frozen = {"learning": np.array(False), "max_clusters": np.array(clusterer.count)}  # and so needs no spare room
    return Clusterer.from_arrays(clusterer.to_arrays() | frozen)


def _kept_blocks(blocks: Blocks, groups: list[Members]) -> list[Floats]:
    """An even share of each group, in order of time, with enough of a rare one to fit it again."""
    share = MAX_KEPT_BLOCKS / len(blocks.windows)
    kept = [index for group in groups for index in thin(list(group), max(FOLDS, round(share * len(group))))]
    return [blocks.windows[index] for index in sorted(kept)]


def _held_out(blocks: Blocks, members: list[Members], common: Floats | float) -> Distances:
    """Distances of healthy blocks from modes that were fitted without that stretch of time."""
    found = []
    for fold in range(FOLDS):
        tests = [
            np.concatenate(np.array_split(mode, STRETCHES)[fold::FOLDS]) if len(mode) > 1 else mode[:0]
            for mode in members
        ]
        modes = stack(
            [fit_mode(blocks, np.setdiff1d(mode, test), common) for mode, test in zip(members, tests, strict=True)]
        )
        indexes = np.sort(np.concatenate(tests))
        # Up to four neighbouring blocks make a run, for the average to settle in.
        neighbours = np.split(indexes, np.flatnonzero((np.diff(indexes) > 1) | (indexes[1:] % 4 == 0)) + 1)
        runs = [np.concatenate([blocks.windows[index] for index in group]) for group in neighbours if len(group)]
        found.append(_distances(modes, thin(runs, MAX_HELD_OUT_BLOCKS)))
    return np.concatenate(found) if any(map(len, found)) else np.zeros((2, 4))


def _distances(modes: Modes, runs: Iterable[Floats]) -> Distances:
    found = []
    for run in runs:
        average = Ewma(modes)
        for features in run:
            average.add(average.locate(features))
            if average.windows >= min(len(run), tuning.STEADY_WINDOWS):
                found.append(average.distances())
    return np.array(found).reshape(-1, 4)
