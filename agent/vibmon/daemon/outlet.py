"""Where readings, events and snapshots go: into the store first, and then to the broker and to people."""

import logging
import time
from collections import Counter
from dataclasses import replace

from vibmon.daemon.audience import Audience
from vibmon.monitor.memory import Memory
from vibmon.reading import FLAGGED, Event, Reading, State
from vibmon.snapshot import Snapshot
from vibmon.store.database import NODE
from vibmon.store.standing import with_events
from vibmon.store.writer import Writer

log = logging.getLogger(__name__)


class Outlet:
    def __init__(self, writer: Writer, audience: Audience) -> None:
        self._writer, self.audience = writer, audience
        self._tellings: Counter[str] = Counter()  # of events, by sensor
        self._notifier_fault: str | None = None

    def reading(self, reading: Reading, ended_at: float) -> Reading:
        """Returns the reading with its time. `ended_at` is by `time.monotonic`."""
        now = time.monotonic()
        reading = self._writer.add_reading(reading, max(now - ended_at, 0.0))
        if publisher := self.audience.publisher:
            publisher.reading(reading, now)
        return reading

    def event(self, event: Event, memory: Memory | None) -> None:
        self._writer.add_event(event, memory)
        self.pass_on_events()
        level = logging.WARNING if event.state in (*FLAGGED, State.SENSOR_FAULT) else logging.INFO
        finding = f" Finding: {event.finding}." if event.finding else ""
        log.log(level, "%r: %s: %s%s", event.sensor, event.state, event.reason, finding)

    def snapshot(self, snapshot: Snapshot) -> None:
        self._writer.save_state(snapshot.sensor, "snapshot", snapshot)
        if publisher := self.audience.publisher:
            publisher.detail(snapshot)
        if notifier := self.audience.notifier:
            notifier.snapshot(snapshot)

    def pass_on_events(self) -> None:
        """Publish and notify the new events, whoever wrote them."""
        arrivals = self._writer.events.take()
        if any(arrivals) and (publisher := self.audience.publisher):
            publisher.send_events()
        if notifier := self.audience.notifier:
            for event in arrivals.new:
                notifier.event(event)
            self._notifier_fault = notifier.status().fault
        self._tellings.update(event.sensor for event in (*arrivals.new, *arrivals.stored))

    def version(self, sensor: str) -> object:
        """It changes whenever `completed` has something new to say of that sensor."""
        return self._tellings[sensor], self._tellings[NODE], self._notifier_fault

    def completed(self, snapshot: Snapshot, baseline_since: str | None) -> Snapshot:
        """`snapshot` with the events that still stand, and with how each destination is doing."""
        with self._writer.surviving():
            snapshot = with_events(self._writer.store, snapshot, baseline_since)
        publisher, notifier = self.audience.publisher, self.audience.notifier
        return replace(
            snapshot,
            disk=self._writer.status(),
            broker=publisher.status() if publisher else None,
            notifications=notifier.status() if notifier else None,
        )
