"""The clusterer against a naive twin, the vendor's worked figures, and the promises in docs/clusterer.md."""

import doctest
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from vibmon.clusters import clusterer as module
from vibmon.clusters.clusterer import Clusterer, streaming_windows
from vibmon.errors import VibmonError


def naive(patterns, low, high, variation, weights, limit, clip, learn_first):
    """docs/clusterer.md in plain float64: a row of (ID, OM, RI, SI, FI, DI, NI, NS) for each pattern."""

    def apart(first, second):
        return np.average(np.abs(first - second), weights=weights)

    def rarity(size):
        return 1000 if size == 1 else min(1000, round(245 * math.log(max(sizes) / size)))

    templates, sizes, rows, negative = [], [], [], 0
    for number, pattern in enumerate((patterns - low) / (high - low)):
        pattern = np.clip(pattern, 0, 1) if clip else pattern
        gap, near = min(((apart(pattern, each), row) for row, each in enumerate(templates)), default=(math.inf, 0))
        learning = number < learn_first
        if gap <= variation:
            cluster = near + 1
            sizes[near] += learning
        elif learning and len(templates) < limit:
            templates.append(pattern)
            sizes.append(1)
            cluster = len(templates)
        else:
            negative -= not learning
            cluster = 0 if learning else negative
        centre = np.mean(templates, axis=0)
        if cluster > 0:
            size = sizes[cluster - 1]
            ri, fi, di, ni = rarity(size), 1000 * size / np.mean(sizes), apart(templates[cluster - 1], centre), 0
        else:
            ni = np.interp(gap, [variation, 2 * variation], [rarity(sizes[near]) / 2, 1000])
            ri, fi, di = 1000, 0, apart(pattern, centre)
        _, _, last_ri, si, _, _, _, ns = rows[-1] if rows else (0, 0, ri, ri, 0, 0, 0, ni)
        si += (0.1 + 0.9 * max(0, (ri - si) * (last_ri - si)) / 1e6) * (ri - si)
        om = np.mean([max(0, each) for each in [*(row[0] for row in rows[-15:]), cluster]])
        rows.append((cluster, om, ri, si, fi, min(1000, 1000 * di), ni, ns + 0.1 * (ni - ns)))
    return np.array(rows)


def groups(seed, count=120, features=7):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 11, (6, features))[rng.integers(6, size=count)] + rng.normal(0, 0.6, (count, features))


def on_a_line(*values, variation=0.1, **options):
    clusterer = Clusterer([0], [10], variation, **options)
    return clusterer, feed(clusterer, *values)


def feed(clusterer, *values):
    return clusterer.infer(np.array(values, float)[:, None])


@given(st.integers(0, 10_000), st.integers(1, 40), st.floats(0.02, 0.3), st.integers(1, 60), st.booleans())
def test_agrees_with_the_naive_twin(seed, features, variation, limit, clip):
    patterns, weights = groups(seed, features=features), np.random.default_rng(seed).uniform(0.1, 3, features)
    low, high = np.zeros(features), np.linspace(8, 12, features)
    clusterer = Clusterer(low, high, variation, weights, limit, clip)
    learned = clusterer.infer(patterns[:80])
    clusterer.freeze()
    found = np.hstack([learned, clusterer.infer(patterns[80:])]).T
    expected = naive(patterns, low, high, variation, weights, limit, clip, 80)
    np.testing.assert_allclose(found[:, :2], expected[:, :2])
    np.testing.assert_allclose(found, expected, atol=1.01)


@given(st.integers(0, 10_000), st.lists(st.integers(0, 120), max_size=6), st.booleans())
def test_splitting_and_restarting_change_nothing(seed, cuts, learning):
    patterns = groups(seed)
    whole = Clusterer(np.zeros(7), np.full(7, 10), 0.06)
    whole.infer(patterns[:10])
    whole.learning = learning
    pieces, results = whole.copy(), []
    for piece in np.split(patterns, sorted(cuts)):
        memory = json.dumps(pieces.memory())
        pieces = Clusterer.from_arrays(pieces.to_arrays())
        pieces.restart(json.loads(memory))
        results.append(pieces.infer(piece))
    np.testing.assert_array_equal(np.hstack(results), whole.infer(patterns))


def test_raw_anomaly_indexes_of_the_worked_example():
    clusterer, _ = on_a_line(*[0] * 30, *[3] * 15, *[6] * 3, 9)
    status = clusterer.status()
    assert status.ri.tolist() == pytest.approx([0, 170, 563, 1000], abs=1)
    assert status.sizes.tolist() == [30, 15, 3, 1]
    assert status.births.tolist() == [1, 31, 46, 49]
    assert status.fi.mean() == pytest.approx(1000, abs=1)
    assert status.di.tolist() == [450, 150, 150, 450]
    assert (status.learned, status.unplaced, status.inferences) == (49, 0, 49)


def test_a_pattern_joins_the_nearest_template_and_the_oldest_of_equals():
    _, found = on_a_line(1, 2.6, 1.9, 1.8, 0, 3.6, 3.61)
    assert found.cluster_id.tolist() == [1, 2, 2, 1, 1, 2, 3]


