"""What a broker will not take: the limits that it announces, and those that only its refusals reveal."""

import math
import time
from dataclasses import dataclass
from typing import Self

from paho.mqtt.properties import Properties

UNANNOUNCED_IN_FLIGHT = 10  # a 3.1.1 broker announces no limit, and Mosquitto's is 20
MAX_IN_FLIGHT = 64  # a reading and a summary of every sensor
HEADER_BYTES = 10  # what a PUBLISH packet holds beside its topic and payload, at most
BLIND_BYTES = 12_000  # under 3.1.1 a broker may drop a large message unseen, so none is larger
SMALL_BYTES = 1000  # a message that is no larger was not refused for its size

# Mosquitto 2.0.11 hangs up when it denies a topic, and every broker does when a packet is too large.
DENIED_REST_S = 300.0  # so a denied topic is left alone this long
TOO_LARGE_REST_S = 3600.0  # and a refused size this long
RETRY_S = DENIED_REST_S + 10  # what was refused is offered again once that rest is surely over


def packet_bytes(topic: str, payload: bytes) -> int:
    return HEADER_BYTES + len(topic) + len(payload)


@dataclass(frozen=True)
class Limits:
    packet_bytes: float = math.inf
    in_flight: int = UNANNOUNCED_IN_FLIGHT
    qos: int = 1
    retains: bool = True

    @classmethod
    def announced(cls, connack: Properties | None) -> Self:
        return cls(
            getattr(connack, "MaximumPacketSize", math.inf),
            min(getattr(connack, "ReceiveMaximum", UNANNOUNCED_IN_FLIGHT), MAX_IN_FLIGHT),
            min(getattr(connack, "MaximumQoS", 1), 1),
            bool(getattr(connack, "RetainAvailable", True)),
        )


class Refusals:
    """Outlives a session, so that the next does not end over the same message."""

    def __init__(self) -> None:
        self._problems: dict[str, str] = {}  # by topic, until a message on it is accepted
        self._denied_at: dict[str, float] = {}
        self._too_large_bytes, self._too_large_at = 0, -math.inf
        self._suspect: str | None = None

    @property
    def problem(self) -> str | None:
        """What the broker did and what to do about it, as the rest of a sentence."""
        return self._problems[min(self._problems)] if self._problems else None

    @property
    def largest_bytes(self) -> float:
        return self._too_large_bytes - 1 if time.monotonic() - self._too_large_at < TOO_LARGE_REST_S else math.inf

    def is_resting(self, topic: str) -> bool:
        return topic in self._denied_at and time.monotonic() - self._denied_at[topic] < DENIED_REST_S

    def accepted(self, topic: str) -> None:
        self._problems.pop(topic, None)
        if topic == self._suspect:
            self._suspect = None

    def denied(self, topic: str, reason: str) -> None:
        self._denied_at[topic] = time.monotonic()
        self._problems[topic] = f"denied the topic {topic} ({reason}). Allow it in the broker's access list."

    def too_large(self, topic: str) -> None:
        self._problems[topic] = f"takes no message as large as those on {topic}. Raise its limit to 16,384 bytes."

    def refused_size(self, size_bytes: int) -> None:
        if size_bytes <= self.largest_bytes:
            self._too_large_bytes, self._too_large_at = size_bytes, time.monotonic()

    def hung_up_on(self, topic: str, size_bytes: int) -> None:
        """The broker left with only this message unanswered. Once may be chance; twice running is a refusal."""
        if topic != self._suspect:
            self._suspect = topic
            return
        self._suspect = None
        if size_bytes > SMALL_BYTES:
            self.refused_size(size_bytes)
        else:
            self.denied(topic, "it hangs up")
