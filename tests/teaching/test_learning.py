"""Learning takes in what is normal, and nothing else."""

import math

import numpy as np
import pytest

from taught import DAY_S
from vibmon.config import Alerts, Machine
from vibmon.learning import blocks
from vibmon.learning.teaching import end_maintenance, start_maintenance
from vibmon.reading import FLAGGED, State
from vibmon.store import history
from vibmon.store.models import list_models
from vibmon.store.span import Span


def live(rig, first_day, last_day, rpm=1485, **growth):
    """Days with a swing of temperature. `growth` gives each fault's severity at the end of the seventh."""
    readings = []
    for step in range(round(first_day * 10), round(last_day * 10)):
        faults = {name: severity * step / 70 for name, severity in growth.items()}
        readings += rig.run(DAY_S / 10, rpm=rpm, temperature_c=25 + 10 * math.sin(step * math.tau / 10), **faults)
    return readings


def conditions(readings):
    return {reading.condition for reading in readings} - {None}


def test_a_healthy_week_ends_in_a_baseline_and_a_restart_loses_no_progress(rig, week):
    readings = live(rig.start(**week), 0, 3)
    before = rig.teacher.learning
    assert before.share == pytest.approx(3 / 7, abs=0.01)
    assert rig.start(**week).teacher.learning == before
    readings += live(rig, 3, 8)
    assert {reading.state for reading in readings[: DAY_S // 2]} == {State.LEARNING}
    assert (readings[3 * DAY_S].state, readings[3 * DAY_S].provisional) == (State.OK, True)
    assert (readings[-1].state, readings[-1].provisional) == (State.OK, False)
    assert conditions(readings) == {State.OK}
    assert rig.teacher.learning is None
    assert "Learning has ended" in rig.events("learning")[-1].reason


@pytest.mark.parametrize("growth", [{"imbalance": 0.2}, {"outer_race": 0.16}])
def test_a_fault_that_creeps_in_during_the_week_is_not_learned(rig, week, growth):
    """Each day adds too little for the last model to flag, and the RMS rises by only a fifth in all."""
    live(rig.start(**week), 0, 7, **growth)
    assert rig.run(1.5 * DAY_S, **growth)[-1].condition in FLAGGED


@pytest.mark.parametrize("speeds", [(1750, 900), (1100, 1485), (900, 1750)])
def test_a_second_speed_is_learned_and_told(rig, week, speeds):
    first, second = speeds
    readings = live(rig.start(**week), 0, 2, first)
    for day in range(2, 8):
        readings += live(rig, day, day + 0.6, second) + live(rig, day + 0.6, day + 1, first)
    assert conditions(readings) == {State.OK}
    assert rig.teacher.learning is None
    assert [rig.run(20, rpm=rpm)[-1].state for rpm in speeds] == [State.OK, State.OK]
    told = [event for event in rig.events("learning") if "new way of running" in event.reason]
    assert told[0].bands


@pytest.mark.parametrize("from_day", [2.3, 6.8])
def test_a_way_of_running_that_replaces_the_others_is_a_warning_and_is_not_learned(rig, week, tell, from_day):
    readings = live(rig.start(**week), 0, from_day) + live(rig, from_day, from_day + 0.9, 1250)
    assert conditions(readings) == {State.OK}
    last = live(rig, from_day + 0.9, from_day + 2.5, 1250)[-1]
    assert (last.condition, last.provisional) == (State.WARNING, True)
    assert last.state is not State.OK
    assert "is not learned" in rig.events("condition")[-1].reason
    after_restart = rig.start(**week).run(40, rpm=1250)[-1]
    assert (after_restart.condition, after_restart.model) == (State.WARNING, last.model)
    tell("accept", fails=True)

    tell("resolve", "--note", "filter cleaned")
    assert conditions(live(rig, 0, 7)[40:]) == {State.OK}
    assert rig.teacher.learning is None
    assert rig.run(30, rpm=1250)[-1].state is not State.OK


def test_such_a_warning_reopens_after_resolve_and_ends_with_accept(rig, week, tell):
    live(rig.start(**week), 0, 2)
    since = rig.now()
    assert live(rig, 2, 4, 1250)[-1].condition is State.WARNING
    tell("resolve")
    assert rig.run(1, rpm=1250)[-1].condition not in FLAGGED
    assert rig.run(56, rpm=1250)[-1].condition is State.WARNING
    assert "--yes" in tell("accept", "--since", since, fails=True).stderr
    tell("accept", "--since", since, "--yes")
    readings = live(rig, 4, 9, 1250)
    assert conditions(readings) == {State.OK}
    assert (readings[-1].state, readings[-1].provisional) == (State.OK, False)


def test_a_drive_may_be_left_at_a_new_speed(rig, week):
    rig.start(machine=Machine(rpm=1800, min_rpm=900), **week)
    readings = live(rig, 0, 2) + live(rig, 2, 8, 1250)
    assert conditions(readings) == {State.OK}
    assert (readings[-1].state, readings[-1].provisional) == (State.OK, False)


def test_the_lead_up_to_a_warning_enters_no_model(rig, week):
    live(rig.start(**week), 0, 1.8)
    healthy_mm_s = np.max([reading.velocity_mm_s for reading in rig.run(20)])
    imbalance = 0.0
    while rig.run(8, imbalance=(imbalance := imbalance + 0.02))[-1].condition not in FLAGGED:
        assert imbalance < 1
    live(rig, 2, 10)
    assert rig.teacher.learning is None
    assert max(mode.velocity_mm_s for mode in rig.teacher.model.levels) < healthy_mm_s
    assert rig.run(60, imbalance=imbalance)[-1].condition in FLAGGED


def test_a_plain_accept_takes_a_new_speed_but_not_the_lead_up_to_a_warning(rig, seed, tell):
    rig.start(seed, machine=Machine(rpm=1800, min_rpm=900))
    rig.run(64, rpm=1050)
    rig.run(64, rpm=1500)
    since = rig.now()
    for step in range(12):
        rig.run(8, rpm=1250, outer_race=step / 40)
    assert rig.run(16, rpm=1250, outer_race=1)[-1].condition in FLAGGED
    tell("accept")
    assert rig.run(20, rpm=1050)[-1].state is State.OK
    assert State.OK not in {reading.state for reading in rig.run(30, rpm=1250, outer_race=0.25)[10:]}
    assert "lead-up" in tell("accept", "--since", since, fails=True).stderr


def test_runs_of_15_s_finish_learning_in_two_weeks(rig, week):
    rig.start(**week | {"running_h": 24})
    for _ in range(15):
        assert rig.teacher.learning
        for _ in range(3):
            rig.run(DAY_S / 3 - 15, rpm=0)
            rig.run(15)
        if rig.teacher.learning is None:
            break
    assert "Learning has ended" in rig.reasons("learning")
    assert not rig.events("condition")[1:]
    rig.run(20, rpm=0)
    assert rig.run(15)[-1].state is State.OK


def test_a_machine_too_faint_to_tell_from_rest_is_reported_once(rig):
    rig.start(provisional_h=0.01).run(20, rpm=0)
    assert "too faint" in rig.teacher.learning.waiting_for[0]
    rig.run(80, rpm=0)
    rig.start(provisional_h=0.01).run(40, rpm=0)
    assert ["too faint" in event.reason for event in rig.events("learning")] == [True]


def test_nothing_is_learned_from_rest_maintenance_or_an_alarm(rig):
    rig.start(alerts=Alerts(alarm_mm_s=3), provisional_h=0.01)
    rig.run(30, rpm=0)
    start_maintenance(rig.writer.store, ["pump"], 3600)
    rig.run(64)
    assert "maintenance to end" in rig.teacher.learning.waiting_for
    end_maintenance(rig.writer.store, ["pump"])
    assert rig.run(120, imbalance=1)[-1].state is State.ALARM
    assert "the alarm to close" in rig.teacher.learning.waiting_for
    assert not list_models(rig.host.folder, "pump")
    rig.run(400)
    assert max(mode.velocity_mm_s for mode in rig.teacher.model.levels) < 1.5


def test_features_are_dense_at_first_and_again_when_running_is_unusual(rig, monkeypatch):
    monkeypatch.setattr(blocks, "DENSE_BLOCKS", 6)
    rig.start(alerts=Alerts(alarm_mm_s=3))
    rig.run(8 * 24)
    rig.run(8 * 5, imbalance=1)
    stored = history.blocks(rig.writer.store, Span(), "pump", rig.settings.key)
    assert [block.serial for block in stored] == [1, 2, 3, 4, 5, 6, 8, 16, 24, 26, 27, 28, 29]
