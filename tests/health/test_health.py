import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.svm import SVC

from vibmon.features.settings import AXIS_VELOCITY_DB, GRAVITY_G, FeatureSettings
from vibmon.health import ewma, modes
from vibmon.health.calibration import fit_boundaries, least_limits
from vibmon.health.probability import joint_logit, probability
from vibmon.health.subspaces import Blocks, find_modes, fit_mode
from vibmon.health.svm import decision, fit_sigmoid, fit_svm

SETTINGS = FeatureSettings(200, 1.0, 1)
SEEDS = st.integers(0, 1000)
LEAST_LIMITS = least_limits(1)
NO_FAULTS = np.zeros((0, 4))


def test_the_worked_example():
    points = np.array([[1.0], [2], [5], [6]])
    form = fit_svm(points, np.array([-1, -1, 1, -1]), cost=100)
    np.testing.assert_allclose(decision(form, points), [-4.33, -1, 1, -1], atol=0.01)
    assert form[-1, -1] == pytest.approx(-9, abs=0.01)


@given(SEEDS)
def test_decision_values_are_scikit_learns(seed):
    points, others = np.random.default_rng(seed).normal(size=(2, 60, 3))
    labels = np.where(np.linalg.norm(points, axis=1) < 1.5, 1, -1)
    theirs = SVC(C=2, kernel="poly", degree=2, gamma=1, coef0=1, tol=1e-5).fit(points, labels)
    np.testing.assert_allclose(
        decision(fit_svm(points, labels, 2), others), theirs.decision_function(others), atol=2e-3
    )


def test_the_sigmoid_recovers_the_one_that_made_the_labels():
    generator = np.random.default_rng(0)
    decisions = generator.normal(size=50_000)
    labels = np.where(generator.random(50_000) < expit(2 * decisions - 0.5), 1, -1)
    assert fit_sigmoid(decisions, labels) == pytest.approx((2, -0.5), abs=0.06)


def test_doubts_join_by_bayes_rule_and_confidence_hides_none():
    assert probability(joint_logit(*np.log([0.3 / 0.7, 0.2 / 0.8]))) == pytest.approx(0.06 / (0.06 + 0.56))
    assert probability(joint_logit(30, -1)) == pytest.approx(expit(-1))
    assert probability(-1e9) == 0


@given(SEEDS)
def test_the_kernels_match_their_naive_twins(seed):
    generator = np.random.default_rng(seed)
    centre, spread, precision, noise = generator.uniform(0.5, 4, (4, 5, 23)).astype(np.float32)
    features, penalty = generator.uniform(0, 5, 23).astype(np.float32), generator.random(5, np.float32)
    basis = np.ascontiguousarray(np.linalg.qr(generator.normal(size=(5, 23, 4)))[0].swapaxes(1, 2), np.float32)
    extent = generator.uniform(1, 2, (5, 7)).astype(np.float32)

    mode = modes.likeliest(centre, precision, penalty, features, 2.0)
    shift = np.clip(np.mean(features - centre, axis=1, keepdims=True), -2, 2)
    assert mode == np.argmin(
        np.minimum((features - centre - shift) ** 2 * precision, modes.OUTLIER_SIGMAS**2).sum(axis=1) + penalty
    )

    scaled = (features - centre[mode]) / spread[mode]
    along = basis[mode] @ scaled
    signal = np.append(along, (features - centre[mode])[AXIS_VELOCITY_DB:GRAVITY_G]) / extent[mode]
    expected = np.append(scaled - along @ basis[mode], signal)
    np.testing.assert_allclose(modes.split(centre, spread, basis, extent, mode, features), expected, atol=1e-4)

    weight, variance = 1 / (1 + 0.3 * noise[mode]), 0.5 * noise[mode]
    signal, broad = (weight * features**2)[-7:], np.mean((weight * (features**2 - variance))[:-7])
    narrow = np.sort((weight * np.maximum(features - 2 * np.sqrt(variance), 0) ** 2)[:-7])[-3:].mean()
    expected = np.sqrt([signal[0], signal[1:4].sum() + signal[4:].max(), max(broad, 0), narrow])
    np.testing.assert_allclose(modes.t2_and_spe(features, noise[mode], 0.5, 0.3, 2.0), expected, rtol=1e-4)

    expected = np.average([features, spread[0]], axis=0, weights=[3, 1])
    ewma.blend(features, spread[0], 0.25)
    np.testing.assert_allclose(features, expected, rtol=1e-6)


def blocks_around(centres):
    noise = np.random.default_rng(0).normal(0, 2, (len(centres), 8, SETTINGS.size))
    return Blocks(list((centres[:, None] + noise).astype(np.float32)), SETTINGS)


def test_speeds_become_modes_and_noise_does_not():
    speeds = np.random.default_rng(1).normal(-60, 5, (3, SETTINGS.size))
    found = find_modes(blocks_around(np.repeat(speeds, 20, axis=0)), np.arange(60))
    assert sorted(map(list, found)) == np.arange(60).reshape(3, 20).tolist()


def test_healthy_variation_goes_to_the_signal_subspace_and_a_new_tone_to_the_residual():
    load = np.cos(np.arange(SETTINGS.size))
    mode = modes.stack([fit_mode(blocks_around(np.linspace(-3, 3, 100)[:, None] * load), np.arange(100))])

    def distances(features):
        return modes.distances(mode, *modes.locate(mode, features.astype(np.float32)), 0)

    *signal, broad, _ = distances(6 * load)
    assert max(signal) > 3 and broad < 0.6
    *signal, _, narrow = distances(15.0 * (np.arange(SETTINGS.size) == 11))
    assert max(signal) < 0.5 and narrow > 6


def held_out(scale):
    return np.abs(np.random.default_rng(0).normal(1, 0.1, (400, 4))) * scale * LEAST_LIMITS


def test_the_boundary_follows_a_restless_baseline_but_not_a_still_one():
    (_, still), (_, restless) = (fit_boundaries(held_out(scale), NO_FAULTS, 1) for scale in (0.05, 2))
    assert (still.first_limit, still.second_limit) == pytest.approx(LEAST_LIMITS[2:], rel=0.1)
    assert max(restless.severity(*row[2:]) for row in held_out(2)) < 1
    assert probability(still.logit(0.3)) > 0.99 > 0.01 > probability(still.logit(1.5))


def test_known_faults_draw_the_boundary_in():
    healthy, faulty = held_out(0.2), held_out(0.2) * [1, 1, 2.5, 2.5]
    (_, without), (_, calibrated) = (fit_boundaries(healthy, known, 1) for known in (NO_FAULTS, faulty))
    assert np.mean([without.severity(*row[2:]) > 1 for row in faulty]) == 0
    assert np.mean([calibrated.severity(*row[2:]) > 1 for row in faulty]) > 0.99
    assert np.mean([calibrated.severity(*row[2:]) > 1 for row in healthy]) == 0
