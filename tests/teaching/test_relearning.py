"""What was wrong before learning began is still told."""

import pytest

from taught import Rig
from vibmon.config import Machine
from vibmon.features.settings import FeatureSettings
from vibmon.reading import FLAGGED, State

PLAN = {"provisional_h": 0.02, "days": 0, "running_h": 0.04}


@pytest.mark.parametrize("daemon_stopped", [False, True])
def test_a_good_repair_clears_the_alarm_and_gives_levels_before_and_after(rig, seed, tell, daemon_stopped):
    rig.start(seed, **PLAN).run(40)
    rig.run(20, outer_race=1)
    if daemon_stopped:
        rig.stop()
    tell("relearn")
    if daemon_stopped:
        rig.start(seed, **PLAN)
    last = rig.run(1, rpm=1100)[-1]
    assert (last.state, last.condition, last.model) == (State.LEARNING, None, None)
    assert not {reading.condition for reading in rig.run(320, rpm=1100)} & set(FLAGGED)
    assert "Before, in model 1" in rig.events("learning")[-1].reason
    assert max(mode.rms_g for mode in rig.teacher.model.levels) < 0.045  # none of the old speed


@pytest.mark.parametrize("fault", [{"imbalance": 1}, {"outer_race": 1}, {"looseness": 1}])
def test_a_failed_repair_warns_at_the_first_model_and_again_at_the_last(rig, seed, tell, fault):
    rig.start(seed, **PLAN).run(20)
    rig.run(20, **fault)
    tell("relearn")
    assert rig.run(200, **fault)[-1].condition is State.WARNING
    assert "before relearning, in model 1" in rig.events("condition")[-1].reason
    assert rig.start(seed, **PLAN).run(60, **fault)[-1].condition is State.WARNING
    tell("resolve")
    assert rig.run(5, **fault)[-1].condition not in FLAGGED
    last = rig.run(300, **fault)[-1]
    assert (last.condition, last.provisional) == (State.WARNING, False)


@pytest.fixture
def fast_rig(host):
    rig = Rig(host, FeatureSettings(3200, 0.5, 3))
    yield rig
    rig.stop()


def test_a_bearing_that_was_damaged_from_the_start_is_told_and_after_relearning_warns(fast_rig, tell):
    rig = fast_rig.start(machine=Machine(rpm=1485), **PLAN)
    assert rig.run(130, outer_race=0.5)[-1].condition is State.OK
    (event,) = rig.events("finding")
    assert "earing" in event.finding
    assert event.advice
    tell("relearn")
    rig.host.wait(13 * 3600)  # to after the command's own time
    assert rig.run(130, outer_race=0.5)[-1].condition is State.WARNING
    assert rig.events("condition")[-1].finding


def test_a_healthy_baseline_is_examined_and_not_accused(fast_rig):
    rig = fast_rig.start(machine=Machine(rpm=1485), **PLAN)
    rig.run(80)
    assert rig.teacher.controls.unexamined
    rig.run(280)
    assert (rig.teacher.learning, rig.teacher.controls.unexamined, rig.events("finding")) == (None, [], [])
