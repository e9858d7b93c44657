"""Each way in which a sensor fails, through one daemon with eight of them. One is never touched."""

import json
import os
import pty
import re
import select
import signal
import socket
import sqlite3
import time
import tty
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from functools import partial

import numpy as np
import pytest

from broker import wait_for
from running import WINDOW_S, Daemon, Sensor, memory_mib, write_config
from spoilers import FAULTS
from vibmon.daemon.live import live_snapshots
from vibmon.faults import FaultKind

FLAGGED = {"warning", "alarm"}


def live(daemon):
    return {each.sensor: each for each in wait_for(lambda: live_snapshots(daemon.data_dir))}


class Listener:
    """Sorts what was heard as it goes: it shares its process with eight sensors that must keep time."""

    def __init__(self, heard):
        self._heard, self._sorted, self._payloads = heard, 0, defaultdict(list)

    def _of(self, name, kind):
        for message in self._heard.messages[self._sorted :]:
            self._sorted += 1
            if message.topic.endswith(("/reading", "/event")):
                self._payloads[tuple(message.topic.split("/")[2:])].append(json.loads(message.payload))
        return self._payloads[name, kind]

    def readings(self, name):
        return self._of(name, "reading")

    def causes(self, name):
        return [event["reason"] for event in self._of(name, "event") if event["state"] == "sensor_fault"]

    def has_named(self, name, words, earlier_causes):
        """Whether `words` are in a later cause, and not merely in the port's path."""
        return any(words in re.sub(r"/\S+", "", cause) for cause in self.causes(name)[earlier_causes:])

    def is_ok(self, name):
        return [reading["state"] for reading in self.readings(name)[-4:]] == ["ok"] * 4


def test_every_fault_is_named_none_passes_for_the_machine_and_reading_resumes(tmp_path, model, broker, heard):
    names = [f"s{number}" for number in range(8)]
    steady, *others = names
    entries = [{"name": name, "port": tmp_path / name, "model": model} for name in names]
    config = write_config(tmp_path / "vibmon.toml", *entries, mqtt={"broker": broker.address})
    listener = Listener(heard)
    with ExitStack() as stack:
        sensors = {name: stack.enter_context(Sensor(tmp_path / name, seed=seed)) for seed, name in enumerate(names, 1)}
        sensors[others[0]].unplug()
        daemon = stack.enter_context(Daemon(tmp_path / "data", "--config", config))
        assert "no such port" in daemon.wait_for(lambda: listener.causes(others[0]))[0]
        sensors[others[0]].mend()

        faults = list(FAULTS.items())
        for start in range(0, len(faults), len(others)):
            daemon.wait_for(lambda: all(map(listener.is_ok, names)))
            assigned = dict(zip(others, faults[start:], strict=False))
            told = {name: len(listener.causes(name)) for name in assigned}
            for name, (_, cause_it) in assigned.items():
                cause_it(sensors[name])
            for name, (words, _) in assigned.items():
                daemon.wait_for(partial(listener.has_named, name, words, told[name]))
            for name in assigned:
                sensors[name].mend()
        daemon.wait_for(lambda: all(map(listener.is_ok, names)))
        daemon.stop()

    readings = daemon.stored("history")
    assert not [each for each in readings if each["state"] in FLAGGED or each["condition"] in FLAGGED]
    assert {each["health"] for each in readings if each["state"] == "sensor_fault"} == {None}
    assert not listener.causes(steady)
    for name in names:
        times = [reading["time"] for reading in listener.readings(name)]
        assert times == sorted(set(times))


