"""What Home Assistant is told, and when."""

import math
from collections.abc import Sequence

from vibmon.config import MqttConfig, SensorConfig
from vibmon.mqtt.commands import machines
from vibmon.mqtt.discovery import machine_discovery, sensor_discovery
from vibmon.mqtt.machine import MachineSummary, summarise
from vibmon.mqtt.session import Session
from vibmon.mqtt.topics import OFFLINE, ONLINE, encode, topic
from vibmon.reading import FLAGGED, Reading, State
from vibmon.snapshot import Snapshot

# Home Assistant subscribes to a device's topics some time after it hears of the device, so the update is repeated.
REPEAT_AFTER_S = 5.0


class HomeAssistant:
    def __init__(self, node: str, sensors: Sequence[SensorConfig], config: MqttConfig) -> None:
        self._node = node
        self._every_s = config.home_assistant_every_s
        self._machines = machines(sensors)
        self._machine_of = {sensor.name: sensor.machine_name for sensor in sensors}
        self._announcements = []
        for machine, names in self._machines.items():
            alone = len(names) == 1
            self._announcements += [sensor_discovery(node, machine, name, alone, self._every_s) for name in names]
            self._announcements.append(machine_discovery(node, machine, alone, config.commands))
        self._latest: dict[str, Reading | None] = dict.fromkeys(self._machine_of)
        self._snapshots: dict[str, Snapshot] = {}
        self._summaries = dict.fromkeys(self._machines, MachineSummary())
        self._told: dict[str, Reading] = {}
        self._retained: dict[str, bytes | str] = {}  # by topic
        self._next_at = dict.fromkeys(self._machine_of, -math.inf)

    def announce(self, session: Session, now: float) -> None:
        """Say everything afresh, to a new connection or a Home Assistant that has just started."""
        self._told.clear()
        self._retained.clear()
        for name, message in self._announcements:
            session.publish(name, message, retain=True)
        for sensor, reading in self._latest.items():
            self._tell(session, sensor, reading)
            self._next_at[sensor] = now + min(REPEAT_AFTER_S, self._every_s)

    def update(self, session: Session | None, reading: Reading, now: float) -> None:
        """Pass the reading on if it is time to, or if the state has changed."""
        self._latest[reading.sensor] = reading
        if not session:
            return
        told = self._told.get(reading.sensor)
        if now >= self._next_at[reading.sensor]:
            self._next_at[reading.sensor] = now + self._every_s
        elif told and told.state is reading.state and told.condition is reading.condition:
            return
        self._tell(session, reading.sensor, reading)

    def describe(self, session: Session | None, snapshot: Snapshot) -> None:
        """Pass on what has changed about the snapshot's machine."""
        self._snapshots[snapshot.sensor] = snapshot
        machine = self._machine_of[snapshot.sensor]
        known = [self._snapshots[name] for name in self._machines[machine] if name in self._snapshots]
        self._summaries[machine] = summarise(known)
        if session:
            self._tell_machine(session, machine)

    def _tell(self, session: Session, sensor: str, reading: Reading | None) -> None:
        """The values go first, so that a sensor that returns never shows its old ones."""
        if reading:
            session.publish(topic(self._node, sensor, "summary"), encode(reading))
            self._told[sensor] = reading
        working = bool(reading and reading.state is not State.SENSOR_FAULT)
        judged = working or bool(reading and reading.condition in FLAGGED)
        for leaf, available in (("availability", working), ("problem-availability", judged)):
            self._retain(session, topic(self._node, sensor, leaf), ONLINE if available else OFFLINE)
        self._tell_machine(session, self._machine_of[sensor])
        if not session.limits.retains:
            session.publish(topic(self._node, "status"), ONLINE)

    def _tell_machine(self, session: Session, machine: str) -> None:
        self._retain(session, topic(self._node, machine, "machine"), encode(self._summaries[machine]))

    def _retain(self, session: Session, name: str, payload: bytes | str) -> None:
        """Send it if it has changed, and every time to a broker that retains nothing."""
        if payload != self._retained.get(name) or not session.limits.retains:
            self._retained[name] = payload
            session.publish(name, payload, retain=True)
