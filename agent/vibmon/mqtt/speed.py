"""The shaft speed that a drive or a PLC publishes. `now` is `time.monotonic()` throughout."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTTMessage
from pydantic_core import from_json

from vibmon.config import SensorConfig

log = logging.getLogger(__name__)

MAX_SPEED_BYTES = 20_000  # a PLC's whole process image may come in one message
MAX_RPM = 1e6
# A drive's register that holds an error code, or a topic in another unit, must not pass for a speed.
OVERSPEED = 3.0  # times the configured rpm


@dataclass(frozen=True)
class GivenSpeed:
    rpm: float | None = None  # only while it is fresh
    fault: str | None = None  # why what the topic carries is being ignored


class SpeedFeed:
    """Follows one sensor's `speed_topic`."""

    def __init__(self, sensor: SensorConfig) -> None:
        self.topic = str(sensor.machine.speed_topic)
        self._name, self._field = sensor.name, sensor.machine.speed_field
        self._fresh_s = sensor.machine.speed_fresh_s
        self._max_rpm = OVERSPEED * sensor.machine.rpm if sensor.machine.rpm else MAX_RPM
        self._rpm: float | None = None
        self._rpm_at: float | None = None  # or when the wait for the first began
        self._refusal: str | None = None  # of the last message
        self._logged: str | None = None

    def take(self, message: MQTTMessage, now: float) -> None:
        """The subscription must leave the retain flag only on what the broker had stored, whose age is unknown."""
        if message.retain:
            if self._rpm is None:
                self._refusal = "holds only a retained value, which may be old. Publish the speed regularly"
        elif (rpm := read_rpm(message.payload, self._field)) is None:
            what = f"JSON with a number in {self._field!r}" if self._field else "a number. For JSON, set `speed_field`"
            self._refusal = f"does not hold {what}"
        elif rpm > self._max_rpm:
            self._refusal = f"gives more than {self._max_rpm:,.0f} rpm. Check its unit, and `rpm`"
        else:
            self._rpm, self._rpm_at, self._refusal = rpm, now, None

    def speed(self, now: float) -> GivenSpeed:
        if self._rpm_at is None:
            self._rpm_at = now
        fault = self._refusal
        if now - self._rpm_at > self._fresh_s:
            self._rpm = None
            fault = (
                fault or f"has had nothing new for {self._fresh_s:g} s. Check its publisher, or raise `speed_fresh_s`"
            )
        fault = fault and f"The speed is ignored: the topic {self.topic!r} {fault}."
        if fault != self._logged:
            self._logged = fault
            log.log(logging.WARNING if fault else logging.INFO, "%r: %s", self._name, fault or "The speed is back.")
        return GivenSpeed(self._rpm, fault)


def read_rpm(payload: bytes | bytearray, field: str | None) -> float | None:
    """The number in `payload`, without its sign. Dots in `field` lead into nested objects, unless a key has them.

    >>> read_rpm(b'{"drive": {"rpm": "-1480.5"}}', "drive.rpm")
    1480.5
    """
    if len(payload) > MAX_SPEED_BYTES:
        return None
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        value: Any = from_json(payload) if field else payload
        for key in [] if not field else [field] if field in value else field.split("."):
            value = value[key]
        if not isinstance(value, bool) and math.isfinite(rpm := abs(float(value))):
            return rpm
    return None
