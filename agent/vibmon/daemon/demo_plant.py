"""The demo's three machines, all of them the simulated motor that the pretrained model knows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from vibmon.daemon.warmup import pretrained_model
from vibmon.sensors.simulator import BPFI, BPFO, NOMINAL_RPM, Conditions
from vibmon.sensors.wires.frames import SIMULATOR_COUNTS_PER_G

PAST_DAYS = 7
WEARING = "pump-drive-end"  # the sensor whose bearing wears while the demo runs


@dataclass(frozen=True)
class DemoSensor:
    name: str
    machine: str
    conditions: Callable[[float], Conditions]  # on a day that counts from -PAST_DAYS to 0, which is now


def _steady(day: float) -> Conditions:
    """Load follows the time of day."""
    return Conditions(load=0.5 + 0.05 * math.sin(math.tau * day))


def _gathering_dust(day: float) -> Conditions:
    """Dust gathers on the blades, and a day ago a cake of it fell off one."""
    return Conditions(imbalance=0.025 * (1 + day / PAST_DAYS) + 0.05 * (day > -1))


def _in_shifts(day: float) -> Conditions:
    """It runs two thirds of each day, and is in the middle of a run now."""
    return Conditions(rpm=0) if 1 / 3 < day % 1 < 2 / 3 else _steady(day)


SENSORS = (
    DemoSensor(WEARING, "Feed pump", _steady),
    DemoSensor("pump-free-end", "Feed pump", _steady),
    DemoSensor("fan", "Exhaust fan", _gathering_dust),
    DemoSensor("conveyor", "Conveyor", _in_shifts),
)


def write_config(path: Path, ports: Mapping[str, str], broker: str | None) -> None:
    sensors = [
        {"name": sensor.name, "port": ports[sensor.name], "model": str(pretrained_model())}
        | {"wire": "frames", "counts_per_g": SIMULATOR_COUNTS_PER_G, "alerts": {"iso_class": "medium-rigid"}}
        | {"machine": {"name": sensor.machine, "rpm": NOMINAL_RPM, "bpfo": BPFO, "bpfi": BPFI}}
        for sensor in SENSORS
    ]
    settings: dict[str, Any] = {"data_dir": ".", "node": "demo"}
    if broker:
        settings["mqtt"] = {"broker": broker, "protocol": "3.1.1"}  # amqtt has no MQTT 5
    path.write_text(tomlkit.dumps(settings | {"sensor": sensors}), "utf-8")
