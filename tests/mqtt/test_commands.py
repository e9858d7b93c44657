"""Commands from the broker: obeyed only when switched on, fresh and well formed."""

import pytest

from broker import wait_for
from nodes import Node, sensor_config
from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt.commands import Command
from vibmon.mqtt.publisher import Publisher

TOPIC = "vibmon/pi/pump/command"
RELEARN = '{"action": "relearn"}'


def obeyed_before_a_last_command(node, broker):
    broker.publish(TOPIC, '{"action": "acknowledge"}')
    node.until(lambda: any(command.action == "acknowledge" for command in node.commands))
    return node.commands[:-1]


def listening(node, heard):
    node.until(lambda: heard.texts("vibmon/pi/status"))


def test_each_action_arrives_with_its_sensor(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, sensors=("pump", "fan 2"), commands=True) as node:
        listening(node, heard)
        broker.publish("vibmon/pi/fan%202/command", '{"action": "accept"}')
        broker.publish(TOPIC, RELEARN)
        obeyed = obeyed_before_a_last_command(node, broker)
    assert obeyed == [Command("accept", "fan 2", ("fan 2",)), Command("relearn", "pump", ("pump",))]


def test_a_machines_command_is_for_all_of_its_sensors(tmp_path, broker, heard):
    sensors = ("pump", sensor_config("front", "fan"), sensor_config("back", "fan"))
    with Node(tmp_path, broker.address, sensors=sensors, commands=True) as node:
        listening(node, heard)
        broker.publish("vibmon/pi/fan/command", '{"action": "resolve", "note": "New belt"}')
        broker.publish("vibmon/pi/back/command", RELEARN)
        obeyed = obeyed_before_a_last_command(node, broker)
    assert obeyed == [Command("resolve", "fan", ("front", "back"), "New belt"), Command("relearn", "back", ("back",))]


def test_retained_malformed_and_misaddressed_commands_do_nothing(tmp_path, broker, heard):
    broker.publish(TOPIC, RELEARN, retain=True)
    with Node(tmp_path, broker.address, commands=True) as node:
        listening(node, heard)
        broker.publish(TOPIC, RELEARN, retain=True)
        broker.publish("vibmon/pi/fan/command", RELEARN)
        malformed = ["", "relearn", b"\xff", "[" * 1000, '{"action": "erase"}', '{"action": "relearn", "sensor": "x"}']
        for payload in (*malformed, RELEARN + " " * 5000, RELEARN + " " * 500_000):
            broker.publish(TOPIC, payload)
        assert obeyed_before_a_last_command(node, broker) == []


def test_commands_are_off_by_default(tmp_path, broker, heard):
    with Node(tmp_path, broker.address) as node:
        listening(node, heard)
        broker.publish(TOPIC, RELEARN)
        broker.publish("homeassistant/status", "online")
        node.until(lambda: len(heard.texts("homeassistant/device/#")) == 4)
        assert node.commands == []


def test_a_command_sent_while_the_node_was_away_is_not_obeyed_later(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, commands=True) as node:
        listening(node, heard)
    broker.publish(TOPIC, RELEARN)
    with Node(tmp_path, broker.address, commands=True).connect() as node:
        wait_for(lambda: heard.texts("vibmon/pi/status") == ["online", "offline", "online"])
        assert obeyed_before_a_last_command(node, broker) == []


def test_commands_are_refused_where_a_retained_one_cannot_be_told_apart():
    with pytest.raises(VibmonError, match='protocol = "5"'):
        Publisher(MqttConfig(broker="127.0.0.1", protocol="3.1.1", commands=True), "pi", "id", [], None)
