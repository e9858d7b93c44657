"""The pipeline over a simulated machine's life."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vibmon.config import Alerts, Machine
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings
from vibmon.monitor import events
from vibmon.monitor.memory import Memory
from vibmon.monitor.pipeline import Pipeline
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.database import plain

FLAGGED = {"warning", "alarm"}


def as_stored(memory):
    return msgspec.convert(json.loads(json.dumps(plain(memory))), Memory)


@pytest.mark.parametrize("fault", ["imbalance", "looseness", "outer_race", "inner_race"])
def test_a_sudden_severe_fault_alarms_within_three_windows(rig, one_speed, fault):
    machine = rig(one_speed)
    assert set(machine.run(30)) == {"ok"}
    assert set(machine.run(20, **{fault: 1})[2:]) == {"alarm"}
    assert machine.told == ["ok", "alarm"]


def test_the_reason_names_axis_band_and_change(rig, one_speed):
    machine = rig(one_speed)
    machine.run(30)
    machine.run(10, imbalance=1)
    event = machine.events[-1]
    band = event.bands[0]
    assert band.low_hz < 24.75 < band.high_hz
    assert band.change_db == pytest.approx(20 * np.log10(9), abs=2.5)
    assert f"{band.axis} axis up {band.change_db:.1f} dB at" in event.reason


def test_a_growing_fault_is_told_once_at_each_level_and_health_agrees(rig, one_speed):
    machine = rig(one_speed)
    for severity in np.linspace(0, 1, 100):
        machine.run(10, outer_race=severity)
    assert machine.told == ["ok", "warning", "alarm"]
    judged = [reading for reading in machine.readings if reading.health is not None]
    assert np.mean([(reading.health < 0.5) == (reading.state in FLAGGED) for reading in judged]) > 0.98
    assert len(judged) == len(machine.readings)
    assert judged[-1].health == 0 and judged[-1].severity > judged[-200].severity > 2


@pytest.mark.parametrize("ramp_rpm_s", [150, 200, 250])
def test_a_knock_as_the_machine_is_switched_off_raises_nothing(rig, one_speed, ramp_rpm_s):
    """The knock and the end of a quick stop both look impulsive, and lie within three windows."""

    def with_a_sharp_end(samples):
        wave = samples - samples.mean(axis=0)
        wave[round(2.5 * len(wave) / 3) :] *= 0.2
        return wave + samples.mean(axis=0)

    machine = rig(one_speed)
    machine.run(50)
    machine.motor.knock(4)
    machine.run(3, with_a_sharp_end, rpm=0, ramp_rpm_s=ramp_rpm_s)
    machine.run(10, rpm=0, ramp_rpm_s=1500)
    assert machine.told == ["ok"]


@pytest.mark.parametrize("ramp_rpm_s", [1500, 400, 100, 25])
@pytest.mark.parametrize("neighbour", [0, 1])
def test_starts_stops_and_knocks_raise_nothing(rig, one_speed, ramp_rpm_s, neighbour):
    machine = rig(one_speed)
    for _ in range(3):
        machine.run(90, ramp_rpm_s=ramp_rpm_s)
        machine.motor.knock(5)
        assert set(machine.run(20)) == {"ok"}
        machine.run(80, rpm=0, ramp_rpm_s=ramp_rpm_s, neighbour=neighbour)
        machine.motor.knock(5)
        assert set(machine.run(20, rpm=0, neighbour=neighbour)) == {"stopped"}
    assert machine.told == ["ok"]


def test_impacts_that_keep_coming_are_not_dismissed_as_knocks(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    for _ in range(60):
        machine.motor.knock(5)
        machine.run(3)
    assert FLAGGED & set(machine.told)


def test_a_quieter_machine_is_flagged_and_a_little_drift_is_not(rig, one_speed, scaled):
    machine = rig(one_speed)
    assert set(machine.run(60, scaled(1.2)) + machine.run(60, scaled(0.85))) == {"ok"}
    assert machine.run(130, scaled(0.45))[-1] in FLAGGED


def test_an_alarm_outlasts_stops_restarts_and_other_speeds(rig, two_speeds):
    machine = rig(two_speeds)
    machine.run(20)
    machine.run(20, outer_race=1)
    assert machine.run(30, rpm=0)[-1] == "stopped"
    memory = as_stored(machine.pipeline.memory())
    machine.pipeline = Pipeline(two_speeds.settings, two_speeds, Alerts(), memory=memory)
    assert machine.run(30, outer_race=1)[-1] == "alarm"
    assert machine.run(300, rpm=1050)[-1] == "ok"
    assert {reading.condition for reading in machine.readings[23:]} == {"alarm"}
    machine.run(320)
    assert machine.told == ["ok", "alarm", "ok"]


def test_a_new_speed_is_unfamiliar_until_damaged_or_a_day_old(rig, two_speeds, monkeypatch):
    monkeypatch.setattr(events, "UNFAMILIAR_S", 200)
    machine = rig(two_speeds)
    machine.run(20)
    assert set(machine.run(400, rpm=1350)[5:]) == {"unfamiliar"}
    assert (machine.last.cause, machine.last.health) == ("new_speed", None)
    assert machine.told == ["ok", "unfamiliar"]
    assert machine.run(20, rpm=1350, outer_race=1)[-1] == "alarm"


def test_a_new_speed_is_a_symptom_on_a_machine_that_has_only_one(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.run(150, rpm=1350)
    assert machine.told == ["ok", "warning"]


def test_a_provisional_model_flags_only_damage(rig, one_speed):
    machine = rig(replace(one_speed, provisional=True))
    machine.run(20)
    assert set(machine.run(200, rpm=1800)[5:]) == {"unfamiliar"}
    machine.run(20)
    assert machine.run(10, outer_race=1)[-1] == "alarm"


def test_sensitivity_needs_no_retraining(rig, one_speed):
    machine = rig(one_speed)
    assert machine.run(60, imbalance=0.06)[-1] == "ok"
    machine.pipeline.adjust(Alerts(sensitivity=2), Machine())
    assert machine.run(20, imbalance=0.06)[-1] == "warning"


def test_maintenance_suspends_alarms(rig, one_speed):
    machine = rig(one_speed, alarm_mm_s=2)
    machine.pipeline.set_maintenance(True)
    assert not FLAGGED & set(machine.run(30, imbalance=1))
    machine.pipeline.set_maintenance(False)
    machine.run(3, imbalance=1)
    assert machine.told == ["alarm"]


def test_velocity_limits_alarm_while_learning(rig):
    machine = rig(None, iso_class="medium-rigid")
    machine.run(20)
    machine.motor.knock(15)
    assert set(machine.run(20)) == {"learning"}
    machine.run(20, imbalance=1.5)
    assert machine.told == ["alarm"]
    assert "above the alarm limit of 4.5 mm/s" in machine.events[0].reason
    assert machine.run(20, rpm=0)[-1] == "stopped"


def test_a_long_stop_is_told_once_each_time(rig, one_speed):
    machine = rig(one_speed, longest_stop_h=0.01)
    for seconds in (30, 100, 100):
        machine.run(20)
        machine.run(seconds, rpm=0)
    assert [event.kind for event in machine.events] == ["condition", "long_stop", "long_stop"]


def test_knocks_and_rest_do_not_spoil_a_baseline(rig, learn):
    def knocked(samples):
        samples[5000::40_000] += 3
        return samples

    model = learn((100, {}), (100, {"rpm": 0, "neighbour": 1}), (100, {}), spoil=knocked)
    machine = rig(model)
    assert set(machine.run(30)) == {"ok"}
    assert machine.run(40, outer_race=0.3)[-1] in FLAGGED
    assert machine.run(20, rpm=0, neighbour=1)[-1] == "stopped"


def test_a_machine_that_never_ran_is_not_a_baseline(learn):
    with pytest.raises(VibmonError, match="never ran"):
        learn((200, {"rpm": 0}))


@settings(max_examples=15)
@given(st.lists(st.integers(0, 40 * 1600), max_size=20))
def test_any_split_gives_the_same_readings(one_speed, cuts):
    motor = Motor(1600, seed=3)
    samples = np.concatenate([motor.run(Conditions(outer_race=severity), 20) for severity in (0, 0.5)])
    whole, split = (Pipeline(one_speed.settings, one_speed, Alerts()) for _ in range(2))
    steps = [step for piece in np.split(samples, sorted(cuts)) for step in split.feed(piece)]
    assert [step[:2] for step in steps] == [step[:2] for step in whole.feed(samples)]


def test_a_restarted_stream_reads_as_a_fresh_one(one_speed):
    motor = Motor(1600, seed=3)
    before = Pipeline(one_speed.settings, one_speed, Alerts())
    before.feed(motor.run(Conditions(), 60))
    motor.run(Conditions(rpm=1300), 5)
    samples = motor.run(Conditions(rpm=1300), 20)
    fresh, restarted = (
        [(step.reading.state, step.reading.cause, step.reading.health) for step in pipeline.feed(samples)]
        for memory in (None, as_stored(before.memory()))
        for pipeline in [Pipeline(one_speed.settings, one_speed, Alerts(), memory=memory)]
    )
    assert fresh == restarted
    assert fresh[2][0] == "warning"


@pytest.mark.parametrize("fault", ["imbalance", "looseness"])
def test_a_severe_fault_between_a_drives_learned_speeds_is_flagged(rig, drive, fault):
    machine = rig(drive)
    machine.run(20, rpm=1000)
    assert not FLAGGED & set(machine.run(200, rpm=950))
    assert set(machine.run(30, rpm=950, **{fault: 1})[2:]) <= FLAGGED


@pytest.fixture(scope="module")
def long_windows(learn):
    return learn((40 * 60, {}), settings=FeatureSettings(1600, 60.0, 3))


@pytest.mark.parametrize(("run_s", "rest_s"), [(45, 20), (45, 200), (150, 250)])
@pytest.mark.parametrize("imbalance", [0, 1])
@pytest.mark.parametrize("model", ["one_speed", "long_windows"])
def test_short_runs_hide_no_fault_and_raise_none(rig, request, model, imbalance, run_s, rest_s):
    machine = rig(request.getfixturevalue(model))
    machine.run(200)
    for _ in range(6):
        machine.run(rest_s, rpm=0)
        machine.run(run_s, rpm=1500 - 45 * imbalance, imbalance=imbalance)
    assert machine.told[-1] == ("alarm" if imbalance else "ok")
    assert machine.told.count("ok") == 1


def test_the_clatter_of_a_start_raises_nothing(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.run(20, rpm=0)
    machine.run(4, ramp_rpm_s=3000, looseness=1, outer_race=1)
    assert machine.run(20)[-1] == "ok"
    assert machine.told == ["ok"]


def test_a_fault_in_bursts_is_told_once(rig, one_speed):
    machine = rig(one_speed)
    for _ in range(5):
        machine.run(117)
        machine.run(3, outer_race=1)
    assert machine.told == ["ok", "alarm"]


def test_a_lost_belt_is_no_stop(rig, one_speed, scaled):
    machine = rig(one_speed)
    machine.run(60)
    assert "stopped" not in machine.run(130, scaled(0.18))
    assert machine.last.state in FLAGGED


def test_hammering_at_rest_does_not_start_the_machine(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.run(20, rpm=0)
    for _ in range(30):
        machine.motor.knock(6)
        assert machine.run(1, rpm=0) == ["stopped"]


def test_a_machine_no_louder_than_its_sensors_noise_stops_and_fails(rig, learn):
    def hissing(samples):
        return samples + np.random.default_rng(len(samples)).normal(0, 0.035, samples.shape).astype(np.float32)

    machine = rig(learn((200, {}), spoil=hissing))
    assert machine.run(30, hissing)[-1] == "ok"
    assert set(machine.run(200, hissing, rpm=0)[15:]) == {"stopped"}
    assert machine.run(20, hissing, imbalance=1)[-1] == "alarm"


def test_an_open_alarm_tells_of_each_velocity_limit_and_each_doubling(rig, one_speed):
    machine = rig(one_speed, warning_mm_s=12, alarm_mm_s=30)
    machine.run(20)
    for imbalance in (0.6, 2, 6, 60):
        machine.run(60, imbalance=imbalance)
    worse = [event for event in machine.events if event.kind == "worsened"]
    assert machine.told == ["ok", "alarm"]
    assert {event.state for event in worse} == {"alarm"}
    passed = [event.reason for event in worse if event.cause == "velocity"]
    assert len(passed) == 2 and "warning limit of 12 mm/s" in passed[0] and "alarm limit of 30 mm/s" in passed[1]
    assert 1 <= sum("Severity has risen" in event.reason for event in worse) <= 2


def test_below_600_rpm_velocity_counts_from_2_hz(rig):
    def shaking_at_7_hz(samples):
        peak_g = 12 * 2**0.5 * 2 * np.pi * 7 / 9806.65
        return samples + np.float32(
            peak_g * np.sin(2 * np.pi * 7 * np.arange(len(samples)) / 1600)[:, None] * [1, 0, 0]
        )

    machine = rig(None, Machine(rpm=420), iso_class="medium-rigid")
    assert machine.run(20, shaking_at_7_hz, rpm=420)[-1] == "alarm"
    assert machine.last.velocity_mm_s == pytest.approx(12, rel=0.1)


def test_only_health_or_a_person_closes_an_alarm(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.run(20, outer_race=1)
    assert "of healthy running" in machine.pipeline.waits_for
    machine.pipeline.use(None, None)
    machine.run(400, outer_race=1)
    assert machine.last.condition == "alarm" and "a person" in machine.pipeline.waits_for
    machine.pipeline.use(one_speed, 1)
    machine.pipeline.resolve()
    machine.run(5, outer_race=1)
    machine.pipeline.resolve()
    machine.run(20)
    assert machine.told == ["ok", "alarm", "alarm"]
    assert machine.last.condition == "ok" and machine.pipeline.waits_for is None


def test_tones_that_moved_while_the_given_speed_did_not_are_no_new_speed(rig, drive):
    for given_rpm, state in ((1050, "unfamiliar"), (1100, "warning")):
        machine = rig(drive)
        machine.pipeline.set_speed(1100, given=True)
        machine.run(20, rpm=1100)
        machine.pipeline.set_speed(given_rpm, given=True)
        assert machine.run(150, rpm=1050)[-1] == state
        assert machine.last.speed_rpm == given_rpm


def test_a_stated_drive_may_change_speed_although_it_was_learned_at_one(rig, one_speed):
    machine = rig(one_speed, Machine(rpm=1500, min_rpm=900))
    machine.run(20)
    machine.run(200, rpm=1350)
    assert machine.told == ["ok"] and machine.last.cause == "new_speed"


def test_a_machine_that_is_commanded_to_run_but_stands_still_is_a_warning(rig, one_speed):
    machine = rig(one_speed)
    machine.run(20)
    machine.pipeline.set_speed(0, given=True)
    assert machine.run(100, rpm=0)[-1] == "stopped"
    machine.pipeline.set_speed(1500, given=True)
    machine.run(100, rpm=0)
    assert machine.told == ["ok", "warning"] and machine.last.cause == "standstill"


def test_a_short_life_meets_the_goals():
    script = Path(__file__).parents[2] / "benchmarks" / "life.py"
    options = ["--machine", "mains", "--seed", "3", "--learning-days", "0.2", "--days", "0.25", "--growing-days", "0.4"]
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
