"""A second daemon, a full disk, a damaged file and kill -9."""

import os
import random
import resource
import signal
import sqlite3
import time
from contextlib import contextmanager
from itertools import count
from multiprocessing import get_context

import pytest

from stored import Host
from vibmon.errors import VibmonError
from vibmon.reading import Event, State
from vibmon.store import batch, committer, history
from vibmon.store.controls import controls
from vibmon.store.database import open_store
from vibmon.store.folder import daemon_running
from vibmon.store.models import add_model, list_models
from vibmon.store.span import Span


@contextmanager
def no_room():
    """The kernel refuses every write to a file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_second_daemon_is_refused_until_the_first_has_gone(host):
    host.start()
    assert daemon_running(host.folder)
    with pytest.raises(VibmonError, match="already running"):
        Host(host.folder).start()
    host.stop()
    assert not daemon_running(host.folder)


def test_a_full_disk_takes_bounded_memory_and_storing_resumes(host, monkeypatch):
    monkeypatch.setattr(batch, "MAX_READINGS", 100)
    writer = host.start()
    with no_room():
        stamped = host.run(250, due=True)
        alarm = writer.add_event(Event(sensor="pump", state=State.ALARM, reason="Louder."), memory={"alarm": True})
        during = writer.status(), writer.outbox.waiting(), writer.outbox.unsent_events()
        writer.outbox.mark_event_sent(alarm)
    status, held, (report, unsent) = during
    assert status.fault
    assert (held, unsent) == (100, alarm)
    assert "No readings can be stored" in report.reason
    stamped += host.run(10, due=True)
    status = writer.status()
    assert status.fault is None
    assert host.readings() == [vars(one) for one in stamped[status.lost_readings :]]
    assert 150 <= status.lost_readings == status.dropped_unsent <= 160
    assert [event.reason for event in writer.outbox.unsent_events()] == [report.reason, "Storing has resumed."]
    assert "Louder." in host.reasons()
    assert writer.store.state("pump", "memory") == {"alarm": True}


def test_another_programs_long_transaction_is_reported_and_only_delays_storing(host, monkeypatch):
    monkeypatch.setattr(committer, "BUSY_WAIT_MS", 10)
    host.start()
    other = sqlite3.connect(host.folder / "vibmon.db")
    other.execute("BEGIN IMMEDIATE")
    host.run(9)
    assert "locked" in host.writer.fault
    other.close()
    assert len(host.readings()) == 9


def test_a_file_that_is_no_database_is_set_aside_and_the_baseline_survives(host, vibmon):
    node_id = host.start().node_id
    add_model(host.folder, lambda path: path.touch(), sensor="pump", time="", origin="learned", provisional=False)
    host.stop()
    (host.folder / "vibmon.db").write_bytes(b"rubbish" * 1000)
    assert "damaged" in vibmon("status", "--data-dir", host.folder, fails=True).stderr
    writer = host.start()
    (aside,) = host.folder.glob("vibmon.db.damaged-????????")
    assert aside.read_bytes() == b"rubbish" * 1000
    assert aside.name in host.reasons()[0]
    assert writer.node_id == node_id
    assert (controls(writer.store, "pump").model, controls(writer.store, "pump").learning) == (1, False)


def test_damage_among_the_readings_spares_events_and_the_open_alarm(host):
    db = host.start().store.db
    host.run(50)
    host.writer.add_event(Event(sensor="pump", state=State.ALARM, reason="Louder."), memory={"alarm": True})
    (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'readings'").fetchone()
    (size,) = db.execute("PRAGMA page_size").fetchone()
    host.stop()
    with (host.folder / "vibmon.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    store = host.start().store
    later = host.run(20)
    assert host.readings() == list(map(vars, later))
    assert ["Louder" in host.reasons()[0], "set aside" in host.reasons()[1]] == [True, True]
    assert store.state("pump", "memory") == {"alarm": True}
    assert len(list(host.folder.glob("vibmon.db.damaged-????????"))) == 1


def write_until_killed(folder, told):
    """Runs as fast as it can, and tells the number of each second once it is behind it."""
    with Host(folder) as host:
        host.start()
        for second in count(1):
            host.run(1, cluster_id=second)
            if second % 25 == 0:
                host.writer.add_event(Event(sensor="pump", reason=str(second)), memory=second)
            if second % 40 == 0:
                add_model(
                    folder, lambda path: path.write_text("whole"), sensor="pump", time="", origin="", provisional=True
                )
            told.value = second


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_kill_9_loses_no_event_and_under_ten_seconds_of_readings(tmp_path):
    chance, context = random.Random(1), get_context("fork")
    for attempt in range(100):
        folder, told = tmp_path / str(attempt), context.RawValue("i", 0)
        child = context.Process(target=write_until_killed, args=(folder, told))
        child.start()
        while not (folder / "vibmon.db").exists() or (attempt % 2 and not told.value):  # every other one migrates
            assert child.is_alive()
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02))
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        with open_store(folder) as store:
            assert store.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            stored = [row["cluster_id"] for row in history.readings(store, Span())]
            events = [int(event.reason) for event in history.events(store, Span())]
            assert stored == list(range(1, len(stored) + 1))
            assert len(stored) > told.value - 10
            assert len(events) >= told.value // 25
            assert store.state("pump", "memory") == max(events, default=None)
        models = [entry.path.read_text() for entry in list_models(folder, "pump")]
        assert models.count("whole") == len(models) >= told.value // 40


def test_the_first_readings_are_found_without_a_clean_stop(host):
    writer = host.start()
    writer.commit(durable=True)  # as the daemon does while it starts
    stamped = host.run(8)
    assert history.latest(writer.store, "pump") == stamped[-1]
