"""`vibmon status`. Only what a running daemon says just now counts as current; the store gives the rest."""

import time
from collections.abc import Sequence
from typing import Any

from vibmon.reading import FLAGGED, EventKind, Reading, State, epoch_s
from vibmon.store import history
from vibmon.store.controls import controls
from vibmon.store.database import NODE, Store
from vibmon.store.folder import daemon_running
from vibmon.store.retention import size_mb

Row = dict[str, Any]

OFFLINE = "offline"  # no daemon answers for the sensor
STARTING = "starting"  # one does, but has no reading yet


def statuses(store: Store, sensors: Sequence[str], live: list[Row] | None) -> tuple[Row, list[Row]]:
    """The node's status and each sensor's. `live` holds the daemon's snapshots, if it answered."""
    snapshots = {snapshot["sensor"]: snapshot for snapshot in live or ()}
    any_snapshot = next(iter(snapshots.values()), {})
    disk = any_snapshot.get("disk") or {}
    node = {
        "daemon": "running" if live is not None else "not answering" if daemon_running(store.folder) else "not running",
        "broker": any_snapshot.get("broker"),
        "data_dir": str(store.folder),
        "size_mb": round(size_mb(store), 1),
        "disk_fault": disk.get("fault"),
    } | {name: disk.get(name) or store.state(NODE, name) or 0 for name in ("dropped_unsent", "lost_readings")}
    return node, [_sensor_status(store, sensor, snapshots.get(sensor)) for sensor in sensors]


def _sensor_status(store: Store, sensor: str, live: Row | None) -> Row:
    snapshot = live or {}
    current = snapshot.get("reading")
    last = current or vars(history.latest(store, sensor) or Reading())
    told = controls(store, sensor)
    row = current or dict.fromkeys(last) | {"sensor": sensor, "state": STARTING if live else OFFLINE}
    kind = EventKind.SENSOR if row["state"] == State.SENSOR_FAULT else EventKind.CONDITION
    event = history.last_event(store, sensor, kind)
    explained = (
        event and event.state in (State.SENSOR_FAULT, *FLAGGED) and event.state in (row["state"], last["condition"])
    )
    in_maintenance = told.maintenance_until and epoch_s(told.maintenance_until) > time.time()
    return row | {
        "condition": last["condition"],
        "model": told.model,
        "last_seen": last["time"],
        "reason": event.reason if event and explained else None,
        "finding": event.finding if event and explained else None,
        "acknowledged": last["condition"] in FLAGGED and told.acknowledged in (last["condition"], State.ALARM),
        "maintenance_until": told.maintenance_until if in_maintenance else None,
        "maintenance_note": told.maintenance_note if in_maintenance else None,
        "learning": (live or store.state(sensor, "snapshot") or {}).get("learning") if told.learning else None,
        "forecast": snapshot.get("forecast"),
        "link": snapshot.get("link"),
    }
