import csv
import json
import select
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from stored import reading
from vibmon.daemon.live_server import LiveServer
from vibmon.errors import VibmonError
from vibmon.reading import Event, EventKind, State, epoch_s
from vibmon.snapshot import Snapshot
from vibmon.store import folder
from vibmon.store.span import parse_span
from vibmon.store.standing import with_events

ODD_NAME = "=1+1'; DROP TABLE readings; --"


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def answering(data_dir, snapshots):
    server, done = LiveServer(data_dir), threading.Event()

    def serve():
        while not done.is_set():
            for client in server.clients() if select.select([server], [], [], 0.01)[0] else ():
                client.give_snapshots(snapshots)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        server.close()


def test_history_picks_by_time_and_sensor_while_the_daemon_writes(host, vibmon):
    host.wall_s = time.time() - 7200
    host.start(("pump", ODD_NAME))
    stamped = host.run(24, every_s=290, sensors=(ODD_NAME, "pump"))
    history = ("history", "--data-dir", host.folder, "--format")
    assert rows(vibmon(*history, "jsonl")) == list(map(vars, stamped))
    picked = vibmon(*history, "jsonl", "--since", "1h", "--until", stamped[-1].time, "--sensor", ODD_NAME)
    assert rows(picked) == list(map(vars, stamped[24:-2:2]))
    assert next(csv.DictReader(vibmon(*history, "csv").stdout.splitlines()))["sensor"] == "'" + ODD_NAME
    assert "one of: pump" in vibmon(*history, "csv", "--sensor", "fan", fails=True).stderr


def test_history_ends_quietly_when_its_reader_leaves(host, vibmon):
    host.start()
    host.run(3000)
    command = [vibmon.path, "history", "--data-dir", host.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"time")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_sensors_events_include_the_nodes(host, vibmon):
    writer = host.start(("fan", "pump"))
    for sensor in ("fan", "", "pump"):
        writer.add_event(Event(sensor=sensor, reason=f"About {sensor}.", finding="outer race"))
    events = ("events", "--data-dir", host.folder, "--sensor", "pump")
    assert [row["sensor"] for row in rows(vibmon(*events, "--format", "jsonl"))] == ["", "pump"]
    assert "About pump. Finding: outer race." in vibmon(*events).stdout


@pytest.mark.parametrize("command", ["history", "events", "status"])
def test_commands_explain_a_missing_or_empty_store(host, vibmon, command):
    assert "holds no vibmon data" in vibmon(command, "--data-dir", host.folder, fails=True).stderr
    assert not host.folder.exists()
    host.start()
    done = vibmon(command, "--data-dir", host.folder)
    assert " yet" in done.stdout + done.stderr


def test_status_never_shows_a_dead_daemons_values_as_current(host, vibmon):
    host.start()
    last = host.run(10, state=State.ALARM, condition=State.ALARM)[-1]
    host.writer.add_event(Event(sensor="pump", state=State.ALARM, reason="Louder."))
    for daemon in ("not answering", "not running"):
        (row,) = rows(vibmon("status", "--data-dir", host.folder, "--format", "jsonl"))
        assert (row["daemon"], row["state"], row["health"], row["rms_g"]) == (daemon, "offline", None, None)
        assert (row["condition"], row["reason"], row["last_seen"]) == ("alarm", "Louder.", last.time)
        host.stop()
    assert "0.97" not in vibmon("status", "--data-dir", host.folder).stdout


def test_status_shows_a_live_sensor_beside_a_dead_one(host, vibmon):
    writer = host.start(("fan", "pump"))
    host.run(10, sensors=("fan", "pump"))
    writer.add_event(Event(sensor="fan", kind=EventKind.SENSOR, state=State.SENSOR_FAULT, reason="Unplugged."))
    dead = reading("fan", State.SENSOR_FAULT, health=None, severity=None, rms_g=None, velocity_mm_s=None)
    snapshots = [Snapshot(sensor=one.sensor, time=writer.now(), reading=one) for one in (dead, reading())]
    with answering(host.folder, [with_events(writer.store, one, None) for one in snapshots]):
        _, fan, pump, node = vibmon("status", "--data-dir", host.folder).stdout.split("\n\n")
    assert ["sensor_fault" in fan, "Unplugged." in fan, "0.97" in fan] == [True, True, False]
    assert "0.97" in pump
    assert node.split()[:2] == ["daemon", "running"]


def test_spans():
    span = parse_span("2020-01-02T08:00+02:00", "90m")
    assert span.since == "2020-01-02T06:00:00.000Z"
    assert time.time() - epoch_s(span.until) == pytest.approx(5400, abs=600)
    assert parse_span("9999y", None).since.startswith("1970")
    for since, until in (("yesterday", None), ("1h", "2h"), ("-1h", None), ("0001-01-01", None)):
        with pytest.raises(VibmonError, match="--since"):
            parse_span(since, until)


def test_the_data_folder_is_found_in_order(monkeypatch, tmp_path):
    monkeypatch.setattr(folder, "SERVICE_FOLDER", tmp_path / "service")
    monkeypatch.delenv("VIBMON_DATA_DIR", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", "/xdg")
    assert folder.find_data_dir(None) == Path("/xdg/vibmon")
    folder.SERVICE_FOLDER.mkdir()
    assert folder.find_data_dir(None) == tmp_path / "service"
    monkeypatch.setenv("VIBMON_DATA_DIR", "/named")
    assert folder.find_data_dir(None) == Path("/named")
    assert folder.find_data_dir(Path("given")) == Path("given")