def test_stray_lines_and_lost_frames_are_counted_and_raise_nothing(tmp_path, model):
    text, frames = text_and_frames(tmp_path, model)
    config = write_config(tmp_path / "vibmon.toml", text, frames)
    with (
        Sensor(text["port"]) as lines,
        Sensor(frames["port"], "frames") as framed,
        Daemon(tmp_path / "data", "--config", config) as daemon,
    ):

        def links():
            return {name: snapshot.link for name, snapshot in live(daemon).items()}

        daemon.wait_for(lambda: min(link.samples for link in links().values()) > 3000)
        stray, lost = iter([b"0.01,0.0#2,1.0\n"]), iter([b""])
        lines.spoil_bytes = lambda data: next(stray, b"") + data
        framed.spoil_bytes = lambda data: next(lost, data)
        seen = daemon.wait_for(lambda: links()["text"].garbled and links()["text"].samples)
        daemon.wait_for(lambda: links()["text"].samples > seen + 3000)
        assert (links()["text"].garbled, links()["frames"].lost) == (1, 20)
        daemon.stop()
    readings = daemon.stored("history")
    assert not FLAGGED & {reading["state"] for reading in readings}
    assert "sensor_fault" not in {reading["state"] for reading in readings if reading["sensor"] == "text"}


def test_a_flood_with_no_line_end_takes_no_memory_and_stalls_nobody(tmp_path, model):
    near, far = pty.openpty()
    tty.setraw(far)
    flooded = {"name": "flooded", "port": os.ttyname(far), "model": model}
    steady = {"name": "steady", "port": tmp_path / "steady", "model": model}
    config = write_config(tmp_path / "vibmon.toml", flooded, steady)
    flood_mib = 40
    with Sensor(steady["port"]), Daemon(tmp_path / "data", "--config", config) as daemon:
        daemon.wait_for(lambda: live(daemon)["steady"].reading)
        before_mib = memory_mib(daemon.process.pid)
        os.set_blocking(near, False)
        left, until = flood_mib << 20, time.monotonic() + 40  # a busy host may take less of it in that time
        while left > 0 and time.monotonic() < until:
            select.select([], [near], [], 1)
            with suppress(BlockingIOError):
                left -= os.write(near, b"1" * 65_536)
        assert memory_mib(daemon.process.pid) - before_mib < flood_mib / 2
        assert daemon.wait_for(lambda: live(daemon)["flooded"].reading).state == "sensor_fault"
        daemon.stop()
    os.close(near)
    os.close(far)
    assert {each["state"] for each in daemon.stored("history") if each["sensor"] == "steady"} == {"ok"}


BUG = """
from vibmon.monitor.pipeline import Pipeline

feed = Pipeline.feed
Pipeline.feed = lambda self, samples: 1 / 0 if self.sensor == "bad" else feed(self, samples)
"""


def test_a_bug_that_one_sensor_meets_is_its_fault_alone_and_is_logged_once(tmp_path, model):
    (tmp_path / "sitecustomize.py").write_text(BUG)
    good, bad = ({"name": name, "port": tmp_path / name, "model": model} for name in ("good", "bad"))
    config = write_config(tmp_path / "vibmon.toml", good, bad)
    daemon = Daemon(tmp_path / "data", "--config", config, environment={"PYTHONPATH": str(tmp_path)})
    with Sensor(good["port"]), Sensor(bad["port"]), daemon:
        wait_for(lambda: live(daemon)["bad"].link.samples > 3000)
        states = {name: snapshot.reading.state for name, snapshot in live(daemon).items()}
    assert states == {"good": "ok", "bad": "sensor_fault"}
    assert daemon.log.count("Traceback") == 1


def test_a_fault_that_outlasts_a_restart_is_logged_again_but_is_one_event(tmp_path):
    daemon = Daemon(tmp_path / "data", "--port", tmp_path / "absent", "--rate", 1000)
    for _ in range(2):
        with daemon:
            daemon.wait_for(lambda: "no such port" in daemon.log)
            daemon.stop()
    assert [event["kind"] for event in daemon.stored("events")] == ["sensor"]


def text_and_frames(tmp_path, model):
    text = {"name": "text", "port": tmp_path / "text", "model": model}
    frames = {"name": "frames", "port": tmp_path / "frames", "model": model, "wire": "frames", "counts_per_g": 2048}
    return text, frames


def wait_for_samples(daemon, count, names=("text", "frames")):
    """Until each link has had so many more."""
    goals = {name: live(daemon)[name].link.samples + count for name in names}
    daemon.wait_for(lambda: all(live(daemon)[name].link.samples >= goals[name] for name in names))
    return {name: snapshot.link for name, snapshot in live(daemon).items()}


