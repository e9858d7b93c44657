import math
import os

import pytest

from vibmon.config import Alerts
from vibmon.learning.teacher import NICENESS
from vibmon.learning.teaching import end_maintenance, start_maintenance
from vibmon.reading import FLAGGED, State
from vibmon.sensors.simulator import Conditions
from vibmon.store import history
from vibmon.store.models import list_models
from vibmon.store.span import Span

DAY_S = 240  # the week is shortened; its number of trainings is not
WEEK = {"provisional_h": DAY_S / 3600, "days": 7 * DAY_S / 86_400, "running_h": DAY_S / 3600}


def live(rig, first_day, last_day, **growth):
    """Days with a swing of temperature. `growth` gives each fault's severity at the end of the seventh."""
    readings = []
    for step in range(first_day * 10, last_day * 10):
        faults = {name: severity * step / 70 for name, severity in growth.items()}
        readings += rig.run(DAY_S / 10, temperature_c=25 + 10 * math.sin(step * math.tau / 10), **faults)
    return readings


def test_a_healthy_week_ends_in_a_baseline_and_a_restart_loses_no_progress(rig):
    readings = live(rig.start(**WEEK), 0, 3)
    before = rig.teacher.status()["learning"]
    assert rig.start(**WEEK).teacher.status()["learning"] == before
    readings += live(rig, 3, 8)
    assert len(readings) == 8 * DAY_S / rig.settings.window_s
    assert {reading.state for reading in readings[: 2 * DAY_S]} == {State.LEARNING}
    assert (readings[3 * DAY_S].state, readings[3 * DAY_S].provisional) == (State.OK, True)
    assert (readings[-1].state, readings[-1].provisional) == (State.OK, False)
    assert not any(reading.state in FLAGGED for reading in readings)
    assert rig.teacher.status()["learning"] is None
    ending = rig.events("learning")[-1].reason
    assert ["Learning has ended" in ending, "mm/s" in ending, "not learned" in ending] == [True, True, False]


@pytest.mark.parametrize("growth", [{"imbalance": 0.2}, {"outer_race": 0.16}])
def test_a_fault_that_creeps_in_during_the_week_is_not_learned(rig, growth):
    """It is so slow that no provisional model flags what follows it, and the RMS rises by only a fifth."""
    live(rig.start(**WEEK), 0, 7, **growth)
    assert any("was not learned" in event.reason for event in rig.events("learning"))
    assert rig.run(30, **growth)[-1].condition in FLAGGED


def test_a_new_speed_late_in_the_week_is_learned(rig):
    live(rig.start(**WEEK), 0, 2)
    assert rig.run(DAY_S, rpm=1100)[-1].state is State.UNFAMILIAR
    assert rig.run(20, rpm=1100)[-1].state is State.OK


def test_nothing_is_learned_from_rest_maintenance_or_an_alarm(rig):
    rig.start(alerts=Alerts(alarm_mm_s=3), provisional_h=0.01)
    rig.run(60, rpm=0)
    start_maintenance(rig.writer.store, ["pump"], 3600)
    rig.run(64)
    assert "maintenance to end" in rig.teacher.status()["learning"]["waiting_for"]
    end_maintenance(rig.writer.store, ["pump"])
    assert rig.run(120, imbalance=1)[-1].state is State.ALARM
    learning = rig.teacher.status()["learning"]
    assert "the alarm to clear" in learning["waiting_for"]
    assert learning["running_h"] * 3600 <= 11  # the seconds before the limit is sure
    assert not list_models(rig.host.folder, "pump")
    rig.run(200)
    assert max(mode["velocity_mm_s"] for mode in rig.teacher.model.describe()["modes"] if mode["share"] > 0.2) < 1.5


def test_a_training_that_is_killed_is_reported_and_tried_again(rig):
    rig.start(provisional_h=0.01, real_child=True)
    for step in rig.pipeline.feed(rig.motor.run(Conditions(), 40)):
        rig.teacher.observe(step, rig.writer.add_reading(step.reading))
    rig.teacher.tick()
    assert os.getpriority(os.PRIO_PROCESS, rig.teacher._child.pid) == min(os.nice(0) + NICENESS, 19)
    rig.teacher._child.kill()
    rig.tick()
    assert "status -9" in rig.events("model")[-1].reason
    rig.run(48)
    assert rig.teacher.model.provisional


def test_features_are_dense_at_first_and_again_when_running_is_unusual(rig, monkeypatch):
    monkeypatch.setattr("vibmon.learning.blocks.DENSE_BLOCKS", 6)
    rig.start(alerts=Alerts(alarm_mm_s=3))
    rig.run(8 * 24)
    rig.run(8 * 5, imbalance=1)
    blocks = history.blocks(rig.writer.store, Span(), "pump", rig.settings.key)
    assert [block.serial for block in blocks] == [1, 2, 3, 4, 5, 6, 8, 16, 24, 26, 27, 28, 29]
