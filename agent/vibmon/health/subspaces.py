"""Finding the operating modes in healthy blocks of time, and each mode's subspaces by SVD."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vibmon import tuning
from vibmon.features.rest import structure_db
from vibmon.features.settings import AXIS_VELOCITY_DB, GRAVITY_G, FeatureSettings, Floats
from vibmon.health.modes import COMPONENTS, Modes, settled_noise
from vibmon.thinning import thin

Members = NDArray[np.intp]

MAX_MODES = 96  # enough for a drive that covers 2:1 in steps of under 1%
MAX_ROUNDS = 100  # of 2-means, which settles in a few


class Blocks:
    """Short stretches of steady running, each `(windows, size)`, with their means and variances."""

    def __init__(self, blocks: Sequence[Floats], settings: FeatureSettings) -> None:
        self.windows = blocks
        self.settings = settings
        self.lengths = np.array([len(block) for block in blocks])
        self.means = np.array([block.mean(axis=0, dtype=np.float32) for block in blocks])
        self.patterns = self.means[:, : settings.pattern_size]
        self.variances = np.array(
            [block[:, : settings.pattern_size].astype(np.float32).var(axis=0, ddof=1) for block in blocks]
        )
        self.mean_noise = self.variances / self.lengths[:, None].astype(np.float32)


def find_modes(blocks: Blocks, running: Members) -> list[Members]:
    """Split the blocks by 2-means, the greatest gain first, until no group holds two ways of running."""
    modes: list[Members] = []
    waiting: list[tuple[float, int, Members, NDArray[np.bool_]]] = []
    ample = len(running) > tuning.AMPLE_BLOCKS

    def consider(members: Members) -> None:
        if ample and len(members) == 1:  # a stray
            return
        gap, side = _bisect(blocks, members, finely=ample and len(members) >= tuning.FINE_BLOCKS)
        if gap > 1:
            heapq.heappush(waiting, (-gap * np.sqrt(len(members)), int(members[0]), members, side))
        else:
            modes.append(members)

    consider(running)
    while waiting and len(modes) + len(waiting) < MAX_MODES:
        *_, members, side = heapq.heappop(waiting)
        consider(members[side])
        consider(members[~side])
    return modes + [members for *_, members, _ in waiting] or [running]


def _bisect(blocks: Blocks, members: Members, finely: bool) -> tuple[float, NDArray[np.bool_]]:
    """Two halves, and a gap between them that is above 1 if they are different ways of running."""
    points, noise = blocks.patterns[members], blocks.mean_noise[members].mean(axis=0)
    if not np.ptp(points, axis=0).any():
        return 0, np.zeros(len(members), bool)

    def halves(features: Members | slice) -> tuple[NDArray[np.bool_], Floats, Floats]:
        side = _two_means(points[:, features])
        difference = points[side].mean(axis=0) - points[~side].mean(axis=0)
        return side, difference, noise * np.float32(1 / side.sum() + 1 / (~side).sum())

    side, difference, variance = halves(slice(None))
    chance = tuning.NOISE_SIGMAS * 2 * np.mean(variance) / np.sqrt(len(variance))
    broad_db = np.sqrt(max(np.mean(difference**2 - variance) - chance, 0))
    # Where the tones barely stand out, a new speed changes the spectrum by no more than their height.
    tones_db = structure_db(blocks.settings, points.mean(axis=0), blocks.lengths[members].sum())[1]
    gap = broad_db / np.clip(tones_db, tuning.SMOOTH_DB, tuning.MODE_GAP_DB)
    if gap <= 1 and finely:  # on the few most restless bands alone: three for each axis
        side, difference, variance = halves(np.argsort(points.var(axis=0) - noise)[-9:])
        gap = np.sort(np.abs(difference) - 3 * np.sqrt(variance))[-3:].mean() / tuning.MODE_GAP_DB
    return float(gap), side


def _two_means(points: Floats) -> NDArray[np.bool_]:
    """The best of several starts: across the main component, and from a few points against the furthest from each."""
    points = points - points.mean(axis=0)
    starts = [np.outer((1, -1), np.linalg.eigh(points.T @ points)[1][:, -1]).astype(np.float32)]
    starts += [np.array([one, points[np.argmax(np.sum((points - one) ** 2, axis=1))]]) for one in thin(points, 4)]
    return min((_lloyd(points, start) for start in starts), key=lambda split: split[0])[1]


def _lloyd(points: Floats, centres: Floats) -> tuple[float, NDArray[np.bool_]]:
    """The sum of squares, and who is nearer the first centre. Importing scipy's k-means would cost 13 MiB."""
    side = np.ones(len(points), bool)
    for _ in range(MAX_ROUNDS):
        nearer = (points - centres.mean(axis=0)) @ (centres[0] - centres[1]) >= 0
        if nearer.all() or not nearer.any():
            return np.inf, nearer
        if (nearer == side).all():
            break
        side, centres = nearer, np.array([points[nearer].mean(axis=0), points[~nearer].mean(axis=0)])
    return float(np.sum((points - centres[np.where(side, 0, 1)]) ** 2)), side


