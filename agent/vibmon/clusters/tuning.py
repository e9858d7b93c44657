"""Choose the ranges and the percent variation from representative patterns."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vibmon.clusters.clusterer import Clusterer, feature_scaling
from vibmon.clusters.kernels import Floats

SAMPLE_PATTERNS = 1000  # every pair of them is compared
VARIATIONS = np.round(np.geomspace(0.01, 0.5, 52), 4)  # steps of 8%
COARSEST_GROUPING = 0.25  # past a quarter of the range, separation comes from merging unlike patterns
LONE_SHARE = 0.02  # the share of patterns alone in a cluster estimates how many new ones will fit none
CLEAR_SILHOUETTE = 0.5  # the usual threshold for real structure
NEAR_BEST = 0.9  # a silhouette this near the best one splits no group that matters
OVER_NOISE = 1.15  # with many features, noise puts all pairs about equally far apart, and that edge breeds clusters
HEADROOM = 1.3  # what only just holds the sample's groups together would split them in the full data


def feature_ranges(patterns: NDArray[np.floating], per_feature: bool = True) -> tuple[Floats, Floats]:
    """The exact minimum and maximum of each feature, or of all together."""
    low, high = patterns.min(axis=0).astype(float), patterns.max(axis=0).astype(float)
    return (low, high) if per_feature else (np.full_like(low, low.min()), np.full_like(high, high.max()))


def tune_variation(
    patterns: NDArray[np.floating], low: Floats, high: Floats, weights: ArrayLike | None = None
) -> float:
    """The finest variation that leaves few patterns alone and, if the patterns form groups, keeps those whole."""
    from scipy.spatial.distance import pdist, squareform
    from sklearn.metrics import silhouette_score  # slow to import, and the ranges do without it

    origin, gain, least, greatest = feature_scaling(low, high, weights, clip=True)
    # A regular stride could beat with a periodic signal, so the sample is drawn at random and kept in order.
    chosen = np.random.default_rng(0).choice(len(patterns), min(len(patterns), SAMPLE_PATTERNS), replace=False)
    sample = patterns[np.sort(chosen)]
    distances = squareform(pdist(np.clip((sample - origin) * gain, least, greatest), "cityblock"))

    silhouettes: dict[float, float] = {}
    for variation in VARIATIONS.tolist():
        if silhouettes and variation > COARSEST_GROUPING:
            break
        ids = Clusterer(low, high, variation, weights, SAMPLE_PATTERNS).infer(sample).cluster_id
        sizes = np.bincount(ids)[1:]
        if np.count_nonzero(sizes == 1) <= max(1, LONE_SHARE * len(sample)):
            silhouettes[variation] = silhouette_score(distances, ids, metric="precomputed") if len(sizes) > 1 else 0
    best = max(silhouettes.values(), default=0)
    if best < CLEAR_SILHOUETTE:
        return round(OVER_NOISE * min(silhouettes, default=float(VARIATIONS[-1])), 4)
    whole = [variation for variation, silhouette in silhouettes.items() if silhouette >= NEAR_BEST * best]
    return max(variation for variation in whole if variation <= HEADROOM * whole[0])
