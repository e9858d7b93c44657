"""What Home Assistant would show, worked out from the messages as its documentation describes."""

import json
import re
from pathlib import Path

import jinja2
import yaml
from hypothesis import given
from hypothesis import strategies as st

from broker import Broker, wait_for
from nodes import Node, sensor_config
from vibmon.mqtt.commands import Command
from vibmon.mqtt.discovery import machine_discovery, sensor_discovery
from vibmon.reading import Cause, Event, EventKind, State
from vibmon.snapshot import Forecast, LearningProgress, OpenAlarm

TEMPLATES = jinja2.Environment(undefined=jinja2.StrictUndefined)
BLUEPRINT = Path(__file__).resolve().parents[2] / "config/home-assistant-blueprint.yaml"


def announced(heard):
    """Each entity by its name, with what its message shares and its device's name."""
    messages = {each.topic: json.loads(each.payload) for each in heard.messages[:] if each.topic.endswith("/config")}
    return {
        entity["name"]: message | entity
        for message in messages.values()
        for entity in message["components"].values()
        if "name" in entity
    }


def shown(heard):
    last = {message.topic: message.payload.decode() for message in heard.messages[:]}
    return {
        name: TEMPLATES.from_string(entity["value_template"]).render(value_json=json.loads(last[entity["state_topic"]]))
        if all(last.get(source["topic"]) == "online" for source in entity["availability"])
        and entity["state_topic"] in last
        else "unavailable"
        for name, entity in announced(heard).items()
        if entity["platform"] != "button"
    }


def after(node, heard, *args, parts=(), **values):
    """What is shown once a reading and its snapshot, and all that they caused, have arrived."""
    node.describe(node.read(*args, **values), **dict(parts))
    marker = node.tell(f"Marker {len(heard.messages)}.")
    node.until(lambda: marker.reason in "".join(heard.texts("vibmon/pi/pump/event")), step_s=0)
    return shown(heard)


