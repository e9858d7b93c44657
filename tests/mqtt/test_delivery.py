"""Readings and events reach a real Mosquitto at least once, and old ones never pose as current."""

import json
import random
import subprocess
import sys
from dataclasses import asdict, replace

import pytest

from broker import Broker, wait_for
from nodes import Node
from vibmon.mqtt import delivery, limits, session
from vibmon.reading import EventKind, State
from vibmon.store.database import open_store
from vibmon.store.history import readings
from vibmon.store.span import Span


def live(heard):
    return heard.json("vibmon/+/+/reading")


def backlog(heard, sensor="+"):
    return [reading for batch in heard.json(f"vibmon/+/{sensor}/backlog") for reading in batch]


def identities(payloads):
    return {(payload["time"], payload["sensor"]) for payload in payloads}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_readings_events_and_status_go_to_their_topics(tmp_path, broker, heard, protocol):
    with Node(tmp_path, broker.address, protocol=protocol).connect() as node:
        reading, event = node.read(), node.tell("Louder on x.")
    wait_for(lambda: heard.texts("vibmon/pi/status") == ["online", "offline"])
    assert heard.json("vibmon/pi/pump/reading") == [vars(reading)]
    assert heard.json("vibmon/pi/pump/event") == [asdict(event) | {"bands": []}]
    assert not backlog(heard)
    assert {message.qos for message in heard.messages} == {1}
    with broker.subscribe("vibmon/pi/status") as later:
        assert wait_for(lambda: later.texts("#")) == ["offline"]


