"""The stored events that still stand for a sensor, as its snapshot shows them."""

from collections.abc import Sequence
from dataclasses import replace

from vibmon.reading import FLAGGED, Event, EventKind, State
from vibmon.snapshot import OpenAlarm, Snapshot
from vibmon.store.database import Store
from vibmon.store.records import EVENT_COLUMNS, as_event

_LAST_OF_EACH_KIND = f"""
    SELECT {EVENT_COLUMNS} FROM events WHERE id IN (SELECT max(id) FROM events WHERE sensor = ? GROUP BY kind)
    ORDER BY id
"""


def with_events(store: Store, snapshot: Snapshot, baseline_since: str | None) -> Snapshot:
    """`snapshot` with its `event`, `sensor_fault`, `baseline_finding` and `note`, and the events of its `alarm`."""
    events = [as_event(row) for row in store.db.query(_LAST_OF_EACH_KIND, [snapshot.sensor])]
    return standing(snapshot, events, baseline_since)


def standing(snapshot: Snapshot, events: Sequence[Event], baseline_since: str | None) -> Snapshot:
    """The same from the sensor's `events`, oldest first."""
    last = {event.kind: event for event in events}
    fault, finding = last.get(EventKind.SENSOR), last.get(EventKind.FINDING)
    flagged = snapshot.reading and snapshot.reading.condition in FLAGGED
    return replace(
        snapshot,
        event=events[-1] if events else None,
        alarm=_explained(snapshot.alarm or OpenAlarm(), events) if flagged else None,
        sensor_fault=fault if fault and fault.state == State.SENSOR_FAULT else None,
        baseline_finding=finding if finding and (finding.time or "") >= (baseline_since or "") else None,
        note=last.get(EventKind.NOTE),
    )


def _explained(alarm: OpenAlarm, events: Sequence[Event]) -> OpenAlarm:
    for event in events:
        if event.kind is EventKind.CONDITION:
            alarm = replace(alarm, event=event if event.state in FLAGGED else None, worsened=None)
        elif event.kind is EventKind.WORSENED:
            alarm = replace(alarm, worsened=event)
    return alarm
