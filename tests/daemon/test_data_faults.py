"""The real daemon through a broker outage, crashes, damaged files, a full disk and a wrong clock."""

import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from broker import wait_for
from running import WINDOW_S, Daemon, Sensor, write_config
from stored import Host
from vibmon.reading import epoch_s

READINGS, EVENTS, BACKLOG = "vibmon/+/+/reading", "vibmon/+/+/event", "vibmon/+/+/backlog"


@pytest.fixture
def sensor(tmp_path):
    with Sensor(tmp_path / "port") as sensor:
        yield sensor


@pytest.fixture
def options(sensor, model, broker):
    return "--port", sensor.port, "--model", model, "--broker", broker.address


def more_readings(daemon, heard, count=4):
    wanted = len(heard.json(READINGS)) + count
    daemon.wait_for(lambda: len(heard.json(READINGS)) >= wanted)


def events(heard):
    """The sensor's, and those of the whole node."""
    return heard.json(EVENTS) + heard.json("vibmon/+/event")


def has_event(heard, words):
    return any(words in event["reason"] for event in events(heard))


def state(daemon):
    return (daemon.snapshots()["machine"]["reading"] or {}).get("state")


def test_all_that_a_broker_missed_reaches_it_after_a_restart(tmp_path, sensor, options, broker, heard):
    broker.stop()
    with Daemon(tmp_path / "data", *options) as daemon:
        daemon.wait_for(lambda: state(daemon) == "ok")
        sensor.change(imbalance=1)
        daemon.wait_for(lambda: state(daemon) == "alarm")
        assert daemon.snapshots()["machine"]["broker"]["fault"]
        daemon.stop()
        missed = daemon.stored("history")

        broker.start()
        daemon.start()
        more_readings(daemon, heard)
        broker.stop()
        daemon.wait_for(lambda: not daemon.snapshots()["machine"]["broker"]["connected"])
        broker.start()
        for _ in range(3):  # not all in one turn of its loop, so that the backlog has had its own
            more_readings(daemon, heard)
        daemon.stop()

    def backlog():
        return [reading["time"] for array in heard.json(BACKLOG) for reading in array]

    stored = {reading["time"] for reading in daemon.stored("history")}
    wait_for(lambda: stored == {*backlog(), *(reading["time"] for reading in heard.json(READINGS))})
    assert backlog()[: len(missed)] == [reading["time"] for reading in missed]
    assert heard.json(READINGS)[0]["time"] > missed[-1]["time"]
    assert {event["reason"] for event in daemon.stored("events")} == {event["reason"] for event in events(heard)}


def test_kill_9_loses_no_event_and_at_most_ten_seconds(tmp_path, sensor, options, heard):
    moments = random.Random(0)
    with Daemon(tmp_path / "data", *options) as daemon:
        sensor.change(imbalance=1)
        daemon.wait_for(lambda: state(daemon) == "alarm")
        for ready in (False, True, True):
            last_heard = heard.json(READINGS)[-1]["time"]
            daemon.kill()
            assert daemon.query("PRAGMA integrity_check") == [("ok",)]
            assert epoch_s(last_heard) - epoch_s(daemon.stored("history")[-1]["time"]) <= 10
            daemon.start(ready)
            time.sleep(moments.uniform(0, 1.5))
        more_readings(daemon, heard)
        daemon.stop()
    stored = daemon.stored("events")
    assert {(each["time"], each["reason"]) for each in events(heard)} <= {
        (each["time"], each["reason"]) for each in stored
    }
    assert [each["state"] for each in stored if each["kind"] == "condition"].count("alarm") == 1


def test_a_damaged_database_and_model_are_set_aside_and_reported(tmp_path, options, heard):
    folder = tmp_path / "data"
    with Daemon(folder, *options) as daemon:
        more_readings(daemon, heard)
        daemon.stop()
        for damaged in (folder / "vibmon.db", folder / "models/1.npz"):
            damaged.write_bytes(b"a power cut" * 1000)
        daemon.start().wait_for(lambda: state(daemon) == "ok")
        daemon.wait_for(lambda: has_event(heard, "vibmon.db.damaged") and has_event(heard, "1.npz.damaged"))
        daemon.stop()
    assert [path.read_bytes() for path in folder.rglob("*.damaged-????????")] == [b"a power cut" * 1000] * 2


def test_a_full_disk_stops_only_the_storing_and_only_while_it_lasts(tmp_path, sensor, options, heard):
    with Daemon(tmp_path / "data", *options) as daemon:
        more_readings(daemon, heard)
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(
            daemon.process.pid, resource.RLIMIT_FSIZE, (0, limits[1])
        )  # every write fails, and needs no root
        sensor.change(imbalance=1)
        daemon.wait_for(lambda: "alarm" in [event["state"] for event in heard.json(EVENTS)])
        daemon.wait_for(lambda: has_event(heard, "No readings can be stored"))
        more_readings(daemon, heard)
        assert daemon.snapshots()["machine"]["disk"]["fault"]
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        daemon.wait_for(lambda: has_event(heard, "resumed"))
        daemon.stop()
    wait_for(lambda: heard.json(READINGS) == daemon.stored("history"))
    assert "alarm" in [event["state"] for event in daemon.stored("events")]