def test_an_event_about_the_whole_node_has_its_own_topic(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        node.tell("The disk is full.", sensor="", kind=EventKind.SYSTEM)
    assert wait_for(lambda: heard.json("vibmon/pi/event"))[0]["reason"] == "The disk is full."


def test_a_killed_node_goes_offline_and_its_successor_sends_what_was_stored(tmp_path, broker, heard):
    script = f"""
import os, pathlib, sys
sys.path[:] = {sys.path!r}
from nodes import Node
node = Node(pathlib.Path({str(tmp_path)!r}), {broker.address!r}).connect()
node.read()
node.drain()
print(flush=True)
input()
node.read()
node.tell("Unanswered.")
os._exit(0)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.communicate(b"\n")
    wait_for(lambda: heard.texts("vibmon/pi/status") == ["online", "offline"])
    with Node(tmp_path, broker.address) as node:
        node.drain()
    with open_store(tmp_path) as store:
        _, unanswered = readings(store, Span())
    assert wait_for(lambda: backlog(heard)) == [unanswered]
    assert heard.json("vibmon/pi/pump/event")[-1]["reason"] == "Unanswered."


def test_an_outage_from_the_start_and_across_a_restart_ends_in_a_backlog_oldest_first(tmp_path, broker, heard):
    broker.stop()
    with Node(tmp_path, broker.address, sensors=("pump", "fan")) as node:
        assert "cannot be reached" in node.fault()
        missed = [vars(node.read(sensor=sensor)) for _ in range(400) for sensor in ("pump", "fan")]
        node.tell("First.")
        node.tell("Second.")
    with Node(tmp_path, broker.address, sensors=("pump", "fan")) as node:
        node.fault()
        broker.start()
        node.drain()
        assert node.publisher.status().fault is None
    wait_for(lambda: len(backlog(heard)) == len(missed))
    assert backlog(heard, "pump") == missed[::2]
    assert backlog(heard, "fan") == missed[1::2]
    assert [event["reason"] for event in heard.json("vibmon/pi/pump/event")] == ["First.", "Second."]
    assert not live(heard)


def test_a_live_reading_waits_behind_one_batch_at_most(tmp_path, broker, heard):
    broker.stop()
    with Node(tmp_path, broker.address) as node:
        node.fault()
        for _ in range(3 * delivery.BATCH_READINGS):
            node.read()
    broker.start()
    with Node(tmp_path, broker.address) as node:
        wait_for(lambda: node.publisher._session.connected)
        broker.pause()
        for _ in range(5):
            node.publisher.tick(node.now)
        current = node.read()
        broker.resume()
        node.drain()
    wait_for(lambda: len(backlog(heard)) == 3 * delivery.BATCH_READINGS)
    order = [message.topic.rpartition("/")[2] for message in heard.messages]
    assert [leaf for leaf in order if leaf in ("backlog", "reading")] == ["backlog", "reading", "backlog", "backlog"]
    assert live(heard) == [vars(current)]


def test_a_silent_broker_is_given_up_and_gets_old_readings_only_as_backlog(tmp_path, broker, heard, monkeypatch):
    with Node(tmp_path, broker.address).connect() as node:
        broker.pause()
        first = node.read()
        with monkeypatch.context() as impatient:
            impatient.setattr(delivery, "MAX_LIVE_LAG_S", 0.0)
            late = [vars(node.read()) for _ in range(3)]
            impatient.setattr(session, "GIVE_UP_S", 0.0)
            assert "stopped answering" in node.fault()
        broker.resume()
        node.drain()
    assert wait_for(lambda: backlog(heard)) == [vars(first), *late]
    assert live(heard) in ([], [vars(first)])


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_lost_whenever_the_broker_and_the_node_restart(tmp_path, broker, heard, seed):
    chance, taken, told, up = random.Random(seed), [], [], True
    for _ in range(4):
        with Node(tmp_path, broker.address) as node:
            for _ in range(60):
                taken.append(vars(node.read()))
                node.until(lambda: True)
                if chance.random() < 0.1:
                    told.append(node.tell(f"Event {len(told)}.").reason)
                if chance.random() < 0.04:
                    broker.stop() if up else broker.start()
                    up = not up
    if not up:
        broker.start()
    with Node(tmp_path, broker.address) as node:
        node.drain()
    wait_for(lambda: identities(live(heard) + backlog(heard)) == identities(taken))
    wait_for(lambda: {event["reason"] for event in heard.json("vibmon/pi/pump/event")} == set(told))


def test_thinned_readings_still_show_each_change_of_state_and_leave_no_backlog(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, reading_every_s=10).connect() as node:
        for second in range(25):
            node.now = 100.0 + second
            node.read(State.OK if second < 13 else State.ALARM, ri=second)
        node.drain()
    wait_for(lambda: "offline" in heard.texts("vibmon/pi/status"))
    assert [reading["ri"] for reading in live(heard)] == [0, 10, 13, 23]
    assert not backlog(heard)


def test_a_denied_topic_is_named_once_and_its_readings_are_kept(tmp_path, caplog, monkeypatch):
    acl = "user pi\ntopic vibmon/pi/status\n"
    (tmp_path / "password").write_text("secret\n")
    login = {"username": "pi", "password_file": tmp_path / "password", "home_assistant": False}
    with Broker(tmp_path, users={"pi": "secret"}, acl=acl) as broker, broker.subscribe("#") as heard:
        with Node(tmp_path, broker.address, **login).connect() as node:
            kept = [vars(node.read()) for _ in range(3)]
            node.until(lambda: "denied the topic vibmon/pi/pump/backlog" in node.fault())
            assert node.writer.outbox.waiting() == 3
            assert caplog.text.count("pump/backlog") == 1
            broker.stop()
            rules = broker.folder / "acl"
            rules.write_text(rules.read_text().replace("status", "#"))
            broker.start()
            monkeypatch.setattr(limits, "DENIED_REST_S", 0.0)
            node.drain()
        assert wait_for(lambda: backlog(heard)) == kept


def test_denied_discovery_is_reported_and_does_not_hold_up_the_readings(tmp_path):
    (tmp_path / "password").write_text("secret\n")
    login = {"username": "pi", "password_file": tmp_path / "password"}
    with Broker(tmp_path, users={"pi": "secret"}, acl="user pi\ntopic vibmon/#") as broker:
        with Node(tmp_path, broker.address, sensors=("pump", *"abcdefg"), **login) as node:
            node.read()
            node.drain()
            assert "denied the topic homeassistant/device/" in node.fault()
        with broker.subscribe("vibmon/pi/status") as heard:
            assert wait_for(lambda: heard.texts("#")) == ["offline"]


def test_details_are_published_again_to_a_broker_that_lost_them(tmp_path, broker):
    with Node(tmp_path, broker.address).connect() as node:
        reading = node.read()
        node.describe(replace(reading, ri=1))
        node.describe(reading)
        broker.stop()
        (broker.folder / "mosquitto.db").unlink()
        node.fault()
        broker.start()
        node.connect()
    with broker.subscribe("vibmon/pi/pump/detail") as later:
        (message,) = wait_for(lambda: later.messages)
    assert json.loads(message.payload)["reading"] == vars(reading)
