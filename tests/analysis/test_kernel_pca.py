"""Kernel PCA against scikit-learn's."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

from vibmon.analysis.kernel_pca import Kernel, Maps
from vibmon.errors import VibmonError


@given(st.integers(0, 10_000), st.sampled_from(["rbf", "polynomial", "sigmoid"]))
def test_projections_use_the_training_centring(seed, name):
    rng = np.random.default_rng(seed)
    healthy, others = rng.normal(-60, [5, 3, 2, 1, 1], (40, 5)), rng.normal(-55, 4, (9, 5))
    maps, mean = Maps(healthy, others, Kernel(name)), healthy.mean(axis=0)
    for method, metric in enumerate(["linear", name]):
        settings = {"metric": metric, "filter_params": True, "gamma": 1 / maps.width, "degree": 3, "coef0": 1}
        gram, cross = (pairwise_kernels(each - mean, healthy - mean, **settings) for each in (healthy, others))
        theirs = KernelPCA(3, kernel="precomputed").fit(gram)
        variance = np.linalg.eigvalsh(KernelCenterer().fit_transform(gram)).clip(0).sum()
        np.testing.assert_allclose(abs(maps.project(others)[:, method, :3]), abs(theirs.transform(cross)), atol=1e-6)
        np.testing.assert_allclose(maps.shares[method], theirs.eigenvalues_ / variance, atol=1e-7)


def test_what_is_off_the_map_is_measured():
    flat = np.random.default_rng(0).normal(size=(50, 5)) * [3, 2, 1, 0, 0]
    lifted = flat + np.array([0, 0, 0, 3, 4])
    points = Maps(flat, lifted, Kernel("polynomial", width=1, degree=1)).project(lifted)  # a linear kernel
    np.testing.assert_allclose(points[..., 3], 5)


def test_a_ring_and_its_centre_part_only_with_a_kernel():
    rng = np.random.default_rng(0)
    angles, in_ring = rng.uniform(0, 2 * np.pi, 300), np.arange(300) % 2
    data = np.c_[in_ring * np.cos(angles), in_ring * np.sin(angles), np.zeros(300)] + rng.normal(0, 0.05, (300, 3))
    points = Maps(data, data, Kernel()).project(data)[..., :3]
    linear, curved = (LogisticRegression().fit(each, in_ring).score(each, in_ring) for each in points.swapaxes(0, 1))
    assert linear < 0.75
    assert curved == 1


def test_the_chosen_width_keeps_distant_windows_apart():
    healthy, far = np.random.default_rng(0).normal(0, [3, 2, 1, 1], (2, 200, 4))
    far[:, 3] += 40
    spread = Maps(healthy, far, Kernel()).project(np.array([*healthy, *far]))[:, 1, :3].reshape(2, 200, 3).std(axis=1)
    assert spread[1, 0] > 0.2 * spread[0, 0]


def test_memory_is_bounded_on_100_000_windows():
    windows = np.random.default_rng(0).normal(size=(100_000, 16)).astype(np.float16)
    tracemalloc.start()
    points = Maps(windows, windows, Kernel()).project(windows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.isfinite(points).all()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("healthy", "kernel", "words"),
    [
        (np.eye(9), Kernel(), "needs 10"),
        (np.ones((20, 5)), Kernel(), "all the same"),
        (np.eye(20), Kernel("polynomial", 1e-200), "overflows"),
        (np.eye(20), Kernel("rbf", 1e200), "looks alike"),
    ],
)
def test_what_cannot_be_mapped_is_refused(healthy, kernel, words):
    with pytest.raises(VibmonError, match=words):
        Maps(healthy, healthy, kernel)
