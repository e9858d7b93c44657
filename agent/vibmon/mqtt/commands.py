"""Commands that arrive over MQTT."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from paho.mqtt.client import MQTTMessage
from pydantic import BaseModel, ConfigDict, ValidationError

from vibmon.config import SensorConfig
from vibmon.mqtt.topics import topic

log = logging.getLogger(__name__)

MAX_COMMAND_BYTES = 2000

Action = Literal["acknowledge", "resolve", "accept", "relearn", "note"]


class Order(BaseModel):
    """The payload on `vibmon/<node>/<sensor or machine>/command`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    action: Action
    note: str = ""


@dataclass(frozen=True)
class Command:
    action: Action
    name: str  # the sensor or machine that it was sent to
    sensors: tuple[str, ...]  # that sensor, or all of that machine's
    note: str = ""


def machines(sensors: Sequence[SensorConfig]) -> dict[str, tuple[str, ...]]:
    """The names of each machine's sensors."""
    return {
        sensor.machine_name: tuple(other.name for other in sensors if other.machine_name == sensor.machine_name)
        for sensor in sensors
    }


class CommandTopics:
    """One for each sensor and each machine. A name that is both means the machine."""

    def __init__(self, node: str, sensors: Sequence[SensorConfig]) -> None:
        self._sensors = {sensor.name: (sensor.name,) for sensor in sensors} | machines(sensors)
        self.names: Mapping[str, str] = {topic(node, name, "command"): name for name in self._sensors}  # by topic

    def parse(self, message: MQTTMessage) -> Command | None:
        """The command in `message`, unless it is malformed or retained: that would be obeyed at every connection."""
        name = self.names[message.topic]
        if message.retain:
            fault = "it is retained"
        elif len(message.payload) > MAX_COMMAND_BYTES:
            fault = f"it is longer than {MAX_COMMAND_BYTES} bytes"
        else:
            try:
                order = Order.model_validate_json(message.payload)
                return Command(order.action, name, self._sensors[name], order.note)
            except ValidationError:
                fault = 'it is not JSON like {"action": "acknowledge"}'
        log.warning("Ignored a command for %r: %s.", name, fault)
        return None
