import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from vibmon.errors import VibmonError
from vibmon.features import kernels
from vibmon.features.extract import Extractor
from vibmon.features.rest import only_sensor_noise
from vibmon.features.settings import FeatureSettings

SETTINGS = FeatureSettings(3200, 1.0, 3)
GRAVITY = np.array([0, 0, 1])


def shaking(settings, windows=1, seed=0, noise_g=0.01, tone_g=0.1, tone_hz=None):
    time_s = np.arange(windows * settings.window)[:, None] / settings.rate_hz
    noise = np.random.default_rng(seed).normal(0, noise_g, (len(time_s), settings.axes))
    tone = tone_g * np.sin(2 * np.pi * (tone_hz or 0.1173 * settings.rate_hz) * time_s)
    return (noise + tone + GRAVITY[-settings.axes :]).astype(np.float32)


def measure(samples, settings=SETTINGS):
    (window,) = Extractor(settings).feed(samples)
    return window


@pytest.mark.parametrize("shape", [(3200, 1, 3), (200, 1, 2), (50, 1.28, 1), (26667, 1, 3), (1000, 0.263, 1)])
def test_bands_are_means_of_scipys_welch(shape):
    settings = FeatureSettings(*shape)
    samples = shaking(settings)
    segment = settings.segment
    centred = (samples - samples.mean(axis=0, dtype=float)).T
    _, psd = signal.welch(
        centred, settings.rate_hz, "hann", segment, segment - segment // 2, settings.fft_length, detrend=False
    )
    edges = settings.band_bins
    expected = np.add.reduceat(psd[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges)
    np.testing.assert_allclose(
        settings.spectrum_db(measure(samples, settings).features), 10 * np.log10(expected), atol=0.02
    )


def test_the_bands_hold_the_signals_power():
    samples = shaking(SETTINGS)
    power = 10 ** (SETTINGS.spectrum_db(measure(samples).features) / 10) @ np.diff(SETTINGS.band_edges_hz)
    np.testing.assert_allclose(power, samples.var(axis=0), rtol=0.02)


@pytest.mark.parametrize(("hz", "counted"), [(50, True), (333, True), (4, False), (1400, False)])
def test_velocity_is_that_of_a_known_tone(hz, counted):
    window = measure(shaking(SETTINGS, noise_g=1e-5, tone_hz=hz))
    exact = 0.1 * 9806.65 / (2 * np.pi * hz) / np.sqrt(2)
    assert window.velocity_mm_s == pytest.approx(exact * counted, abs=0.01 * exact)


@given(st.integers(0, 1000), st.integers(64, 700), st.integers(1, 3))
def test_levels_match_their_definitions(seed, length, axes):
    settings = FeatureSettings(100, length / 100, axes)
    samples = (np.random.default_rng(seed).logistic(0, 0.1, (length, axes)) + GRAVITY[-axes:]).astype(np.float32)
    window, centred = measure(samples, settings), samples - samples.mean(axis=0, dtype=float)
    assert window.rms_g == pytest.approx(np.sqrt(centred.var(axis=0).sum()), rel=1e-4)
    assert window.peak_g == pytest.approx(np.abs(centred).max(), rel=1e-4)
    assert window.kurtosis == pytest.approx(stats.kurtosis(centred, fisher=False).max(), rel=1e-3)
    jerk = np.diff(centred, axis=0)
    impulsiveness = 10 * np.log10((jerk**4).mean(axis=0) / (jerk**2).mean(axis=0) ** 2 / 3)
    np.testing.assert_allclose(settings.impulsiveness_db(window.features), impulsiveness, atol=0.01)


@given(st.integers(0, 1000))
def test_prepare_matches_its_naive_twin(seed):
    generator = np.random.default_rng(seed)
    windows = generator.normal(0.5, 1, (2, 41, 2)).round().astype(np.float32)
    taper, segments = generator.random(20, np.float32), np.full((2, 2, 3, 24), np.nan, np.float32)
    moments = kernels.prepare(windows, taper, segments)
    centred = (windows - windows.mean(axis=1, keepdims=True)).swapaxes(1, 2)
    tapered = np.stack([centred[..., start : start + 20] * taper for start in (0, 10, 20)], axis=2)
    np.testing.assert_allclose(segments, np.pad(tapered, [(0, 0)] * 3 + [(0, 4)]), atol=1e-5)
    at_rails = (centred == centred.max(axis=2, keepdims=True)) | (centred == centred.min(axis=2, keepdims=True))
    np.testing.assert_allclose(moments[..., kernels.AT_RAILS], at_rails.mean(axis=2), atol=1e-6)


@given(st.lists(st.integers(0, 15 * 3200), max_size=12))
def test_any_split_gives_the_same_windows(cuts):
    samples, extractor = shaking(SETTINGS, 15), Extractor(SETTINGS)
    pieces = [window for piece in np.split(samples, sorted(cuts)) for window in extractor.feed(piece)]
    for piece, whole in zip(pieces, Extractor(SETTINGS).feed(samples), strict=True):
        np.testing.assert_array_equal(piece.samples, whole.samples)
        np.testing.assert_array_equal(piece.features, whole.features)


def test_bridged_samples_leave_the_quiet_bands_quiet():
    samples = shaking(SETTINGS, noise_g=0.001, tone_g=1, tone_hz=900)
    holed = samples.copy()
    holed[[0, 1, *range(100, 3200, 150), 3199]] = np.nan
    window = measure(holed)
    assert window.fault is None
    change_db = SETTINGS.spectrum_db(window.features - measure(samples).features)
    assert abs(change_db.mean()) < 0.5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: np.where(np.arange(len(x))[:, None] % 50, x, np.nan), "bad samples: 2.0%"),
        (lambda x: x * np.nan, "bad samples: 100.0%"),
        (lambda x: x * 1e30, "impossible values"),
        (lambda x: x * 0 + [0.013, -0.07, 0.981], "stuck"),
        (lambda x: x * 9.81, "m/s2"),
        (lambda x: np.clip(x, -0.08, 1.08), "clipping"),
        (lambda x: np.clip(x * [300, 1, 1], -2, 2).round(1), "clipping"),
    ],
)
def test_a_spoilt_window_names_its_cause(spoil, cause):
    assert cause in measure(spoil(shaking(SETTINGS)).astype(np.float32)).fault.message