def assert_unbroken(readings, name, least_s):
    own = [reading for reading in readings if reading["sensor"] == name]
    times_s = np.array([datetime.fromisoformat(reading["time"]).timestamp() for reading in own])
    assert "sensor_fault" not in {reading["state"] for reading in own}
    assert np.ptp(times_s) > least_s
    assert len(own) == pytest.approx(np.ptp(times_s) / WINDOW_S + 1, abs=1.5)


STALLING_LOOP = """
import os, time
from vibmon.daemon.channel import Channel

tick = Channel.tick

def stalling(self, now):
    if os.path.exists(flag := os.path.join(os.path.dirname(__file__), "stall")):
        os.remove(flag)
        time.sleep(5)
    tick(self, now)

Channel.tick = stalling
"""


def test_a_held_write_lock_and_a_loop_that_stalls_lose_nothing(tmp_path, model):
    (tmp_path / "sitecustomize.py").write_text(STALLING_LOOP)
    text, frames = text_and_frames(tmp_path, model)
    config = write_config(tmp_path / "vibmon.toml", text, frames)
    daemon = Daemon(tmp_path / "data", "--config", config, environment={"PYTHONPATH": str(tmp_path)})
    with Sensor(text["port"]), Sensor(frames["port"], "frames"), daemon:
        wait_for_samples(daemon, 2000)
        with closing(sqlite3.connect(tmp_path / "data/vibmon.db", timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            (tmp_path / "stall").touch()
            time.sleep(25)
        links = wait_for_samples(daemon, 2000)
        daemon.stop()
    assert not (tmp_path / "stall").exists()
    assert {(link.garbled, link.lost) for link in links.values()} == {(0, 0)}
    readings = daemon.stored("history")
    for name in links:
        assert_unbroken(readings, name, 25)


def test_a_stalled_host_is_named_and_the_cable_is_not_blamed(tmp_path, model):
    text, frames = text_and_frames(tmp_path, model)
    config = write_config(tmp_path / "vibmon.toml", text, frames)
    with (
        Sensor(text["port"]),
        Sensor(frames["port"], "frames"),
        Daemon(tmp_path / "data", "--config", config) as daemon,
    ):
        wait_for_samples(daemon, 2000)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(6)
        daemon.process.send_signal(signal.SIGCONT)
        wait_for_samples(daemon, 8000)
        daemon.wait_for(lambda: {snapshot.reading.state for snapshot in live(daemon).values()} == {"ok"})
        daemon.stop()
    faults = [(event["sensor"], event["fault"]) for event in daemon.stored("events") if event["fault"]]
    assert sorted(faults) == [("frames", FaultKind.HOST_STALLED), ("text", FaultKind.HOST_STALLED)]
    assert "cable" not in daemon.log


def test_peers_that_refuse_or_never_answer_hold_up_no_other_sensor(tmp_path, model):
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0), backlog=0) as deaf:
        refusing.bind(("127.0.0.1", 0))
        peers = [
            {"name": name, "port": f"socket://127.0.0.1:{peer.getsockname()[1]}", "model": model}
            for name, peer in (("refusing", refusing), ("deaf", deaf))
        ]
        text, _ = text_and_frames(tmp_path, model)
        config = write_config(tmp_path / "vibmon.toml", *peers, text)
        with (
            socket.create_connection(deaf.getsockname()),  # fills its queue, so that further callers get no answer
            Sensor(text["port"]),
            Daemon(tmp_path / "data", "--config", config) as daemon,
        ):
            daemon.wait_for(lambda: live(daemon)["deaf"].link.fault)
            links = wait_for_samples(daemon, 1000, ["text"])
            daemon.stop()
    assert (links["deaf"].fault_kind, links["refusing"].fault_kind) == (FaultKind.NO_PORT, FaultKind.NO_PORT)
    assert "timed out" in links["deaf"].fault
    assert "refused" in links["refusing"].fault
    assert_unbroken(daemon.stored("history"), "text", 4)