def test_novelty_starts_from_the_rarity_of_the_nearest_cluster():
    clusterer, _ = on_a_line(*[0] * 100, 10)
    clusterer.freeze()
    found = feed(clusterer, 0.9, 1.001, 1.5, 2, 8.999, 8)
    assert found.ni.tolist() == pytest.approx([0, 0, 500, 1000, 500, 1000], abs=1)
    assert found.cluster_id.tolist() == [1, -1, -2, -3, -4, -5]
    assert clusterer.status().sizes.tolist() == [100, 1]


def test_the_limit_gives_cluster_zero():
    clusterer, found = on_a_line(0, 5, 10, 0, max_clusters=2)
    assert found.cluster_id.tolist() == [1, 2, 0, 1]
    assert (found.ri[2], clusterer.status().unplaced) == (1000, 1)


def test_smoothing_keeps_an_edge_and_damps_a_spike():
    clusterer, _ = on_a_line(*[0] * 100)
    clusterer.freeze()
    assert feed(clusterer, 9, *[0] * 60).si.max() == 100
    assert feed(clusterer, 9, 9).si[1] > 800


@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_a_number_is_never_learned(value, clip):
    clusterer, found = on_a_line(value, 1, value, clip=clip)
    assert found.cluster_id.tolist() == [0, 1, 0]
    assert found.ni.tolist() == [1000, 0, 1000]
    assert clusterer.root_cause(np.array([value])).tolist() == [0]


def test_clipping_hides_what_lies_past_the_range():
    assert on_a_line(10, 1e300)[1].cluster_id.tolist() == [1, 1]
    assert on_a_line(10, 1e300, clip=False)[1].cluster_id.tolist() == [1, 2]


def test_root_cause_names_the_features_that_moved():
    clusterer = Clusterer(np.zeros(4), [10, 10, 100, 10], 0.05, weights=[1, 1, 1, 0])
    clusterer.infer(np.array([[1.0, 1, 10, 1], [9, 1, 10, 1]]))
    np.testing.assert_allclose(clusterer.root_cause(np.array([1.0, 5, 30, 9])), [0, 1, 0.5, 0], atol=1e-6)
    for cluster_id in (1, 2):
        assert clusterer.cluster_root_cause(cluster_id).tolist() == [1, 0, 0, 0]


def test_status_maps_the_templates_as_scikit_learn_does():
    templates = np.random.default_rng(0).random((20, 9))
    clusterer = Clusterer(np.zeros(9), np.ones(9), 0.01)
    assert clusterer.status().pca.shape == (0, 3)
    clusterer.infer(templates)
    np.testing.assert_allclose(abs(clusterer.status().pca), abs(PCA(3).fit_transform(templates)) / 3, atol=1e-5)


def test_growth_levels_off_only_when_nothing_new_has_come_for_a_while():
    clusterer, _ = on_a_line(*[0, 3] * 20)
    assert not clusterer.levelled_off
    for values, levelled_off in ([0, 3] * 200, True), ([9], True), ([6] * 10, False), ([0] * 200, True):
        feed(clusterer, *values)
        assert clusterer.levelled_off == levelled_off
    assert not on_a_line(*np.linspace(0, 10, 10_000), variation=0.02)[0].levelled_off


def test_review_uses_the_final_sizes_and_keeps_the_ids():
    values = np.array([[0.0], [0], [0], [0], [5], [5], [10]])
    clusterer, first = on_a_line(*values[:, 0], max_clusters=2)
    again = clusterer.review(values, first.cluster_id)
    assert again.cluster_id.tolist() == [1, 1, 1, 1, 2, 2, 0]
    assert again.ri.tolist() == [0, 0, 0, 0, 170, 170, 1000]
    assert clusterer.status().learned == 7


def test_streaming_windows_slide_by_one_row():
    assert streaming_windows(np.arange(8.0).reshape(4, 2), 3).tolist() == [[0, 1, 2, 3, 4, 5], [2, 3, 4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"variation": 6}, "fraction"),
        ({"variation": math.nan}, "fraction"),
        ({"high": [-1]}, "range"),
        ({"low": [-1e308], "high": [1e308]}, "range"),
        ({"weights": [0]}, "Weights"),
        ({"max_clusters": 0}, "limit"),
        ({"low": np.zeros(10_001), "high": np.ones(10_001)}, "10,000 features"),
    ],
)
def test_wrong_settings_are_refused(change, words):
    with pytest.raises(VibmonError, match=words):
        Clusterer(**{"low": [0], "high": [1], "variation": 0.1} | change)


def test_what_would_overrun_a_kernel_is_refused():
    clusterer, _ = on_a_line(1, 5)
    with pytest.raises(ValueError, match="expected"):
        clusterer.infer(np.zeros((1, 2)))
    with pytest.raises(ValueError, match="only 2"):
        clusterer.review(np.zeros((1, 1)), np.array([3]))
    with pytest.raises(ValueError, match="templates"):
        Clusterer.from_arrays(clusterer.to_arrays() | {"tally": np.full(4, 5000)})


def test_the_docstring_example_runs():
    assert doctest.testmod(module) == (0, 2)
