"""Home Assistant's device discovery: a device for each machine, in a message for itself and one for each sensor.

No name goes into a template, and a template that renders `None` shows as unknown.
"""

import hashlib
import json
from dataclasses import fields
from importlib.metadata import version
from typing import Any

from vibmon.mqtt.topics import topic
from vibmon.reading import FLAGGED, Reading, State

BIRTH_TOPIC = "homeassistant/status"
MISSED_UPDATES = 3  # after this many, and a window's length, Home Assistant stops trusting a value
LONGEST_WINDOW_S = 60
LONGEST_STATE = 255  # Home Assistant refuses a longer text

LEVELS = {
    "severity": "Severity",
    "rms_g": "RMS acceleration",
    "peak_g": "Peak acceleration",
    "kurtosis": "Kurtosis",
    "velocity_mm_s": "Velocity",
}
INDEXES = {
    "cluster_id": "Cluster",
    "om": "Operational mode",
    "ri": "Raw anomaly index",
    "si": "Smoothed anomaly index",
    "fi": "Frequency index",
    "di": "Distance index",
    "ni": "Novelty index",
    "ns": "Smoothed novelty index",
}
UNITS = {field.name: field.metadata["unit"] for field in fields(Reading)}


Entity = dict[str, Any]


def sensor_discovery(node: str, machine: str, sensor: str, alone: bool, every_s: float) -> tuple[str, str]:
    """The topic and the message that announce `sensor`. Unless it is `alone` on its machine, they carry its name."""
    daemon, working = {"topic": topic(node, "status")}, {"topic": topic(node, sensor, "availability")}
    judged = {"topic": topic(node, sensor, "problem-availability")}
    shared = {"availability_mode": "all", "expire_after": round(MISSED_UPDATES * every_s + LONGEST_WINDOW_S)}
    entities = {key: {"availability": [daemon, working], **shared, **one} for key, one in _measurements().items()}
    entities["problem"] = {"availability": [daemon, judged], **shared, **_problem()}
    entities["sensor_fault"] = _binary(  # it outlives the sensor, to say why the others are unavailable
        "Sensor fault",
        f"'ON' if value_json.state == '{State.SENSOR_FAULT}' else 'OFF'",
        device_class="problem",
        entity_category="diagnostic",
        availability=[daemon],
    )
    if not alone:
        entities = {key: one | {"name": f"{sensor} {one['name']}"} for key, one in entities.items()}
    return _announcement(_id(node, sensor), node, machine, entities, state_topic=topic(node, sensor, "summary"))


def machine_discovery(node: str, machine: str, alone: bool, commands: bool) -> tuple[str, str]:
    """The topic and the message that announce what belongs to the whole machine, whose sensor may be `alone`."""
    hours = {"unit_of_measurement": "h", "device_class": "duration"}
    entities = {
        "running": _binary(
            "Running",
            "None if value_json.running is none else 'ON' if value_json.running else 'OFF'",
            device_class="running",
        ),
        "run_h": _sensor("run_h", "Run time", state_class="total", suggested_display_precision=1, **hours),
        "starts": _sensor("starts", "Starts", state_class="total"),
        "reason": _text("reason", "Reason"),
        "finding": _text("finding", "Finding"),
        "advice": _text("advice", "Advice"),
        "forecast": _text("forecast", "Forecast"),
        "forecast_h": _sensor("forecast_h", "Running time to alarm", suggested_display_precision=0, **hours),
        "learning": _sensor("learning_percent", "Learning", unit_of_measurement="%", entity_category="diagnostic"),
        "problem": _withdrawn(_problem()) if alone else _problem(),
    }
    for action, extra in (("acknowledge", {}), ("resolve", {}), ("accept", {"entity_category": "config"})):
        press = {"command_topic": topic(node, machine, "command"), "payload_press": json.dumps({"action": action})}
        button = {"platform": "button", "name": action.capitalize(), "qos": 1, **press, **extra}
        entities[action] = button if commands else _withdrawn(button)
    shared: Entity = {
        "state_topic": topic(node, machine, "machine"),
        "availability": [{"topic": topic(node, "status")}],
    }
    return _announcement(f"{_id(node, machine)}_machine", node, machine, entities, **shared)


def _id(node: str, name: str) -> str:
    return "vibmon_" + hashlib.sha256(topic(node, name).encode()).hexdigest()[:16]


def _announcement(own_id: str, node: str, machine: str, entities: dict[str, Entity], **shared: Any) -> tuple[str, str]:
    components = {
        key: one | {"unique_id": f"{own_id}_{key}"} if "name" in one else one for key, one in entities.items()
    }
    message = {
        "device": {"identifiers": [_id(node, machine)], "name": machine, "manufacturer": "vibmon", "model": node},
        "origin": {"name": "vibmon", "sw_version": version("vibmon")},
        "components": components,
    }
    return f"homeassistant/device/{own_id}/config", json.dumps(message | shared, separators=(",", ":"))


def _measurements() -> dict[str, Entity]:
    return {
        "state": _sensor("state", "State", device_class="enum", options=list(State)),
        "health": _sensor(
            "health",
            "Health",
            value_template="{{ None if value_json.health is none else (100 * value_json.health) | round(1) }}",
            unit_of_measurement="%",
            state_class="measurement",
        ),
        "speed_rpm": _sensor("speed_rpm", "Speed", state_class="measurement", suggested_display_precision=0),
        **{
            key: _sensor(key, name, state_class="measurement", suggested_display_precision=3)
            for key, name in LEVELS.items()
        },
        **{
            key: _sensor(key, name, entity_category="diagnostic", enabled_by_default=False)
            for key, name in INDEXES.items()
        },
    }


def _sensor(key: str, name: str, **extra: Any) -> Entity:
    unit = {"unit_of_measurement": UNITS[key]} if UNITS.get(key) else {}
    return {"platform": "sensor", "name": name, "value_template": f"{{{{ value_json.{key} }}}}", **unit, **extra}


def _text(key: str, name: str) -> Entity:
    return _sensor(key, name, value_template=f"{{{{ (value_json.{key} or 'None')[:{LONGEST_STATE}] }}}}")


def _binary(name: str, expression: str, **extra: Any) -> Entity:
    return {"platform": "binary_sensor", "name": name, "value_template": f"{{{{ {expression} }}}}", **extra}


def _problem() -> Entity:
    flagged = [str(state) for state in FLAGGED]
    expression = f"'ON' if value_json.condition in {flagged} else 'OFF' if value_json.condition else None"
    return _binary("Problem", expression, device_class="problem")


def _withdrawn(entity: Entity) -> Entity:
    """Removes it, if an earlier configuration announced it."""
    return {"platform": entity["platform"]}