def common_variance(blocks: Blocks, modes: list[Members]) -> Floats | float:
    """Each feature's slow variance at most speeds, as from the load or a neighbour. `modes` are in order of level.

    One of a drive's many modes may hold just two or three runs, which is too few to show it.
    """
    if len(modes) < 2 * tuning.SPEED_GROUPS or sum(map(len, modes)) <= tuning.AMPLE_BLOCKS:
        return 0.0
    groups = np.array_split(np.concatenate(modes), tuning.SPEED_GROUPS)
    slow = [blocks.patterns[group].var(axis=0) - blocks.mean_noise[group].mean(axis=0) for group in groups]
    return np.quantile(slow, 0.25, axis=0).clip(0).astype(np.float32)


def fit_mode(blocks: Blocks, members: Members, least_variance: Floats | float = 0.0) -> Modes:
    """One mode, from its blocks."""
    count, size = len(members), blocks.settings.pattern_size
    centre = blocks.means[members].mean(axis=0)
    offsets = blocks.patterns[members] - centre[:size]
    # One block's variances are rough, so they lean on the whole baseline's.
    fast = (blocks.variances[members].sum(axis=0) + np.median(blocks.variances, axis=0)) / (count + 1)
    mean_noise = fast / blocks.lengths[members].mean()
    slow = np.maximum((offsets**2).sum(axis=0) / max(count - 1, 1) - mean_noise, least_variance)
    unseen = tuning.MIN_SPREAD_DB**2 * (1 + tuning.SHORT_BASELINE / len(blocks.lengths))
    lasting = slow + (slow + mean_noise) / count + unseen + _speed_drift_db(blocks.settings, centre) ** 2
    spread = np.sqrt(lasting + fast * settled_noise())

    louder = np.zeros(size, np.float32)
    blocks.settings.spectrum_db(louder)[:] = tuning.LEVEL_DRIFT_DB
    rows = np.vstack([offsets / np.sqrt(max(count - 1, 1)), louder]) / spread
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    # Noise alone gives eigenvalues up to the Marchenko-Pastur edge.
    edge = np.mean(mean_noise / spread**2) * (1 + np.sqrt(size / count)) ** 2
    drift = np.sum((louder / spread) ** 2)
    kept = int(np.clip(np.sum(singular**2 > min(1.5 * edge, 0.5 * drift + edge)), 1, COMPONENTS))
    basis, extent = np.zeros((COMPONENTS, size)), np.ones(COMPONENTS)
    basis[:kept], extent[:kept] = directions[:kept], np.sqrt(singular[:kept] ** 2 + tuning.MIN_EXTENT * size)
    basis *= np.where(basis @ (louder / spread) < 0, -1, 1)[:, None]  # positive is louder

    within = np.concatenate([blocks.windows[member] - blocks.means[member] for member in members[:64]])
    velocities = slice(AXIS_VELOCITY_DB, GRAVITY_G)
    extent = np.append(extent, np.hypot(blocks.means[members, velocities].std(axis=0), tuning.LEVEL_DRIFT_DB))
    signal_noise = np.var(
        np.column_stack([within[:, :size] / spread @ basis.T, within[:, velocities]]) / extent, axis=0
    )
    single = fast + lasting
    windows = blocks.lengths[members].sum()
    noise = np.append(fast / spread**2, signal_noise)
    fields = centre, spread, basis, extent, noise, 1 / single, np.log(single).sum(), windows / blocks.lengths.sum()
    return Modes(*(np.array([field]) for field in (*fields, windows)))


def _speed_drift_db(settings: FeatureSettings, centre: Floats) -> Floats:
    """Each feature's spread from `SPEED_DRIFT`: a band beside a tone gains much from a little of its power."""
    widths = np.diff(settings.band_bins)
    spilled = np.minimum(tuning.SPEED_DRIFT * settings.band_bins[1:] / widths, 0.5)
    spectrum = np.pad(settings.spectrum_db(centre), ((0, 0), (1, 1)), "edge")
    contrast = np.maximum(
        *(np.abs(10 ** ((beside - spectrum[:, 1:-1]) / 10) - 1) for beside in (spectrum[:, :-2], spectrum[:, 2:]))
    )
    drift_db = np.zeros(settings.pattern_size, np.float32)
    settings.spectrum_db(drift_db)[:] = 10 * np.log10(1 + spilled * contrast) / 3
    return drift_db
