"""This host's machines. Only what a running daemon says just now counts as current; the store gives the rest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from vibmon.overview import MachineStatus, Point, by_machine
from vibmon.reading import epoch_s, iso_time
from vibmon.snapshot import BrokerStatus, NotifierStatus, Snapshot, StoreStatus
from vibmon.store import history
from vibmon.store.controls import controls
from vibmon.store.database import NODE, Store
from vibmon.store.folder import daemon_running
from vibmon.store.retention import size_mb
from vibmon.store.standing import with_events


class DaemonState(StrEnum):
    RUNNING = "running"
    NOT_ANSWERING = "not answering"
    NOT_RUNNING = "not running"


@dataclass(frozen=True)
class NodeStatus:
    daemon: DaemonState
    folder: Path
    disk: StoreStatus
    broker: BrokerStatus | None
    notifications: NotifierStatus | None
    points: tuple[Point, ...]  # each has a snapshot

    @property
    def machines(self) -> list[MachineStatus]:
        return by_machine(self.points)


def node_status(store: Store, live: Sequence[Snapshot] | None, sensors: Sequence[str] = ()) -> NodeStatus:
    """Of `sensors`, or of all that are configured. `live` holds the daemon's snapshots, if it answered."""
    snapshots = {snapshot.sensor: snapshot for snapshot in live or ()}
    points = tuple(_point(store, name, snapshots.get(name)) for name in sensors or store.configured_sensors())
    if live:
        disk = replace(live[0].disk or StoreStatus(), size_mb=round(size_mb(store), 1))
        return NodeStatus(DaemonState.RUNNING, store.folder, disk, live[0].broker, live[0].notifications, points)
    disk = StoreStatus(
        size_mb=round(size_mb(store), 1),
        lost_readings=store.state(NODE, "lost_readings") or 0,
        lost_others=store.state(NODE, "lost_others") or 0,
        dropped_unsent=store.state(NODE, "dropped_unsent") or 0,
    )
    daemon = DaemonState.NOT_ANSWERING if daemon_running(store.folder) else DaemonState.NOT_RUNNING
    return NodeStatus(daemon, store.folder, disk, None, None, points)


def _point(store: Store, sensor: str, live: Snapshot | None) -> Point:
    """What people have said comes from the store, so that it shows before the daemon has followed it."""
    told, snapshot = controls(store, sensor), live or _last_known(store, sensor)
    if not snapshot.reading:  # a daemon that has just started: an open alarm stands, but nothing is current
        snapshot = replace(snapshot, reading=history.latest(store, sensor))
    if told.resolved and snapshot.reading and not live:  # the daemon will close the alarm when it starts
        snapshot = replace(snapshot, reading=replace(snapshot.reading, condition=None))
    snapshot = replace(
        with_events(store, snapshot, told.baseline_since),
        model=told.model,
        learning=snapshot.learning if told.learning else None,
        acknowledgement=told.acknowledgement,
        maintenance=told.maintenance,
    )
    if live:
        return Point("", sensor, snapshot, time.time() if live.reading else None, online=True)
    seen = snapshot.reading and snapshot.reading.time
    return Point("", sensor, snapshot, epoch_s(seen) if seen else None, online=False)


def _last_known(store: Store, sensor: str) -> Snapshot:
    """Without the reading, of which the store has a later one, and without the forecast, which has gone stale."""
    snapshot = store.record(sensor, "snapshot", Snapshot) or Snapshot(sensor=sensor, time=iso_time(0))
    return replace(snapshot, reading=None, forecast=None)
