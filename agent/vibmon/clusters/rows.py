"""The clusterer's results as rows to print: one for each pattern, or one for each cluster."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from vibmon.clusters.clusterer import Clusterer, Indexes
from vibmon.clusters.kernels import Floats, Integers

BATCH = 1000  # patterns for each kernel call: between calls, progress shows and Ctrl-C is heard


def learn(clusterer: Clusterer, patterns: Floats) -> Iterator[Integers]:
    """Learn the patterns, giving their cluster IDs a batch at a time."""
    for start in range(0, len(patterns), BATCH):
        yield clusterer.infer(patterns[start : start + BATCH]).cluster_id


def judge(clusterer: Clusterer, patterns: Floats, learned_ids: Integers) -> Iterator[Indexes]:
    """Every pattern's indexes from the finished clusters. Those after `learned_ids` meet them with learning off."""
    clusterer.freeze()
    clusterer.restart()
    learned, rest = patterns[: len(learned_ids)], patterns[len(learned_ids) :]
    for start in range(0, len(learned), BATCH):
        yield clusterer.review(learned[start : start + BATCH], learned_ids[start : start + BATCH])
    for start in range(0, len(rest), BATCH):
        yield clusterer.infer(rest[start : start + BATCH])


def pattern_rows(batches: Iterator[Indexes], first_row: int) -> Iterator[dict[str, Any]]:
    names = ("row", *Indexes._fields)
    for batch in batches:
        numbers = range(first_row, first_row := first_row + len(batch.om))
        for values in zip(numbers, *(column.tolist() for column in batch._replace(om=batch.om.round(3))), strict=True):
            yield dict(zip(names, values, strict=True))


def with_root_causes(
    rows: Iterator[dict[str, Any]], clusterer: Clusterer, patterns: Floats, feature_names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Add the root-cause vector of each row's cluster or, outside the clusters, of the pattern itself."""
    of_cluster = cache(clusterer.cluster_root_cause)
    names = [f"rc_{name}" for name in feature_names]
    for row, pattern in zip(rows, patterns, strict=True):
        cause = of_cluster(row["cluster_id"]) if row["cluster_id"] > 0 else clusterer.root_cause(pattern)
        yield row | dict(zip(names, cause.round(3).tolist(), strict=True))


def cluster_rows(clusterer: Clusterer, feature_names: Sequence[str]) -> Iterator[dict[str, Any]]:
    status = clusterer.status()
    for row in range(clusterer.count):
        cause = clusterer.cluster_root_cause(row + 1)
        yield {
            "cluster_id": row + 1,
            "size": int(status.sizes[row]),
            "opened_at": int(status.births[row]),
            "ri": int(status.ri[row]),
            "fi": int(status.fi[row]),
            "di": int(status.di[row]),
            **{f"pc{number}": value for number, value in enumerate(status.pca[row].round(4).tolist(), 1)},
            "root_cause": feature_names[int(np.argmax(cause))] if cause.any() else None,
        }


def summary(clusterer: Clusterer) -> str:
    status = clusterer.status()
    growth = "Growth has levelled off." if clusterer.levelled_off else "Growth has not levelled off."
    if status.unplaced:
        growth = f"The cluster limit was reached, and {status.unplaced:,} patterns found no place."
    counts = {"cluster": clusterer.count, "pattern": status.learned}
    clusters, patterns = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    return f"{clusters} from {patterns}, at a percent variation of {clusterer.variation:.3g}. {growth}"
