"""A damaged or missing model never closes an alarm, and never leads to a fault being learned."""

import pytest

from vibmon.reading import FLAGGED, State

PLAN = {"provisional_h": 0.02, "days": 0, "running_h": 0.03}


def lose(rig, how):
    path = rig.host.folder / f"models/{rig.teacher.model_id}.npz"
    rig.stop()
    if how == "damaged":
        path.write_bytes(b"rubbish")
    else:
        path.unlink()


@pytest.mark.parametrize(("how", "alarm_open"), [("damaged", True), ("missing", False)])
@pytest.mark.parametrize("running_h", [0.03, 24])
def test_the_model_is_rebuilt_from_healthy_running(rig, how, alarm_open, running_h):
    plan = PLAN | {"running_h": running_h}
    assert rig.start(**plan).run(240)[-1].provisional == (running_h == 24)
    if alarm_open:
        rig.run(20, outer_race=1)
    lose(rig, how)
    readings = rig.start(**plan).run(120, outer_race=1)
    assert f" {how}" in rig.reasons("model")
    assert {reading.condition for reading in readings[0 if alarm_open else 20 :]} == {State.ALARM}
    assert readings[-1].state is State.ALARM
    assert rig.events("condition")[-1].state is State.ALARM
    assert rig.run(20)[-1].state is State.OK


@pytest.mark.parametrize("alarm_open", [True, False])
def test_with_nothing_to_rebuild_from_it_warns_and_waits_for_a_person(rig, seed, tell, alarm_open):
    rig.start(seed, **PLAN).run(20 if alarm_open else 4, outer_race=alarm_open)
    seed.unlink()
    lose(rig, "damaged")
    readings = rig.start(seed, **PLAN).run(200, outer_race=1) + rig.start(**PLAN).run(20, outer_race=1)
    assert {(one.model, one.condition) for one in readings} == {(None, State.ALARM if alarm_open else State.WARNING)}
    assert "vibmon relearn" in rig.reasons("model") + " ".join(str(one.advice) for one in rig.events("condition"))
    tell("relearn")
    assert rig.run(120)[-1].state is State.OK


def test_the_baseline_before_takes_over(rig, seed, tell):
    since = rig.start(seed).now()
    rig.run(60)
    tell("retrain", "--since", since)
    rig.tick()
    seed.unlink()
    lose(rig, "damaged")
    assert rig.start(seed).teacher.model_id == 1
    (aside,) = (rig.host.folder / "models").glob("2.npz.damaged-*")
    assert aside.read_bytes() == b"rubbish"
    assert aside.name in rig.events("model")[-1].reason


def test_an_open_alarm_is_not_left_to_a_baseline_that_had_learned_the_fault(rig, tell):
    rig.start(**PLAN).run(240, imbalance=1)
    rig.run(20)
    since = rig.now()
    rig.run(60)
    tell("retrain", "--since", since, "--include-flagged")
    rig.run(120)
    assert rig.run(20, imbalance=1)[-1].condition in FLAGGED
    lose(rig, "missing")
    assert all(reading.condition in FLAGGED for reading in rig.start(**PLAN).run(200, imbalance=1))
