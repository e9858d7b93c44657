import json
import os
import pty
import time

import numpy as np
import pytest

from taught import write_model
from vibmon.config import Alerts
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings
from vibmon.learning import remote
from vibmon.learning.models import read_model
from vibmon.monitor import baseline
from vibmon.reading import FLAGGED, State
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.snapshot import Snapshot
from vibmon.store.controls import controls
from vibmon.store.models import list_models


def models(tell):
    return json.loads(tell("model", "list", "--format", "json").stdout)


def test_retraining_works_after_a_minute_and_wins_over_the_seed(rig, seed, tell, vibmon):
    since = rig.start(seed).now()
    rig.run(60, load=0.6)
    done = vibmon("retrain", "--since", since, "--note", "after run-in", "--data-dir", rig.host.folder)
    assert "Model 2 is in use" in done.stderr
    assert [(one.model, one.state) for one in rig.run(10, load=0.6)[-1:]] == [(2, State.OK)]
    assert rig.start(seed).teacher.model_id == 2
    assert "after run-in" in rig.events("model")[-1].reason
    tell("model", "rollback")
    assert rig.run(1)[-1].model == 1
    assert [(row["model"], row["active"]) for row in models(tell)] == [(1, True), (2, False)]
    assert "no earlier baseline" in tell("model", "rollback", fails=True).stderr
    assert len(json.loads(tell("model", "show", "--format", "json").stdout)["modes"]) >= 2


def test_retraining_leaves_out_alarms_unless_told(rig, seed, tell):
    since = rig.start(seed).now()
    rig.run(64)
    rig.run(16, outer_race=1)
    alarmed = rig.now()
    rig.run(64, outer_race=1)
    assert "--include-flagged" in tell("retrain", "--since", alarmed, fails=True).stderr
    assert "without its warnings and alarms" in tell("retrain", "--since", since).stderr
    assert rig.run(10, outer_race=1)[-1].state is State.ALARM
    tell("retrain", "--since", alarmed, "--include-flagged")
    assert rig.run(20, outer_race=1)[-1].state is State.OK


def test_retraining_from_recordings_ends_learning(rig, tell, tmp_path):
    rig.start()
    np.save(tmp_path / "good.npy", Motor(1600, seed=2).run(Conditions(), 60))
    np.save(tmp_path / "bad.npy", Motor(1600, seed=3).run(Conditions(outer_race=0.5), 20))
    assert "3200 Hz" in tell("retrain", tmp_path / "good.npy", "--rate", 3200, fails=True).stderr
    tell("retrain", tmp_path / "good.npy", "--faulty", tmp_path / "bad.npy")
    assert rig.run(10)[-1].state is State.OK
    assert read_model(rig.writer.store, 1, with_runs=True).faulty_runs
    assert rig.teacher.learning is None


@pytest.mark.parametrize("over_mqtt", [False, True])
def test_an_accepted_speed_is_normal_beside_the_old_ones(rig, seed, tell, over_mqtt):
    rig.start(seed).run(16)
    assert "no new speed or load" in tell("accept", fails=True).stderr
    assert rig.run(64, rpm=1050)[-1].state is State.UNFAMILIAR
    if over_mqtt:
        remote.obey(rig.writer, "accept", ["pump"])
    else:
        assert " dB at " in tell("accept").stderr
    assert [rig.run(20, rpm=rpm)[-1].state for rpm in (1050, 1500)] == [State.OK, State.OK]
    assert rig.run(20, rpm=1050, outer_race=1)[-1].state in FLAGGED


def test_accepting_an_alarm_needs_a_confirmation(rig, seed, tell):
    since = rig.start(seed).now()
    rig.run(64, outer_race=1)
    remote.obey(rig.writer, "accept", ["pump"])
    rig.tick()
    assert "refused" in rig.events("model")[-1].reason
    refusal = tell("accept", "--since", since, fails=True).stderr
    assert " dB at " in refusal
    assert "--yes" in refusal
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\ny\n")
    with os.fdopen(terminal) as stdin:
        tell("accept", "--since", since, stdin=stdin, fails=True)
        assert len(list_models(rig.host.folder, "pump")) == 1
        tell("accept", "--since", since, stdin=stdin)
    os.close(keyboard)
    assert rig.run(20, outer_race=1)[-1].condition is State.OK


def test_what_cannot_be_learned_is_refused_before_anyone_is_asked(rig, seed, tell, monkeypatch):
    since = rig.start(seed).now()
    rig.run(16, outer_race=1)
    monkeypatch.setattr(baseline, "MIN_WINDOWS", 10_000)
    refusal = tell("accept", "--since", since, fails=True).stderr
    assert "Give a longer time" in refusal
    assert "--yes" not in refusal and "windows" not in refusal


def test_what_is_accepted_during_learning_stays_in_later_models(rig, tell):
    rig.start(provisional_h=0.02).run(80)
    since = rig.now()
    assert rig.run(64, imbalance=0.8)[-1].state in FLAGGED
    tell("accept", "--since", since, "--yes")
    rig.run(120)
    assert (rig.teacher.model_id, rig.teacher.model.provisional) == (3, True)
    assert rig.run(20, imbalance=0.8)[-1].state is State.OK


