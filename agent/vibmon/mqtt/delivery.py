"""Readings and events, delivered at least once: each stays in the store's outbox until the broker has accepted it."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from vibmon.mqtt.limits import RETRY_S, packet_bytes
from vibmon.mqtt.session import Session
from vibmon.mqtt.topics import encode, topic
from vibmon.reading import Event, Reading
from vibmon.store.outbox import Outbox

BATCH_READINGS = 150  # about 80 kB, and the most that a live reading ever waits behind
BATCH_EVENTS = 100
DRAIN_S = 0.02  # the time that one tick may spend waiting for the broker
BACKLOG_LOOK_S = 2.0  # after a reading has missed its turn, and after the last batch
EVENTS_LOOK_S = 10.0  # for events that were stored with no call of `send_events`
MAX_LIVE_LAG_S = 5.0  # behind a slower connection a reading would not arrive as current, so it joins the backlog


class Delivery:
    """Lasts as long as its session. What is on its way when that ends is still in the outbox for the next.

    What the broker refuses stays there too, but is passed over for a while, so that it holds up nothing else.
    """

    def __init__(self, session: Session, node: str, outbox: Outbox, batch_bytes: float = math.inf) -> None:
        self._session = session
        self._node = node
        self._outbox = outbox
        self._batch_bytes = batch_bytes
        self._live: set[tuple[str | None, str]] = set()  # times and sensors; on their way, as are the next two
        self._events: set[Event] = set()
        self._batches = 0
        self._refused_events: set[Event] = set()
        self._refused_backlogs: set[str] = set()  # by sensor
        self._events_at = self._backlog_at = self._now = -math.inf
        self._retry_at = math.inf
        self._look_s = BACKLOG_LOOK_S

    def send_live(self, reading: Reading) -> None:
        if self._session.lag_s < MAX_LIVE_LAG_S:
            self._live.add((reading.time, reading.sensor))
            answer = partial(self._live_answered, reading)
            self._session.publish(topic(self._node, reading.sensor, "reading"), encode(reading), answer=answer)
        else:
            self._missed(reading)

    def send_events(self) -> None:
        for event in self._outbox.unsent_events(BATCH_EVENTS + len(self._refused_events)):
            if event not in self._events and event not in self._refused_events:
                self._events.add(event)
                name = topic(self._node, event.sensor, "event") if event.sensor else topic(self._node, "event")
                self._session.publish(name, encode(event), answer=partial(self._event_answered, event))

    def tick(self, now: float) -> None:
        self._now = now
        if now >= self._retry_at:
            self._refused_events.clear()
            self._refused_backlogs.clear()
            self._backlog_at, self._retry_at = now, math.inf
        if now >= self._events_at:
            self._events_at = now + EVENTS_LOOK_S
            self.send_events()
        deadline = time.monotonic() + DRAIN_S
        if self._session.is_backed_up:
            self._session.settle(DRAIN_S)
        while now >= self._backlog_at and not self._batches and self._session.connected and time.monotonic() < deadline:
            self._send_backlog()
            if self._batches:
                self._session.settle(deadline - time.monotonic())

    def _send_backlog(self) -> None:
        by_sensor = defaultdict(list)
        for reading in self._outbox.unsent_readings(BATCH_READINGS, self._refused_backlogs):
            if (reading.time, reading.sensor) not in self._live:
                by_sensor[reading.sensor].append(reading)
        for sensor, readings in by_sensor.items():
            name = topic(self._node, sensor, "backlog")
            for batch, payload in self._packed(name, readings):
                self._batches += 1
                self._session.publish(name, payload, answer=partial(self._batch_answered, name, batch))
        if by_sensor:
            self._look_s = BACKLOG_LOOK_S
        else:  # the outbox hides the rest while acknowledgements cannot be stored, so look again, ever less often
            self._backlog_at, self._look_s = self._now + self._look_s, min(2 * self._look_s, RETRY_S)

    def _packed(self, name: str, readings: list[Reading]) -> Iterator[tuple[list[Reading], bytes]]:
        """Halves them until each part fits."""
        payload = encode(readings)
        if len(readings) == 1 or packet_bytes(name, payload) <= self._room_bytes():
            yield readings, payload
        else:
            yield from self._packed(name, readings[: len(readings) // 2])
            yield from self._packed(name, readings[len(readings) // 2 :])

    def _room_bytes(self) -> float:
        """Well under a size that was refused, since the limit may be far lower and each miss costs a connection."""
        return min(self._batch_bytes, self._session.limits.packet_bytes, 0.6 * self._session.refusals.largest_bytes)

    def _missed(self, reading: Reading) -> None:
        if reading.sensor not in self._refused_backlogs:
            self._backlog_at = min(self._backlog_at, self._now + BACKLOG_LOOK_S)

    def _refused(self) -> None:
        self._retry_at = min(self._retry_at, self._now + RETRY_S)

    def _live_answered(self, reading: Reading, accepted: bool) -> None:
        self._live.discard((reading.time, reading.sensor))
        if accepted:
            self._outbox.mark_sent([reading])
        else:
            self._missed(reading)

    def _event_answered(self, event: Event, accepted: bool) -> None:
        self._events.discard(event)
        self._events_at = self._now  # more may wait behind it
        if accepted:
            self._outbox.mark_event_sent(event)
        else:
            self._refused_events.add(event)
            self._refused()

    def _batch_answered(self, name: str, readings: list[Reading], accepted: bool) -> None:
        self._batches -= 1
        if accepted:
            self._outbox.mark_sent(readings)
        elif len(readings) == 1 or self._session.refusals.is_resting(name):  # or else smaller batches may pass
            self._refused_backlogs.add(readings[0].sensor)
            self._refused()