STALLING = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
static void stall(void) { while (!access(getenv("STALL_FILE"), F_OK)) usleep(10000); }
int fsync(int fd) { stall(); return ((int (*)(int))dlsym(RTLD_NEXT, "fsync"))(fd); }
int fdatasync(int fd) { stall(); return ((int (*)(int))dlsym(RTLD_NEXT, "fdatasync"))(fd); }
ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    stall();
    return ((ssize_t (*)(int, const void *, size_t, off64_t))dlsym(RTLD_NEXT, "pwrite64"))(fd, data, size, at);
}
"""


@pytest.mark.parametrize("obstacle", ["stalled disk", "held lock"])
def test_readings_and_alarms_go_out_while_nothing_can_be_written(tmp_path, sensor, options, heard, obstacle):
    library, flag = tmp_path / "stalling.so", tmp_path / "stall"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=STALLING, text=True, check=True)
    with Daemon(tmp_path / "data", *options, environment={"LD_PRELOAD": library, "STALL_FILE": flag}) as daemon:
        more_readings(daemon, heard, 8)
        with closing(sqlite3.connect(daemon.data_dir / "vibmon.db")) as other:
            flag.touch() if obstacle == "stalled disk" else other.execute("BEGIN IMMEDIATE")
            sensor.change(imbalance=1)
            daemon.wait_for(lambda: "alarm" in [event["state"] for event in heard.json(EVENTS)])
            more_readings(daemon, heard, 5 / WINDOW_S)
            assert daemon.query("SELECT * FROM alarms WHERE state = 'alarm'") == []
            assert state(daemon) == "alarm"
            flag.unlink(missing_ok=True)
        link = daemon.snapshots()["machine"]["link"]
        daemon.stop()
    assert (link["lost"], link["garbled"]) == (0, 0)
    wait_for(lambda: heard.json(READINGS) == daemon.stored("history"))
    assert events(heard) == daemon.stored("events")
    assert {event["kind"] for event in events(heard)} <= {"condition", "worsened", "model"}


def test_a_clock_that_boots_in_1970_and_then_jumps_about(tmp_path, options, heard):
    offset = tmp_path / "offset"

    def set_clock(offset_s):
        (tmp_path / "next").write_text(f"{offset_s:+.0f}\n")
        (tmp_path / "next").replace(offset)

    set_clock(1000 - time.time())
    faked = {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    began_s = time.time()
    with Daemon(tmp_path / "data", *options, environment=faked) as daemon:
        more_readings(daemon, heard, 8)
        first = heard.json(READINGS)[0]
        assert first["clock_unset"] and first["time"].startswith("1970")
        set_clock(0)
        daemon.wait_for(lambda: has_event(heard, "clock was set"))
        for offset_s in (-3, 10 * 365 * 86_400, 0):
            set_clock(offset_s)
            more_readings(daemon, heard, 6)
        daemon.stop()
    stored = daemon.stored("history")
    wait_for(lambda: len(heard.json(READINGS)) == len(stored))
    assert sorted(each["rms_g"] for each in stored) == sorted(each["rms_g"] for each in heard.json(READINGS))
    corrected = next(each for each in stored if each["clock_unset"])
    assert began_s < epoch_s(corrected["time"]) < time.time() and corrected["rms_g"] == first["rms_g"]
    assert {each["state"] for each in stored} == {"ok"}


def test_old_readings_are_rolled_up_and_a_live_backup_brings_all_back(tmp_path, vibmon, sensor, model, broker, heard):
    with Host(tmp_path / "data", wall_s=time.time() - 86_400) as host:
        host.start(["machine"])
        old = host.run(180, every_s=60, sensors=["machine"])
    storage, mqtt = {"whole_days": 2.7 / 24}, {"broker": broker.address}
    config = write_config(tmp_path / "vibmon.toml", {"port": sensor.port, "model": model}, storage=storage, mqtt=mqtt)
    with Daemon(tmp_path / "data", "--config", config) as daemon:
        sensor.change(imbalance=1)
        daemon.wait_for(lambda: "alarm" in [event["state"] for event in heard.json(EVENTS)])
        daemon.wait_for(lambda: daemon.query("SELECT min(time) FROM readings")[0][0] > old[0].time)
        vibmon("backup", "--data-dir", daemon.data_dir, tmp_path / "backup.zip")
        daemon.stop()

    config.unlink()
    vibmon("restore", tmp_path / "backup.zip", "--data-dir", tmp_path / "new", "--config", config)
    sensor.change(rpm=0, imbalance=0)
    with Daemon(tmp_path / "new", "--config", config) as restored:
        restored.wait_for(lambda: state(restored) == "stopped")
        restored.stop()
    assert restored.stored("history")[-1]["condition"] == "alarm"
    assert restored.query(f"SELECT sum(windows) FROM rollups WHERE time <= '{old[-1].time}'") == [(len(old),)]
    assert len({message.topic.split("/")[1] for message in heard.messages if message.topic.startswith("vibmon/")}) == 1
