"""`vibmon status`, and users' text on its way to a terminal or a spreadsheet, from a real store."""

import csv
import json
import os
import select
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from stored import Host, reading
from vibmon.daemon.live_server import LiveServer
from vibmon.reading import Cause, Event, EventKind, State, iso_time
from vibmon.snapshot import OpenAlarm, Snapshot

FIRST_RELEASES_FIELDS = """
    time sensor state state_code condition health health_signal health_residual severity mode cluster_id om ri si fi di
    ni ns rms_g peak_g kurtosis velocity_mm_s model provisional maintenance clock_unset last_seen reason finding
    acknowledged maintenance_until maintenance_note learning forecast link daemon broker data_dir size_mb disk_fault
    dropped_unsent lost_readings
"""
HOSTILE = "=pompe-é\x1b]0;title\x07\x9b2J\u202e\r\n"


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path / "data") as host:
        yield host


@contextmanager
def answering(folder, snapshots):
    done = threading.Event()

    def serve():
        while not done.is_set():
            for client in server.clients() if select.select([server], [], [], 0.01)[0] else ():
                client.give_snapshots(snapshots)

    with closing(LiveServer(folder)) as server:
        (thread := threading.Thread(target=serve)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def snapshot(last, machine=None, **parts):
    return Snapshot(sensor=last.sensor, time=last.time, machine=machine, reading=last, **parts)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_an_open_alarm_shows_the_present_level_and_all_that_the_next_shift_needs(host, vibmon):
    writer = host.start(("fan", "mill", "free end", "drive end"))
    fan, mill, free = host.run(1, sensors=("fan", "mill", "free end"))
    worse = {"condition": State.ALARM, "cause": Cause.VELOCITY, "velocity_mm_s": 6.4, "speed_rpm": 1480.0}
    drive = writer.add_reading(reading("drive end", State.ALARM, **worse))
    alarm = {"sensor": "drive end", "state": State.ALARM}
    writer.add_event(Event(**alarm, kind=EventKind.WORSENED, reason="From an alarm before."))
    writer.add_event(Event(**alarm, reason="2.9 mm/s.", finding="imbalance", advice="Balance it."))
    writer.add_event(Event(**alarm, kind=EventKind.WORSENED, reason="Now in zone D."))
    writer.commit(durable=True)
    data = ("--data-dir", host.folder)
    vibmon("acknowledge", "--sensor", "drive end", "--by", "day shift", "--note", "Parts ordered.", *data)
    vibmon("note", "Keep it slow.", "--sensor", "drive end", "--by", "night shift", *data)
    waiting = OpenAlarm(waits_for="a minute of healthy running")
    drive = replace(drive, time=iso_time(time.time()))  # the note was written by the real clock
    live = [snapshot(fan), snapshot(mill), snapshot(free, "pump")]
    with answering(host.folder, [*live, snapshot(drive, "pump", iso_class="medium-rigid", alarm=waiting)]):
        text = vibmon("status", *data).stdout
        first, *_ = rows = json.loads(vibmon("status", "--format", "json", *data).stdout)

    needs, pump, quiet, node = map(lines, text.split("\n\n"))
    assert needs == ["pump (alarm): Balance it."]
    assert pump[:4] == ["pump: alarm", "drive end", "state alarm", "cause velocity above its limit"]
    said = dict(line.split(" ", 1) for line in pump[: pump.index("free end")])
    assert said["raised"].endswith("2.9 mm/s.") and said["worsened"].endswith("Now in zone D.")
    assert (said["finding"], said["waits"]) == ("imbalance", "for a minute of healthy running")
    assert said["acknowledged"].startswith("by day shift") and said["acknowledged"].endswith("Parts ordered.")
    assert said["note"].endswith("Keep it slow. (night shift)")
    assert said["levels"] == "6.4 mm/s (zone D), 0.11 g RMS, 1,480 rpm"
    assert [line.split()[0] for line in quiet] == ["machine", "fan", "mill"]
    assert node[0] == "daemon running"

    assert [row["sensor"] for row in rows] == ["drive end", "free end", "fan", "mill"]
    assert (first["zone"], first["acknowledged"], first["acknowledged_by"]) == ("D", True, "day shift")
    assert first.keys() >= set(FIRST_RELEASES_FIELDS.split())


def test_the_first_releases_stored_snapshot_is_shown_but_not_as_current(host, vibmon):
    writer = host.start(("motor",))
    writer.save_state("motor", "snapshot", json.loads(Path(__file__).with_name("snapshot-0.1.json").read_text()))
    host.run(1, sensors=("motor",), state=State.ALARM, condition=State.ALARM)
    host.stop()
    (row,) = json.loads(vibmon("status", "--format", "json", "--data-dir", host.folder).stdout)
    assert (row["machine"], row["state"], row["condition"]) == ("motor", "offline", "alarm")
    assert (row["severity"], row["link"], row["forecast"]) == (None, None, None)


def test_an_alarm_stands_while_the_daemon_starts_and_is_closed_by_resolve_while_it_is_down(host, vibmon):
    def status():
        (row,) = json.loads(vibmon("status", "--format", "json", "--data-dir", host.folder).stdout)
        return row["state"], row["condition"], row["health"]

    host.start()
    (last,) = host.run(1, state=State.ALARM, condition=State.ALARM)
    host.stop()
    with answering(host.folder, [Snapshot(sensor="pump", time=last.time)]):
        assert status() == ("starting", "alarm", None)
    vibmon("resolve", "--note", "Mended.", "--data-dir", host.folder)
    assert status() == ("offline", None, None)


@pytest.fixture
def hostile(host):
    writer = host.start((HOSTILE,))
    host.run(1, sensors=(HOSTILE,), state=State.ALARM, condition=State.ALARM)
    writer.add_event(Event(sensor=HOSTILE, state=State.ALARM, reason=f"10–20 Hz {HOSTILE}", finding=HOSTILE))
    host.stop()
    return "--data-dir", host.folder


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("command", ["status", "events", "history"])
def test_no_control_character_is_printed(hostile, vibmon, command, form):
    printed = subprocess.check_output([vibmon.path, command, "--format", form, *hostile]).decode()
    assert "pompe" in printed and printed.replace("\n", "").isprintable()
    if form == "csv":
        (row,) = csv.DictReader(printed.splitlines())
        assert row["sensor"].startswith("'=pompe-é")


def test_nor_in_an_error(hostile, vibmon):
    message = vibmon("status", "--sensor", "other", *hostile, fails=True).stderr
    assert "pompe" in message and message.replace("\n", "").isprintable()


@pytest.mark.parametrize(("encoding", "name"), [("iso-8859-1", b"pompe-\xe9"), ("ascii", b"pompe-?")])
def test_a_locale_that_lacks_a_character_spoils_neither_a_command_nor_a_csv_file(hostile, vibmon, encoding, name):
    def printed(*words):
        return subprocess.check_output([vibmon.path, *words, *hostile], env=os.environ | {"PYTHONIOENCODING": encoding})

    assert name in (text := printed("status")) and b"10?20 Hz" in text
    assert "10–20 Hz =pompe-é" in printed("events", "--format", "csv").decode()


@pytest.mark.parametrize("word", ["--help", "status"])
def test_help_and_status_load_no_slow_library(hostile, word):
    command = [sys.executable, "-X", "importtime", "-m", "vibmon", word]
    environment = os.environ | {"VIBMON_DATA_DIR": str(hostile[1])}
    log = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"vibmon.config", "numpy.lib", "rich", "numba", "scipy", "polars", "matplotlib", "paho"}