def test_entities_follow_the_machine_and_never_keep_a_dead_sensors_values(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        new = after(node, heard, State.LEARNING, parts={"learning": LearningProgress(share=0.999)})
        assert (new["State"], new["Health"], new["Problem"], new["Learning"]) == ("learning", "None", "None", "99")
        well = after(node, heard, State.OK, speed_rpm=1480.0)
        assert (well["Health"], well["Problem"], well["Velocity"], well["Speed"]) == ("98.0", "OFF", "1.43", "1480.0")
        assert after(node, heard, State.ALARM, health=0.0)["Health"] == "0.0"
        assert after(node, heard, State.STOPPED, condition=State.ALARM)["Problem"] == "ON"
        dead = after(node, heard, State.SENSOR_FAULT, condition=State.OK)
        assert (dead["Sensor fault"], dead["Running"]) == ("ON", "None")
        assert {dead[name] for name in ("Problem", "State", "Health", "Velocity", "Speed")} == {"unavailable"}
        assert after(node, heard, State.OK, speed_rpm=1480.0) == well
    wait_for(lambda: set(shown(heard).values()) == {"unavailable"})


def test_problem_stays_on_through_a_sensor_fault(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        after(node, heard, State.ALARM)
        dead = after(node, heard, State.SENSOR_FAULT, condition=State.ALARM)
    assert (dead["Problem"], dead["Sensor fault"], dead["Health"]) == ("ON", "ON", "unavailable")
    assert heard.texts("vibmon/pi/pump/problem-availability") == ["offline", "online"]


def test_a_machine_says_whether_it_runs_and_what_is_wrong(tmp_path, broker, heard):
    event = Event(state=State.ALARM, reason="Louder. " * 50, finding="Outer race", advice="Replace the bearing.")
    parts = {"alarm": OpenAlarm(event=event), "run_h": 12.5, "starts": 7, "forecast": Forecast("Soon.", 1, 2, 3)}
    with Node(tmp_path, broker.address).connect() as node:
        ill = after(node, heard, State.ALARM, parts=parts)
        assert after(node, heard, State.STOPPED)["Running"] == "OFF"
        assert after(node, heard, State.WARNING, cause=Cause.STANDSTILL)["Running"] == "OFF"
        assert after(node, heard, State.OK)["Finding"] == "None"
    expected = {"Running": "ON", "Run time": "12.5", "Starts": "7", "Learning": "100", "Reason": event.reason[:255]}
    expected |= {"Finding": "Outer race", "Advice": event.advice, "Forecast": "Soon.", "Running time to alarm": "2"}
    assert {name: ill[name] for name in expected} == expected


def test_sensors_of_one_machine_share_a_device_with_the_worst_ones_problem(tmp_path, broker, heard):
    sensors = sensor_config("pump", "Feed"), sensor_config("motor", "Feed")
    with Node(tmp_path, broker.address, sensors=sensors).connect() as node:
        after(node, heard, State.WARNING, "motor")
        both = after(node, heard, State.STOPPED, condition=State.OK)
    assert [both[name] for name in ("Problem", "motor Problem", "pump Problem", "Running")] == ["ON", "ON", "OFF", "ON"]
    (device,) = {json.dumps(entity["device"]) for entity in announced(heard).values()}
    assert json.loads(device)["name"] == "Feed"


def test_buttons_exist_only_with_commands_and_are_obeyed(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, sensors=[sensor_config("pump", "Feed")], commands=True).connect() as node:
        after(node, heard, State.OK)
        for entity in announced(heard).values():
            if entity["platform"] == "button":
                broker.publish(entity["command_topic"], entity["payload_press"])
        node.until(lambda: len(node.commands) == 3)
    assert node.commands == [Command(action, "Feed", ("pump",)) for action in ("acknowledge", "resolve", "accept")]
    assert json.loads(machine_discovery("pi", "Feed", True, False)[1])["components"]["accept"] == {"platform": "button"}


def test_a_broker_that_retains_nothing_is_told_all_with_each_update(tmp_path):
    with Broker(tmp_path, settings=["retain_available false"]) as broker, Node(tmp_path, broker.address) as node:
        node.connect().read()
        node.drain()
        with broker.subscribe("vibmon/#") as late:
            node.now += 60
            node.read()
            node.until(lambda: late.texts("vibmon/pi/status"), step_s=0)
    leaves = {message.topic.rpartition("/")[2] for message in late.messages}
    assert leaves >= {"summary", "availability", "problem-availability", "machine", "status"}


def test_a_restarted_node_is_unavailable_until_its_sensor_is_heard(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        after(node, heard, State.OK)
    with Node(tmp_path, broker.address) as node:
        node.until(lambda: heard.texts("vibmon/pi/status") == ["online", "offline", "online"])
        assert shown(heard)["Health"] == "unavailable"


def test_updates_come_once_a_minute_and_at_each_change_of_state(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        start = node.now
        for second in range(130):
            node.now = start + second
            node.read(State.OK if second < 100 else State.WARNING, ri=second)
            node.until(lambda: not node.writer.outbox.waiting(), step_s=0)
    wait_for(lambda: "offline" in heard.texts("vibmon/pi/status"))
    assert [summary["ri"] for summary in heard.json("vibmon/pi/pump/summary")] == [0, 5, 65, 100, 125]
    assert len(heard.json("vibmon/pi/pump/reading")) == 130


def test_a_starting_home_assistant_is_told_everything_again(tmp_path, broker, heard):
    with Node(tmp_path, broker.address).connect() as node:
        after(node, heard, State.OK)
        broker.publish("homeassistant/status", "online")
        node.until(lambda: len(heard.json("vibmon/pi/pump/summary")) == 2)
    messages = heard.json("homeassistant/device/+/config")
    assert len(messages) == 4 and messages[:2] == messages[2:]


def test_discovery_can_be_switched_off(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, home_assistant=False).connect() as node:
        node.read()
    wait_for(lambda: "offline" in heard.texts("vibmon/pi/status"))
    assert {message.topic for message in heard.messages} == {"vibmon/pi/status", "vibmon/pi/pump/reading"}


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_names_give_valid_topics_distinct_ids_and_the_same_templates(node, name):
    ours = sensor_discovery(node, name, name, True, 60), machine_discovery(node, name, False, True)
    theirs = sensor_discovery(f"{node}/{name}", "", "", True, 60), machine_discovery(f"{node}/{name}", "", False, True)
    assert all(re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic) for topic, _ in ours)
    assert all(json.loads(message)["device"]["name"] == name for _, message in ours)
    ours, theirs = (
        [one for _, text in both for one in json.loads(text)["components"].values()] for both in (ours, theirs)
    )
    assert len({entity["unique_id"] for entity in (*ours, *theirs)}) == 2 * len(ours)
    assert [entity.get("value_template") for entity in ours] == [entity.get("value_template") for entity in theirs]


def test_released_ids_are_kept_also_when_a_sensor_joins_a_machine():
    released = "vibmon_f3435f68d4924a89"
    for machine, alone in (("pump", True), ("Feed", False)):
        topic, message = sensor_discovery("pi", machine, "pump", alone, 60)
        entities = json.loads(message)["components"]
        assert topic == f"homeassistant/device/{released}/config"
        assert all(entity["unique_id"] == f"{released}_{key}" for key, entity in entities.items())
        assert {"problem", "state", "health", "severity", "rms_g", "sensor_fault", "ns"} <= set(entities)
    assert json.loads(machine_discovery("pi", "pump", True, False)[1])["device"]["identifiers"] == [released]


def test_levels_have_units_and_indexes_start_disabled():
    entities = json.loads(sensor_discovery("pi", "pump", "pump", True, 60)[1])["components"]
    units = {key: entity["unit_of_measurement"] for key, entity in entities.items() if "unit_of_measurement" in entity}
    assert units == {"health": "%", "rms_g": "g", "peak_g": "g", "velocity_mm_s": "mm/s", "speed_rpm": "rpm"}
    disabled = {key for key, entity in entities.items() if entity.get("enabled_by_default") is False}
    assert disabled == {"cluster_id", "om", "ri", "si", "fi", "di", "ni", "ns"}


def test_the_blueprint_words_warnings_and_alarms_and_nothing_else(tmp_path, broker, heard):
    blueprint = yaml.load(BLUEPRINT.read_text(), yaml.BaseLoader)
    (trigger,), (condition,), (action,) = (blueprint[part] for part in ("triggers", "conditions", "actions"))
    with Node(tmp_path, broker.address).connect() as node:
        node.tell("Normal.", state=State.OK)
        node.tell("Seen.", kind=EventKind.ACKNOWLEDGED)
        node.tell("Louder.", state=State.WARNING)
        node.tell("Doubled.", kind=EventKind.WORSENED, finding="Outer race", advice="Stop it.")
    wait_for(lambda: len(heard.json(trigger["topic"])) == 4)

    def filled(template, event):
        return TEMPLATES.from_string(template).render(trigger={"payload_json": event}).strip()

    passed = [event for event in heard.json(trigger["topic"]) if filled(condition["value_template"], event) == "True"]
    assert [[filled(text, event) for text in action["data"].values()] for event in passed] == [
        ["pump: warning", "Louder."],
        ["pump: alarm", "Doubled.\nOuter race\nStop it."],
    ]
