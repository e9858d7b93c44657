"""A drive's speed over MQTT counts only while it is fresh and well formed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodes import Node, sensor_config
from vibmon.mqtt.speed import GivenSpeed, read_rpm

TOPIC = "plc/pump/speed"


def following(tmp_path, broker, heard, protocol="5", **machine):
    sensors = [sensor_config(name, speed_topic=TOPIC, rpm=1500, **machine) for name in ("pump", "motor")]
    node = Node(tmp_path, broker.address, sensors=sensors, protocol=protocol)
    node.until(lambda: heard.texts("vibmon/pi/status"), step_s=0.001)
    return node


def next_speed(node, broker, payload, **options):
    before = node.publisher.speed("pump", node.now)
    broker.publish(TOPIC, payload, **options)
    node.until(lambda: node.publisher.speed("pump", node.now) != before, step_s=0.001)
    return node.publisher.speed("pump", node.now)


def test_a_speed_counts_while_it_is_fresh_and_is_then_reported_once(tmp_path, broker, heard, caplog):
    with following(tmp_path, broker, heard) as node:
        assert node.publisher.speed("pump", node.now) == GivenSpeed()
        assert next_speed(node, broker, "1200.5") == GivenSpeed(1200.5)
        assert node.publisher.speed("motor", node.now) == GivenSpeed(1200.5)
        assert node.publisher.speed("pump", node.now + 59) == GivenSpeed(1200.5)
        node.now += 61
        stale = node.publisher.speed("pump", node.now)
        assert stale.rpm is None and "nothing new for 60 s" in stale.fault
        assert next_speed(node, broker, "0") == GivenSpeed(0.0)
    assert caplog.text.count("The speed is ignored") == 1


def test_a_topic_that_never_speaks_is_reported(tmp_path, broker, heard):
    with following(tmp_path, broker, heard) as node:
        node.publisher.speed("pump", node.now)
        assert TOPIC in node.publisher.speed("pump", node.now + 61).fault


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_stored_value_is_ignored_but_a_new_one_may_be_retained(tmp_path, broker, heard, protocol):
    broker.publish(TOPIC, "900", retain=True)
    with following(tmp_path, broker, heard, protocol) as node:
        node.until(lambda: node.publisher.speed("pump", node.now).fault, step_s=0.001)
        stored = node.publisher.speed("pump", node.now)
        assert stored.rpm is None and "retained" in stored.fault
        assert next_speed(node, broker, "1000", retain=True) == GivenSpeed(1000.0)


def test_a_malformed_or_impossible_value_leaves_the_last_good_one(tmp_path, broker, heard):
    with following(tmp_path, broker, heard, speed_field="rpm") as node:
        assert next_speed(node, broker, '{"rpm": 700, "amps": 3}') == GivenSpeed(700.0)
        for payload, why in (("800", "a number in 'rpm'"), ('{"rpm": 65535}', "more than 4,500 rpm")):
            speed = next_speed(node, broker, payload)
            assert speed.rpm == 700.0 and why in speed.fault
        assert node.publisher.speed("pump", node.now + 61).rpm is None


@pytest.mark.parametrize(
    ("payload", "field", "rpm"),
    [
        (b" 1480\r\n", None, 1480.0),
        (b"-1.2e3", None, 1200.0),
        (b'{"rpm": "750"}', "rpm", 750.0),
        (b'{"drive": {"rpm": 5}}', "drive.rpm", 5.0),
        (b'{"drive.rpm": 6}', "drive.rpm", 6.0),
        *((wrong, None, None) for wrong in (b"", b"nan", b"inf", b"1,480", b"\xff", b'{"rpm": 1}', b"1" * 30_000)),
        *((b'{"rpm": %b}' % wrong, "rpm", None) for wrong in (b"true", b"null", b"[1]", b"NaN", b"9" * 400)),
        *((wrong, "rpm", None) for wrong in (b'["rpm"]', b'"rpm"', b"{}", b"[" * 10_000)),
    ],
)
def test_payloads(payload, field, rpm):
    assert read_rpm(payload, field) == rpm


@given(st.floats(0, 1e6), st.text(min_size=1))
def test_any_field_name_gives_its_number(rpm, field):
    assert read_rpm(json.dumps({field: rpm}).encode(), field) == rpm
