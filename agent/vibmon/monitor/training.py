"""From healthy features to a model."""

from collections.abc import Iterable, Sequence

import numpy as np

from vibmon import tuning
from vibmon.clusters.clusterer import Clusterer
from vibmon.features.settings import LEVEL_DB, FeatureSettings, Floats
from vibmon.health.calibration import fit_boundaries
from vibmon.health.ewma import Ewma
from vibmon.health.modes import COORDINATES, Distances, Modes, settled_noise, stack
from vibmon.health.subspaces import Blocks, Members, common_variance, fit_mode
from vibmon.monitor import baseline
from vibmon.monitor.model import Model
from vibmon.thinning import thin

FOLDS, STRETCHES = 4, 12  # each fold holds out every fourth stretch of each mode's time
MAX_HELD_OUT_BLOCKS = 250  # in each fold: plenty for a quantile
MAX_KEPT_BLOCKS = 1500  # in the model's file: about 7 MB


def train(
    runs: Sequence[Floats], settings: FeatureSettings, faulty_runs: Sequence[Floats] = (), provisional: bool = False
) -> Model:
    """Learn from `runs` of consecutive healthy windows, each `(windows, settings.size)`, oldest first.

    They may be float16, which halves the memory and is exact to 0.03 dB.
    """
    blocks, members, rest, running_db, stopped_db = baseline.select(runs, settings)
    common = common_variance(blocks, members)
    modes = stack([fit_mode(blocks, mode, common) for mode in members])
    modes = modes._replace(share=modes.share / modes.share.sum())
    faulty_runs = thin([part for run in faulty_runs for part in np.array_split(run, len(run) // 64 + 1)], 64)
    rest_db = max(stopped_db, running_db - tuning.REST_DB)
    faulty = _distances(modes, [run[run[:, LEVEL_DB] > rest_db] for run in faulty_runs])
    healthy = _held_out(blocks, members, common)
    clusterer = _frozen_clusterer(blocks, np.sort(np.concatenate(members)))
    kept = _kept_blocks(blocks, [*members, rest])
    signal, residual = fit_boundaries(healthy, faulty, _lasting_share(modes))
    return Model(settings, modes, signal, residual, clusterer, running_db, stopped_db, provisional, kept, faulty_runs)


def _lasting_share(modes: Modes) -> float:
    """Of a feature's typical spread, and at least half. The rest is noise, which `distances` takes off."""
    noise = modes.noise[:, :-COORDINATES] * (settled_noise() + 1 / modes.windows[:, None])
    return max(float(np.sqrt(np.maximum(1 - np.median(noise, axis=1), 0) @ modes.share)), 0.5)


def _frozen_clusterer(blocks: Blocks, running: Members) -> Clusterer:
    """One that kept learning would take a slow fault for normal."""
    runs = [blocks.windows[index][:, : blocks.settings.pattern_size] for index in running]
    low, high = float(min(map(np.min, runs))), float(max(map(np.max, runs)))  # one range for all: a dB is a dB
    # Novelty is sharpest with clusters just wide enough for a window's noise.
    step_db = np.quantile([np.abs(run[1] - run[0]).mean(dtype=float) for run in runs], 0.75)
    variation = np.clip(tuning.CLUSTER_WIDTH * step_db / max(high - low, 1), 1e-3, 1)
    size = blocks.settings.pattern_size
    clusterer = Clusterer(np.full(size, low), np.full(size, high), variation, clip=False)
    for run in runs:
        for pattern in run.astype(np.float32):
            clusterer.place(pattern)  # the daemon has compiled this kernel; `infer` would bring in the compiler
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
        groups = thin([group for group in neighbours if len(group)], MAX_HELD_OUT_BLOCKS)
        found.append(
            _distances(modes, (np.concatenate([blocks.windows[index] for index in group]) for group in groups))
        )
    return np.concatenate(found) if any(map(len, found)) else np.zeros((2, 4))


def _distances(modes: Modes, runs: Iterable[Floats]) -> Distances:
    found = []
    for run in runs:
        average = Ewma(modes)
        for features in run.astype(np.float32):
            average.add(average.locate(features))
            if average.windows >= min(len(run), tuning.STEADY_WINDOWS):
                found.append(average.distances())
    return np.array(found).reshape(-1, 4)
