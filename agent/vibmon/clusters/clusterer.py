"""Leader clustering: a pattern joins the nearest template within the percent variation, or becomes a template."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vibmon.clusters import kernels
from vibmon.clusters.kernels import CLUSTERS, INFERENCES, LARGEST, LEARNED, Floats, Integers, Placing, Scaled, Templates
from vibmon.errors import VibmonError

MAX_FEATURES = 10_000
MAX_CLUSTERS = 10_000  # with MAX_FEATURES, 400 MB of templates
FAR_RANGES = 1e6  # even unclipped values stop here, so that sums of them fit float32
LEVEL_AFTER_PATTERNS = 100  # a shorter growth curve says nothing
LEVEL_NEW_SHARE = 0.05  # stray patterns open clusters for ever, but only new running fills them

_NO_IDS = np.zeros(0, np.int64)


class Indexes(NamedTuple):
    """A value of each for every pattern, named as in a reading."""

    cluster_id: Integers
    om: Floats
    ri: Integers
    si: Integers
    fi: Integers
    di: Integers
    ni: Integers
    ns: Integers


@dataclass(frozen=True)
class Status:
    """The clusters as they stand. Row `k` of each array belongs to cluster `k + 1`."""

    sizes: Integers
    births: Integers  # the growth curve: how many patterns had been learned when each cluster opened
    ri: Integers
    fi: Integers
    di: Integers
    pca: Floats  # (clusters, 3): the templates' first principal components
    learned: int  # patterns seen with learning on
    unplaced: int  # those of them that got cluster 0 for lack of room
    inferences: int  # patterns seen in this stream, with learning on or off


class Clusterer:
    """Clusters patterns whose features lie between `low` and `high`, both `(features,)`.

    >>> clusterer = Clusterer([0, 0], [10, 10], variation=0.1)
    >>> clusterer.infer(np.array([[1.0, 1], [9, 9], [2, 1]])).cluster_id.tolist()
    [1, 2, 1]
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        variation: float,
        weights: ArrayLike | None = None,
        max_clusters: int = 1000,
        clip: bool = True,
    ) -> None:
        if not 0 < variation <= 1:
            raise VibmonError(
                f"The percent variation is a fraction above 0 and up to 1, such as 0.06, not {variation}."
            )
        if not 1 <= max_clusters <= MAX_CLUSTERS:
            raise VibmonError(f"The cluster limit must be between 1 and {MAX_CLUSTERS:,}, not {max_clusters:,}.")
        scaling = feature_scaling(low, high, weights, clip)
        features = scaling.shape[1]
        self.variation = float(variation)
        self.learning = True
        self._known = Templates(
            scaling,
            patterns=np.zeros((max_clusters, features), np.float32),
            centre=np.zeros(features, np.float32),
            sizes=np.zeros(max_clusters, np.int64),
            births=np.zeros(max_clusters, np.int64),
            tally=np.zeros(4, np.int64),
        )
        self.restart()

    @property
    def features(self) -> int:
        return len(self._known.centre)

    @property
    def count(self) -> int:
        """How many clusters there are."""
        return int(self._known.tally[CLUSTERS])

    @property
    def levelled_off(self) -> bool:
        """Whether, in the last quarter of learning, nearly every pattern had an older cluster to join."""
        learned = int(self._known.tally[LEARNED])
        in_new_clusters = int(self._known.sizes[self._known.births > 0.75 * learned].sum())
        return learned >= LEVEL_AFTER_PATTERNS and in_new_clusters <= LEVEL_NEW_SHARE * learned / 4

    def infer(self, patterns: NDArray[np.floating]) -> Indexes:
        """Place `(patterns, features)` in order. However a stream is split into calls, the results are the same."""
        return self._infer(patterns, _NO_IDS, self.learning)

    def place(self, pattern: NDArray[np.floating]) -> Placing:
        """`infer` for one pattern, as plain numbers."""
        if pattern.shape != self._known.centre.shape:
            raise ValueError(f"expected ({self.features},), not {pattern.shape}")
        return kernels.place(tuple(self._known), self._memory, pattern, 0, self.variation, self.learning)

    def review(self, patterns: NDArray[np.floating], cluster_ids: Integers) -> Indexes:
        """The indexes of patterns that `infer` placed earlier, now that the clusters have grown. Learns nothing."""
        if np.any(cluster_ids > self.count):
            raise ValueError(f"there are only {self.count} clusters")
        return self._infer(patterns, cluster_ids, learning=False)._replace(cluster_id=cluster_ids)

    def _infer(self, patterns: NDArray[np.floating], given: Integers, learning: bool) -> Indexes:
        if patterns.shape[1:] != self._known.centre.shape:
            raise ValueError(f"expected (patterns, {self.features}), not {patterns.shape}")
        indexes, om = kernels.infer(tuple(self._known), self._memory, patterns, given, self.variation, learning)
        return Indexes(indexes[0], om, *indexes[1:])

    def root_cause(self, pattern: NDArray[np.floating]) -> Floats:
        """Each feature's part, 0 to 1, in what sets `pattern` apart from the nearest template."""
        if pattern.shape != self._known.centre.shape:
            raise ValueError(f"expected ({self.features},), not {pattern.shape}")
        scaled = np.zeros(self.features, np.float32)
        measurable = kernels.scale(self._known.scaling, pattern, scaled)
        return _root_cause(scaled, self._known.patterns[: self.count if measurable else 0])

    def cluster_root_cause(self, cluster_id: int) -> Floats:
        """Each feature's part, 0 to 1, in opening a cluster. The first is compared with the later ones."""
        templates = self._known.patterns[: self.count]
        return _root_cause(templates[cluster_id - 1], templates[: cluster_id - 1] if cluster_id > 1 else templates[1:])

    def status(self) -> Status:
        known, count = self._known, self.count
        sizes, templates = known.sizes[:count], known.patterns[:count]
        left, spread, _ = np.linalg.svd(templates - known.centre.astype(float), full_matrices=False)
        pca = np.zeros((count, 3))
        pca[:, : len(spread)] = left[:, :3] * spread[:3] * np.sqrt(self.features)  # as an RMS share of the ranges
        return Status(
            sizes=sizes.copy(),
            births=known.births[:count].copy(),
            ri=np.array([kernels.rarity(size, known.tally[LARGEST]) for size in sizes], np.int64),
            fi=np.array([kernels.frequency(size, known.tally) for size in sizes], np.int64),
            di=np.array([kernels.remoteness(template, known.centre) for template in templates], np.int64),
            pca=pca,
            learned=int(known.tally[LEARNED]),
            unplaced=int(known.tally[LEARNED] - sizes.sum()),
            inferences=int(self._memory[INFERENCES]),
        )

    def memory(self) -> list[float]:
        """What the stream has left behind: the smoothers, the recent IDs and the last negative ID."""
        return self._memory.tolist()

    def restart(self, memory: Sequence[float] | None = None) -> None:
        """Begin a new stream, or take up the one that left `memory`."""
        self._memory = np.zeros(kernels.RECENT_IDS + kernels.OM_SPAN)
        if memory is not None:
            self._memory[:] = memory

    def freeze(self) -> None:
        """Stop learning: a pattern that fits no cluster then gets a negative ID."""
        self.learning = False

    def copy(self) -> Self:
        return deepcopy(self)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Everything but the stream's memory, as plain arrays."""
        known, count = self._known, self.count
        settings = {"variation": self.variation, "learning": self.learning, "max_clusters": len(known.sizes)}
        used = known._replace(patterns=known.patterns[:count], sizes=known.sizes[:count], births=known.births[:count])
        return {name: np.array(value) for name, value in (settings | used._asdict()).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The clusterer that gave `arrays`, at the start of a stream. `ValueError` if they do not agree."""
        count, features = arrays["patterns"].shape
        clusterer = cls(
            np.zeros(features), np.ones(features), float(arrays["variation"]), max_clusters=int(arrays["max_clusters"])
        )
        clusterer.learning = bool(arrays["learning"])
        for name, array in clusterer._known._asdict().items():
            array[: len(arrays[name])] = arrays[name]
        if clusterer.count != count:  # the kernels trust this count, and check no bounds
            raise ValueError(f"{clusterer.count} clusters but {count} templates")
        return clusterer


def feature_scaling(low: ArrayLike, high: ArrayLike, weights: ArrayLike | None, clip: bool) -> Floats:
    """`Templates.scaling` for these ranges. A feature whose range is a single value is taken to span 1."""
    origin = np.asarray(low, float)
    _check_width(len(origin))
    with np.errstate(over="ignore", invalid="ignore"):
        span = np.asarray(high, float) - origin
    if not np.all(np.isfinite(span) & (span >= 0)):
        raise VibmonError("Each feature's range must be finite, with its minimum no greater than its maximum.")
    share = np.ones(len(origin)) if weights is None else np.asarray(weights, float)
    if not (np.all(share >= 0) and 0 < share.sum() < np.inf):
        raise VibmonError("Weights must be finite and not negative, and at least one must be above 0.")
    share = share / share.sum()
    spans = span > np.finfo(float).tiny
    least, greatest = (0, spans) if clip else (-FAR_RANGES, FAR_RANGES)
    return np.array([origin, share / np.where(spans, span, 1), least * share, greatest * share])


def streaming_windows(table: Floats, length: int) -> Floats:
    """Every run of `length` successive rows as one pattern, oldest row first. A view: nothing is copied."""
    if length > len(table):
        raise VibmonError(f"A streaming window of {length:,} needs that many rows, and there are {len(table):,}.")
    columns = table.shape[1]
    _check_width(length * columns)
    return np.lib.stride_tricks.sliding_window_view(table.ravel(), length * columns)[::columns]


def window_names(columns: Sequence[str], length: int) -> list[str]:
    """The features of `streaming_windows`: `a[-2]` is column `a`, two rows before the newest."""
    return [f"{name}[{back}]" if back else name for back in range(1 - length, 1) for name in columns]


def _check_width(features: int) -> None:
    if features > MAX_FEATURES:
        raise VibmonError(f"A pattern may have at most {MAX_FEATURES:,} features, and these have {features:,}.")


def _root_cause(scaled: Scaled, templates: Scaled) -> Floats:
    if not len(templates):
        return np.zeros(len(scaled))
    row, _ = kernels.nearest(templates, len(templates), scaled)
    gaps = np.abs(scaled - templates[row], dtype=float)
    return gaps / (gaps.max() or 1)
