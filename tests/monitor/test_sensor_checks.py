"""Faults of the sensor that show in its samples, and faults of the machine that only look like them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vibmon.faults import FaultKind, SensorFault


def held(axis, value_g):
    return lambda samples: np.where(np.arange(3) == axis, np.float32(value_g), samples)


def turned(degrees):
    return lambda samples: Rotation.from_euler("x", degrees, degrees=True).apply(samples).astype(np.float32)


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda x: x[:, ::-1], "moved"),
        (held(1, 0.01), "stuck"),
        (held(0, -2), "pinned"),
        (np.zeros_like, "stuck"),
        (lambda x: x * 2, "scale_changed"),
        (lambda x: x / 2, "scale_changed"),
    ],
)
def test_a_sensor_fault_is_told_once_and_never_reads_as_health(rig, one_speed, spoil, kind, learning):
    machine = rig(None if learning else one_speed)
    machine.run(20)
    assert set(machine.run(60, spoil)[2:]) == {"sensor_fault"}
    assert {reading.health for reading in machine.readings[20:]} == {None}
    assert set(machine.run(10)) == {"learning" if learning else "ok"}
    assert [event.fault for event in machine.events if event.kind == "sensor"] == [kind, None]


def test_an_axis_that_is_frozen_from_the_start_is_not_learned(rig):
    assert set(rig(None).run(20, held(1, 0.01))[2:]) == {"sensor_fault"}


def test_a_slight_tilt_is_never_the_machines_fault_and_hides_none(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.run(200, turned(20))
    assert [event.fault for event in machine.events[1:]] == ["moved"]
    assert machine.run(10, turned(20), imbalance=1)[-1] == "alarm"


def test_lone_glitches_are_not_the_machines_fault(rig, one_speed):
    def glitched(samples):
        generator = np.random.default_rng(0)
        samples[generator.integers(len(samples), size=300), generator.integers(3, size=300)] += 1
        return samples

    assert set(rig(one_speed).run(200, glitched)) == {"ok"}


def test_clipping_is_the_machines_fault_only_if_it_shakes_far_harder(rig, one_speed, scaled):
    machine = rig(one_speed)
    machine.run(20)
    assert set(machine.run(10, lambda x: x.clip(-0.11, 1.03))) == {"sensor_fault"}
    machine.run(10, lambda x: scaled(60)(x).clip(-2, 2))
    assert (machine.last.state, machine.last.cause) == ("alarm", "clipping")
    assert "beyond the sensor's range" in next(event for event in machine.events if event.state == "alarm").reason


@pytest.mark.parametrize("learning", [False, True])
def test_a_quiet_two_decimal_sensor_at_rest_is_stopped_until_it_never_flickers(rig, one_speed, learning):
    def quiet(samples):
        gravity = np.float32([0.05, -0.08, 1.0])
        return (gravity + 0.45 * (samples - samples.mean(axis=0))).round(2)

    machine = rig(None if learning else one_speed)
    machine.run(20, lambda x: x.round(2))
    machine.run(5, lambda x: x.round(2), rpm=0)
    assert set(machine.run(200, quiet, rpm=0)[2:]) == {"stopped"}
    assert machine.run(3700, lambda x: np.tile(np.float32([0.05, -0.08, 1]), (len(x), 1)), rpm=0)[-1] == "sensor_fault"


def test_a_flapping_sensor_does_not_flood(rig, one_speed):
    machine = rig(one_speed)
    for _ in range(100):
        machine.run(3)
        machine.run(1, np.zeros_like)
    assert machine.told.count("sensor_fault") == 5
    assert "keeps coming back" in machine.events[-1].reason
    for kind in (FaultKind.SILENT, FaultKind.WRONG_RATE):
        assert machine.pipeline.link_fault(SensorFault(kind, "ttyV0: the same words")).event.fault is kind
        assert machine.pipeline.link_fault(SensorFault(kind, "ttyV0: other words")).event is None
    machine.run(620)
    assert machine.events[-1].reason == "The sensor is working again."
