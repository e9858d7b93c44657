"""The daemon's side of notifications."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vibmon.config import SensorConfig
from vibmon.notify.mailbox import Letter, Mailbox
from vibmon.notify.policy import NoticePolicy, Told
from vibmon.notify.urls import read_urls
from vibmon.reading import Event
from vibmon.snapshot import NotifierStatus, Snapshot


@dataclass(frozen=True)
class Ledger:
    """Stored as one value, so that a notice never counts as told without being in the queue."""

    told: dict[str, Told] = field(default_factory=dict)  # by sensor
    letters: list[Letter] = field(default_factory=list)
    dropped: int = 0


class Notifier:
    """Call it from one thread. Once it is made, nothing raises, and only `close` waits."""

    def __init__(
        self, urls_file: Path, sensors: Sequence[SensorConfig], saved: Ledger | None, save: Callable[[Ledger], None]
    ) -> None:
        """`save` commits a ledger to the store, and `saved` is the last that it was given."""
        self._urls = read_urls(urls_file)
        self._save = save
        kept = saved or Ledger()
        self._mailbox = Mailbox(self._urls, kept.letters, kept.dropped)
        self._policies = {
            sensor.name: NoticePolicy(_title(sensor), kept.told.get(sensor.name, Told())) for sensor in sensors
        }

    def event(self, event: Event) -> None:
        if policy := self._policies.get(event.sensor):
            policy.event(event)

    def snapshot(self, snapshot: Snapshot) -> None:
        """Give it one at each change of a sensor's state, condition or controls."""
        if policy := self._policies.get(snapshot.sensor):
            policy.snapshot(snapshot)

    def tick(self, now: float) -> None:
        """Call it about once a second, with `time.monotonic()`."""
        if not self._urls:  # nothing counts as told until there is someone to tell
            return
        now_s = time.time()
        if notices := [notice for policy in self._policies.values() for notice in policy.owed(now_s)]:
            self._mailbox.post(notices)
            self._keep()
        if self._mailbox.tick(now):
            self._keep()

    def status(self) -> NotifierStatus:
        box = self._mailbox
        return NotifierStatus(services=len(self._urls), waiting=len(box.letters), dropped=box.dropped, fault=box.fault)

    def close(self) -> None:
        """Call it before closing the store, which is told of the last deliveries."""
        if self._mailbox.close():
            self._keep()

    def _keep(self) -> None:
        told = {sensor: policy.told for sensor, policy in self._policies.items()}
        self._save(Ledger(told, self._mailbox.letters, self._mailbox.dropped))


def _title(sensor: SensorConfig) -> str:
    return sensor.name if sensor.machine_name == sensor.name else f"{sensor.machine_name} ({sensor.name})"