def test_acknowledging_neither_clears_nor_silences(rig, tell):
    def acknowledged():
        return json.loads(tell("status", "--format", "jsonl").stdout)["acknowledged"]

    rig.start(alerts=Alerts(warning_mm_s=2, alarm_mm_s=5)).run(10)
    assert "no open warning" in tell("acknowledge", fails=True).stderr
    rig.run(20, imbalance=0.3)
    tell("acknowledge", "--note", "seen")
    assert rig.run(8, imbalance=0.3)[-1].condition is State.WARNING
    assert acknowledged()
    rig.run(20, imbalance=1)
    assert [event.state for event in rig.events("condition")][-2:] == [State.WARNING, State.ALARM]
    assert not acknowledged()
    remote.obey(rig.writer, "acknowledge", ["pump"])
    assert acknowledged()
    assert rig.run(320)[-1].condition not in FLAGGED
    rig.run(20, imbalance=1)
    assert not acknowledged()


def test_maintenance_suspends_alarms_over_a_restart_and_then_expires(rig, seed, tell, monkeypatch):
    rig.start(seed).run(10)
    assert "at most 30 days" in tell("maintenance", "--for", "40d", fails=True).stderr
    tell("maintenance", "--for", "4h", "--note", "new coupling")
    readings = rig.run(20, outer_race=1) + rig.start(seed).run(20, outer_race=1)
    assert all(reading.maintenance and reading.state not in FLAGGED for reading in readings)
    assert "new coupling" in tell("status").stdout
    later_s = time.time() + 4 * 3600
    monkeypatch.setattr(time, "time", lambda: later_s)
    last = rig.run(10, outer_race=1)[-1]
    assert (last.maintenance, last.state) == (False, State.ALARM)
    assert len(rig.events("maintenance")) == 2


def test_a_commands_event_does_not_blame_a_sensor_that_has_recovered(rig, tell):
    rig.start().host.run(5, state=State.SENSOR_FAULT)
    rig.writer.commit()
    rig.host.run(3)
    tell("maintenance", "--for", "1h")
    assert rig.events("maintenance")[-1].state is State.OK


@pytest.mark.parametrize("daemon_stopped", [False, True])
def test_resolve_closes_an_alarm_which_reopens_if_the_fault_is_still_there(rig, seed, tell, daemon_stopped):
    rig.start(seed).run(10)
    assert "no open warning" in tell("resolve", fails=True).stderr
    rig.run(60, outer_race=1)
    rig.run(10, rpm=0)
    if daemon_stopped:
        rig.stop()
    tell("resolve", "--note", "bolt tightened", "--by", "night shift")
    assert "no open warning" in tell("resolve", fails=True).stderr
    if daemon_stopped:
        rig.start(seed)
    assert {reading.condition for reading in rig.run(10, rpm=0) + rig.run(20)}.isdisjoint(FLAGGED)
    assert "By night shift. Note: bolt tightened" in rig.reasons("resolved")
    for _ in range(2):
        told = len(rig.events("condition"))
        last = rig.run(20, outer_race=1)[-1]
        assert (last.condition, last.model) == (State.ALARM, 1)
        assert rig.events("condition")[told:][-1].state is State.ALARM
        remote.obey(rig.writer, "resolve", ["pump"])


def test_commands_take_a_machine_and_act_on_the_points_that_they_concern(host, tell):
    writer = host.start(["drive end", "free end", "fan"])
    for sensor in ("drive end", "free end"):
        writer.save_state(sensor, "snapshot", Snapshot(sensor=sensor, time=writer.now(), machine="pump").to_plain())
    host.run(1, sensors=["drive end"], state=State.ALARM, condition=State.ALARM)
    host.run(1, sensors=["free end", "fan"])
    writer.commit(durable=True)
    assert "one of: pump, fan" in tell("acknowledge", fails=True).stderr
    assert "no machine called 'mill'" in tell("acknowledge", "--machine", "mill", fails=True).stderr
    assert "not both" in tell("relearn", "--machine", "pump", "--sensor", "fan", fails=True).stderr
    assert "no open warning" in tell("acknowledge", "--machine", "fan", fails=True).stderr
    tell("acknowledge", "--machine", "pump", "--by", "day shift", "--note", "bearing ordered")
    tell("maintenance", "--machine", "pump", "--for", "1h")
    told = [controls(writer.store, sensor) for sensor in ("drive end", "free end", "fan")]
    assert [(bool(one.acknowledgement), bool(one.maintenance)) for one in told] == [(1, 1), (0, 1), (0, 0)]
    assert (told[0].acknowledgement.who, told[0].acknowledgement.note) == ("day shift", "bearing ordered")


def test_a_note_is_one_line_of_plain_text_and_shows_in_status(rig, tell):
    rig.start().run(2)
    tell("note", "greased\n\x1b[2J[red]it \udcff", "--by", "day shift")
    assert rig.reasons("note") == "greased  [2J[red]it ? (day shift)"
    assert "greased" in tell("status").stdout
    assert "empty" in tell("note", " ", fails=True).stderr
    assert "at most 1,000" in tell("note", "x" * 1001, fails=True).stderr


def test_a_seed_that_does_not_fit_is_not_copied_in(rig, tmp_path):
    with pytest.raises(VibmonError, match="1000 Hz"):
        rig.start(write_model(tmp_path / "other.npz", FeatureSettings(1000, 0.5, 3)))
    assert not list_models(rig.host.folder, "pump")


def test_commands_are_clear_while_there_is_no_model(rig, tell):
    rig.start()
    assert "no model yet" in tell("model", "list").stderr
    assert "still learning" in tell("model", "show", fails=True).stderr
    assert "still learning" in tell("accept", fails=True).stderr
    assert "No running" in tell("retrain", "--since", "1h", fails=True).stderr
    assert "either recordings" in tell("retrain", fails=True).stderr
