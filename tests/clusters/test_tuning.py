"""Autotuning finds groups that are there, and covers data that has none."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from vibmon.clusters.clusterer import Clusterer
from vibmon.clusters.tuning import feature_ranges, tune_variation


def autotune(patterns, per_feature=True):
    low, high = feature_ranges(patterns, per_feature)
    return low, high, tune_variation(patterns, low, high)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("features", "count", "groups"), [(4, 2000, 4), (16, 48, 3), (192, 3000, 8)])
def test_finds_planted_groups(seed, features, count, groups):
    rng = np.random.default_rng(seed)
    truth = rng.integers(groups, size=count)
    patterns = rng.random((groups, features))[truth] + rng.normal(0, 0.015, (count, features))
    assert adjusted_rand_score(truth, Clusterer(*autotune(patterns)).infer(patterns).cluster_id) > 0.98


@pytest.mark.parametrize("features", [2, 200])
def test_without_groups_fresh_patterns_still_fit_and_outliers_do_not(features):
    seen, fresh = np.random.default_rng(0).normal(size=(2, 1000, features))
    clusterer = Clusterer(*autotune(seen), clip=False)
    clusterer.infer(seen)
    clusterer.freeze()
    assert np.mean(clusterer.infer(fresh).cluster_id > 0) > 0.95
    assert np.all(clusterer.infer(fresh + 8).cluster_id < 0)


def test_noise_in_many_features_makes_few_clusters():
    patterns = np.random.default_rng(0).normal(size=(5000, 300))
    clusterer = Clusterer(*autotune(patterns, per_feature=False))
    clusterer.infer(patterns)
    assert clusterer.count <= 10
    assert clusterer.levelled_off


def test_ranges_are_each_features_own_or_one_for_all():
    patterns = np.array([[0.0, 5], [1, 9]])
    assert np.array(autotune(patterns)[:2]).tolist() == [[0, 5], [1, 9]]
    assert np.array(autotune(patterns, per_feature=False)[:2]).tolist() == [[0, 0], [9, 9]]


@pytest.mark.parametrize("count", [1, 50])
def test_constant_patterns_make_one_cluster(count):
    patterns = np.ones((count, 3))
    assert set(Clusterer(*autotune(patterns)).infer(patterns).cluster_id) == {1}
