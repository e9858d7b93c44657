"""Brokers with limits: everything that can arrive does, nothing blocks what is behind it, and the check tells."""

import pytest

from broker import Broker, wait_for
from nodes import Node
from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt import delivery
from vibmon.mqtt.check import check_broker
from vibmon.mqtt.discovery import machine_discovery, sensor_discovery
from vibmon.mqtt.limits import BLIND_BYTES, packet_bytes


def store_outage(folder, broker, sensors=("pump",), count=400):
    """Readings that a node took while it could not reach `broker`, which is left running."""
    broker.stop()
    with Node(folder, broker.address, sensors=sensors) as node:
        node.fault()
        missed = [node.read(sensor=sensor).time for sensor in sensors for _ in range(count)]
    broker.start()
    return missed


def backlog(heard):
    return {reading["time"] for batch in heard.json("vibmon/pi/+/backlog") for reading in batch}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("setting", ["max_packet_size 16384", "message_size_limit 16384", "max_packet_size 3000"])
def test_a_backlog_and_live_readings_get_through_a_size_limit(tmp_path, setting, protocol):
    with Broker(tmp_path, settings=[setting]) as broker, broker.subscribe("vibmon/#") as heard:
        missed = store_outage(tmp_path, broker)
        with Node(tmp_path, broker.address, protocol=protocol) as node:
            node.drain()
            current = node.connect().read()
            node.drain()
            assert ("Raise its limit" in str(node.publisher.status().fault)) == setting.endswith("3000")  # discovery
        wait_for(lambda: backlog(heard) == set(missed))
        assert wait_for(lambda: heard.json("vibmon/pi/pump/reading")) == [vars(current)]


@pytest.mark.parametrize("setting", ["max_packet_size 16384", "max_inflight_messages 1", "max_keepalive 25"])
def test_an_announced_limit_costs_no_connection(tmp_path, setting):
    with Broker(tmp_path, settings=[setting]) as broker, broker.subscribe("vibmon/#") as heard:
        missed = store_outage(tmp_path, broker)
        with Node(tmp_path, broker.address) as node:
            node.drain()
        wait_for(lambda: "offline" in heard.texts("vibmon/pi/status"))
        assert heard.texts("vibmon/pi/status") == ["online", "offline"]
        assert backlog(heard) == set(missed)


@pytest.mark.parametrize(
    "settings", [["retain_available false"], ["max_qos 0"], ["retain_available false", "max_qos 0"]]
)
def test_a_broker_without_retained_messages_or_qos_gets_everything(tmp_path, settings):
    with Broker(tmp_path, settings=settings) as broker:
        missed = store_outage(tmp_path, broker)
        with broker.subscribe("vibmon/#") as heard, Node(tmp_path, broker.address).connect() as node:
            current = node.read()
            node.tell("Louder.")
            node.drain()
            assert node.publisher.status().fault is None
            wait_for(lambda: backlog(heard) == set(missed) and heard.json("vibmon/pi/pump/event"))
        assert heard.json("vibmon/pi/pump/reading") == [vars(current)]


@pytest.mark.parametrize("setting", ["max_packet_size 1500", "message_size_limit 1500"])
def test_events_that_are_too_large_hold_up_no_others_and_are_kept(tmp_path, setting, monkeypatch):
    monkeypatch.setattr(delivery, "BATCH_EVENTS", 2)
    with Broker(tmp_path, settings=[setting]) as broker, broker.subscribe("vibmon/#") as heard:
        with Node(tmp_path, broker.address, home_assistant=False).connect() as node:
            large = [node.tell(letter * 2000) for letter in "abc"]
            node.tell("Small.")
            node.until(lambda: node.writer.outbox.unsent_events() == large)
        assert {event["reason"] for event in wait_for(lambda: heard.json("vibmon/pi/pump/event"))} == {"Small."}


def test_one_sensors_denied_backlog_holds_up_no_others(tmp_path):
    acl = "topic vibmon/pi/status\ntopic vibmon/pi/fan/#"
    with Broker(tmp_path, acl=acl) as broker, broker.subscribe("vibmon/#") as heard:
        missed = store_outage(tmp_path, broker, ("pump", "fan"), 200)
        with Node(tmp_path, broker.address, sensors=("pump", "fan"), home_assistant=False) as node:
            node.until(lambda: node.writer.outbox.waiting() == 200)
            assert "denied the topic vibmon/pi/pump/backlog" in node.fault()
        wait_for(lambda: backlog(heard) == set(missed[200:]))


@pytest.mark.parametrize(
    ("setting", "protocol", "caveat"),
    [
        ("max_packet_size 16384", "5", "smaller batches"),
        ("message_size_limit 16384", "5", "smaller batches"),
        ("max_packet_size 16384", "3.1.1", "smaller batches"),
        ("message_size_limit 4000", "5", "Home Assistant"),
        ("retain_available false", "5", "no retained messages"),
        ("max_qos 0", "5", "only QoS 0"),
    ],
)
def test_the_check_says_what_a_limit_costs(tmp_path, setting, protocol, caveat):
    with Broker(tmp_path, settings=[setting]) as broker:
        (said,) = check_broker(MqttConfig(broker=broker.address, protocol=protocol)).caveats
    assert caveat in said


@pytest.mark.parametrize(
    ("setting", "protocol", "fix"),
    [
        ("max_packet_size 500", "5", "Raise its limit"),
        ("message_size_limit 4000", "3.1.1", "need not say so"),
        ("retain_available false", "3.1.1", 'needs protocol = "5"'),
        ("max_qos 0", "3.1.1", 'needs protocol = "5"'),
    ],
)
def test_the_check_fails_where_readings_would_not_arrive(tmp_path, setting, protocol, fix):
    with Broker(tmp_path, settings=[setting]) as broker, pytest.raises(VibmonError, match=fix):
        check_broker(MqttConfig(broker=broker.address, protocol=protocol))


def test_discovery_fits_the_size_that_the_check_tries():
    name = "n" * 40
    for topic, message in (sensor_discovery(name, name, name, False, 60), machine_discovery(name, name, False, True)):
        assert packet_bytes(topic, message.encode()) <= BLIND_BYTES
