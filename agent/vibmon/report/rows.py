"""A sensor as one flat row for programs: what `status` and `fleet` print as JSON or CSV."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from vibmon.overview import Point
from vibmon.reading import Reading, iso_time
from vibmon.snapshot import Snapshot

if TYPE_CHECKING:
    from vibmon.report.node import NodeStatus

Row = dict[str, Any]


def fleet_row(point: Point) -> Row:
    reading, event = point.reading or Reading(), point.known.event
    return {
        "node": point.node,
        "machine": point.known.machine_name,
        "sensor": point.sensor,
        "state": point.state,
        "condition": point.condition,
        "cause": reading.cause,
        "health": reading.health,
        "severity": reading.severity,
        "velocity_mm_s": reading.velocity_mm_s,
        "speed_rpm": reading.speed_rpm,
        "seen": None if point.seen_s is None else iso_time(point.seen_s),
        "last_event": event and event.reason,
    } | _handover(point)


def status_row(point: Point, node: "NodeStatus") -> Row:
    known, last = point.known, point.last_reading or Reading()
    current = vars(point.reading) if point.reading else dict.fromkeys(vars(last))
    return (
        current
        | {"machine": known.machine_name, "sensor": point.sensor, "state": point.state, "condition": last.condition}
        | {"model": known.model, "last_seen": last.time, "run_h": known.run_h, "starts": known.starts}
        | _handover(point)
        | _parts(known, point.online)
        | _node(node)
    )


def _handover(point: Point) -> Row:
    """What the next shift needs to know."""
    known, seen = point.known, point.acknowledgement
    return {
        "zone": point.zone,
        "reason": point.fault or point.reason,
        "finding": point.finding,
        "advice": point.advice,
        "waits_for": known.alarm and known.alarm.waits_for,
        "acknowledged": seen is not None,
        "acknowledged_by": seen and seen.who,
        "acknowledged_note": seen and seen.note,
        "note": known.note and known.note.reason,
        "maintenance_until": known.maintenance and known.maintenance.until,
        "maintenance_note": known.maintenance and known.maintenance.note,
    }


def _parts(known: Snapshot, online: bool) -> Row:
    return {
        "learning": known.learning and asdict(known.learning),
        "forecast": known.forecast and asdict(known.forecast),
        "link": asdict(known.link) if known.link and online else None,
        "speed_fault": known.speed_fault if online else None,
    }


def _node(node: "NodeStatus") -> Row:
    return {
        "daemon": node.daemon,
        "broker": node.broker and asdict(node.broker),
        "notifications": node.notifications and asdict(node.notifications),
        "data_dir": str(node.folder),
        "size_mb": node.disk.size_mb,
        "disk_fault": node.disk.fault,
        "dropped_unsent": node.disk.dropped_unsent,
        "lost_readings": node.disk.lost_readings,
        "lost_others": node.disk.lost_others,
    }