@given(st.integers(0, 1000), st.integers(1, 5))
def test_glitches_are_mended_and_leave_the_spectrum_as_it_was(seed, count):
    generator, samples = np.random.default_rng(seed), shaking(SETTINGS)
    glitched = samples.copy()
    glitched[generator.choice(160, count, replace=False) * 19 + 10, generator.integers(3, size=count)] += 1
    window = measure(glitched)
    np.testing.assert_allclose(window.samples, samples, atol=0.1)
    assert abs(SETTINGS.spectrum_db(window.features - measure(samples).features).mean()) < 0.1


@pytest.mark.parametrize(
    ("every", "pulse", "axes"),
    [(40, [1], [1, 0, 0]), (800, [1], [1, 1, 1]), (800, 0.8 ** np.arange(30) * np.cos(np.arange(30)), [1, 0, 0])],
)
def test_impacts_are_no_glitches(every, pulse, axes):
    samples = shaking(SETTINGS)
    samples += np.float32(np.convolve(np.arange(len(samples)) % every == 20, pulse)[: len(samples), None] * axes)
    np.testing.assert_array_equal(measure(samples).samples, samples)


def test_a_long_window_is_measured_on_its_running_stretch():
    settings = FeatureSettings(200, 60.0, 3)
    running = shaking(settings, tone_hz=31)
    started = np.where(np.arange(len(running))[:, None] < 7000, shaking(settings, noise_g=1e-4, tone_g=0), running)
    whole, part = measure(running, settings), measure(started, settings)
    assert (part.rms_g, part.velocity_mm_s) == pytest.approx((whole.rms_g, whole.velocity_mm_s), rel=0.03)


def test_a_coarse_sensor_at_rest_is_not_clipping():
    assert measure((shaking(SETTINGS, noise_g=0.002, tone_g=0) * 256).round() / np.float32(256)).fault is None


@pytest.mark.parametrize(("noise_g", "tone_g", "rest"), [(0.004, 0, True), (0.004, 0.01, False), (0.2, 0, False)])
def test_rest_is_low_smooth_noise(noise_g, tone_g, rest):
    windows = Extractor(SETTINGS).feed(shaking(SETTINGS, 8, noise_g=noise_g, tone_g=tone_g))
    assert only_sensor_noise(SETTINGS, np.mean([window.features for window in windows], axis=0), 8, 0) is rest


@pytest.mark.parametrize("shape", [(10, 10, 1), (3200, 0.01, 1), (3200, 1e4, 1), (float("nan"), 1, 1), (3200, 1, 4)])
def test_impossible_settings_are_refused(shape):
    with pytest.raises(VibmonError):
        FeatureSettings(*shape)
