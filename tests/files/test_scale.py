"""A scale comes from gravity only where nothing else would explain the same numbers."""

import numpy as np
import pytest

from vibmon.errors import VibmonError
from vibmon.sensors.scale import Scale, find_scale, scale_advice
from vibmon.units import Unit

IN_G = np.random.default_rng(0).normal([0.1, -0.2, 0.97], 0.05, (500, 3))


@pytest.mark.parametrize(
    ("samples", "wire", "scale"),
    [
        (IN_G, "text", Scale(Unit.G)),
        (IN_G * 9.81, "text", Scale(Unit.M_S2)),
        ((IN_G * 1000).round(), "text", Scale(Unit.MG)),
        ((IN_G * 16384 * 1.08).round(), "text", Scale(counts_per_g=16384)),
        ((IN_G * 256 * 0.92).round(), "frames", Scale(counts_per_g=256)),
        (IN_G[:, :1], "text", Scale(Unit.G)),
        (IN_G[:, :1] + 1.65, "text", None),
        ((IN_G[:, :2] * 256).round(), "frames", None),
        (((IN_G - IN_G.mean(axis=0)) * 2048).round(), "frames", None),
        (np.zeros((9, 3)), "frames", None),
        (((IN_G + np.array([0, 0, 1])) * 256).round(), "text", None),
    ],
)
def test_the_scale_comes_from_gravity_or_is_left_open(samples, wire, scale):
    assert find_scale(samples, wire, 400) == scale


@pytest.mark.parametrize(("zero", "per_g"), [(338, 68), (512, 102), (2048, 410), (1.65, 0.33), (1.65, 0.8), (0.5, 0.1)])
@pytest.mark.parametrize("up", [1, -1])
def test_an_analog_sensor_s_offset_is_never_taken_for_gravity(zero, per_g, up):
    samples = (zero + up * IN_G * per_g).round(0 if zero > 100 else 3)
    assert find_scale(samples, "text", 400) is None
    assert "--zero" in scale_advice(samples.mean(axis=0))


@pytest.mark.parametrize("rest_g", [1, 1.75, 2])
def test_an_adxl345_gets_its_true_scale_whatever_it_reads_at_rest(rest_g):
    counts, true = ((IN_G + np.array([0, 0, rest_g - 1])) * 256).round(), Scale(counts_per_g=256)
    assert find_scale(counts, "frames", 800, stated=true) == find_scale(counts, "frames", 3150) == true


def test_a_printed_unit_holds_unless_gravity_denies_it():
    assert find_scale(IN_G * 981, "text", 400, Scale(Unit.CM_S2)) == Scale(Unit.CM_S2)
    assert find_scale(IN_G * 9.81, "text", 400, Scale(Unit.G)) == Scale(Unit.M_S2)


@pytest.mark.parametrize("zero", ["338", "338,338, 338"])
def test_a_file_from_an_analog_sensor(read, signal, zero):
    text = "".join(f"{x},{y},{z}\n" for x, y, z in (338 + 68 * signal).round(3))
    np.testing.assert_allclose(read(text, rate_hz=100, counts_per_g=68, zero=zero)[1], signal, atol=1e-5)
    for options in ({}, {"counts_per_g": 68}):
        with pytest.raises(VibmonError, match="--zero"):
            read(text, rate_hz=100, **options)
    for wrong, message in (("338,338", "2 values, for 3 axes"), ("half", "takes a number"), ("nan", "takes a number")):
        with pytest.raises(VibmonError, match=message):
            read(text, rate_hz=100, counts_per_g=68, zero=wrong)
