"""The schemas in docs/ and the examples in config/ follow the records.

To rewrite the schemas: PYTHONPATH=tests python tests/mqtt/test_payloads.py
"""

import json
import re
import tomllib
from dataclasses import fields
from pathlib import Path

import jsonschema
import pytest
from paho.mqtt.client import topic_matches_sub
from pydantic import TypeAdapter

from broker import wait_for
from nodes import Node
from vibmon.config import MAX_SENSORS
from vibmon.mqtt.topics import topic
from vibmon.reading import STATE_CODES, Band, Event, Reading, State

ROOT = Path(__file__).resolve().parents[2]
SCHEMAS = {Reading: ROOT / "docs/reading.schema.json", Event: ROOT / "docs/event.schema.json"}
MOSQUITTO_IN_FLIGHT = 20
TIME = {"type": "string", "format": "date-time", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$"}


def schema_of(record):
    typed = TypeAdapter(record).json_schema()
    properties = {}
    for field in fields(record):
        kind = TIME if field.name == "time" else typed["properties"][field.name]
        words = field.metadata["meaning"] + (f" ({unit})" if (unit := field.metadata["unit"]) else "")
        properties[field.name] = {"description": words} | {
            key: kind[key] for key in kind if key not in ("title", "default")
        }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A vibmon {record.__name__.lower()}",
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "$defs": {
            name: {key: part[key] for key in part if key != "description"} for name, part in typed["$defs"].items()
        },
    }


def published_schema(record):
    return json.loads(SCHEMAS[record].read_text())


@pytest.mark.parametrize("record", SCHEMAS)
def test_the_schema_says_what_the_record_declares(record):
    jsonschema.Draft202012Validator.check_schema(published_schema(record))
    assert published_schema(record) == schema_of(record)


def test_what_a_subscriber_hears_fits_the_schemas(tmp_path, broker, heard):
    broker.stop()
    with Node(tmp_path, broker.address) as node:
        node.fault()
        for state in State:
            node.read(state)
        node.writer.commit()
        broker.start()
        node.drain()
        for state in State:
            node.read(state)
        node.tell("Louder.", bands=(Band("x", 100.0, 125.0, 12.5),), finding="Outer race")
    (event,) = wait_for(lambda: heard.json("vibmon/pi/pump/event"))
    (backlog,) = heard.json("vibmon/pi/pump/backlog")
    readings = [*backlog, *heard.json("vibmon/pi/pump/reading"), *heard.json("vibmon/pi/pump/summary")]
    assert len(readings) > 2 * len(State)
    for record, payload in [(Event, event), *((Reading, reading) for reading in readings)]:
        jsonschema.Draft202012Validator(published_schema(record) | {"additionalProperties": False}).validate(payload)
    for wrong in ({"state": "fine"}, {"time": None}, {"health": "high"}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(readings[0] | wrong, published_schema(Reading))


def test_telegraf_takes_each_stream_under_its_own_time_and_real_field_names():
    readings, events = tomllib.loads((ROOT / "config/telegraf.conf").read_text())["inputs"]["mqtt_consumer"]
    for consumer, record, leaves in ((readings, Reading, ("reading", "backlog")), (events, Event, ("event",))):
        assert all(map(topic_matches_sub, consumer["topics"], (topic("pi", "pump", leaf) for leaf in leaves)))
        assert consumer["json_time_key"] == "time"
        assert {*consumer["tag_keys"], *consumer["json_string_fields"]} <= {field.name for field in fields(record)}


def test_telegraf_flushes_often_enough_for_every_sensor_at_four_windows_a_second():
    (output,) = tomllib.loads((ROOT / "config/telegraf.conf").read_text())["outputs"]["influxdb"]
    flushes_a_second = 1000 / float(output["flush_interval"].removesuffix("ms"))
    assert MOSQUITTO_IN_FLIGHT * flushes_a_second > 4 * MAX_SENSORS


def test_grafana_asks_for_real_fields_and_knows_the_state_codes():
    panels = json.loads((ROOT / "config/grafana-dashboard.json").read_text())["panels"]
    names = {name for panel in panels for name in re.findall(r'"(\w+)"', panel["targets"][0]["query"])}
    assert names - {field.name for field in (*fields(Reading), *fields(Event))} == {"vibmon", "vibmon_events", "node"}
    (mapping,) = panels[0]["fieldConfig"]["defaults"]["mappings"]
    assert {shown["text"]: int(code) for code, shown in mapping["options"].items()} == STATE_CODES


def test_the_node_red_flow_is_wired_to_real_topics():
    flow = json.loads((ROOT / "config/node-red-flow.json").read_text())
    assert {end for node in flow for ends in node.get("wires", ()) for end in ends} <= {node["id"] for node in flow}
    patterns = [node["topic"] for node in flow if node["type"] == "mqtt in"]
    names = [topic("pi", "status"), *(topic("pi", "pump", leaf) for leaf in ("event", "reading", "backlog"))]
    assert all(any(topic_matches_sub(pattern, name) for pattern in patterns) for name in names)


if __name__ == "__main__":
    for declared, path in SCHEMAS.items():
        path.write_text(json.dumps(schema_of(declared), indent=2) + "\n")
