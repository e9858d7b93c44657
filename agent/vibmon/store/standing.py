"""The stored events that still stand for a sensor, as its snapshot shows them."""

from collections.abc import Sequence
from dataclasses import replace

from vibmon.reading import FLAGGED, Event, EventKind, State, epoch_s
from vibmon.snapshot import Forecast, OpenAlarm, Snapshot
from vibmon.store.database import Store
from vibmon.store.records import EVENT_COLUMNS, as_event

NOTE_STANDS_S = 7 * 86_400  # long enough for every shift to have seen it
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
    fault, finding, note = map(last.get, (EventKind.SENSOR, EventKind.FINDING, EventKind.NOTE))
    flagged = snapshot.reading and snapshot.reading.condition in FLAGGED
    return replace(
        snapshot,
        event=events[-1] if events else None,
        alarm=_explained(snapshot.alarm or OpenAlarm(), events) if flagged else None,
        sensor_fault=fault if fault and fault.state == State.SENSOR_FAULT else None,
        baseline_finding=finding if finding and (finding.time or "") >= (baseline_since or "") else None,
        note=note if note and note.time and epoch_s(snapshot.time) - epoch_s(note.time) < NOTE_STANDS_S else None,
        forecast=_unless_overtaken(snapshot.forecast, snapshot.reading and snapshot.reading.condition),
    )


def _unless_overtaken(forecast: Forecast | None, condition: object) -> Forecast | None:
    """It is minutes old, so it may still call a machine healthy that has since been flagged."""
    overtaken = condition == State.ALARM or (condition == State.WARNING and forecast and forecast.likely_h is None)
    return None if overtaken else forecast


def _explained(alarm: OpenAlarm, events: Sequence[Event]) -> OpenAlarm:
    for event in events:
        if event.kind is EventKind.CONDITION:
            alarm = replace(alarm, event=event if event.state in FLAGGED else None, worsened=None)
        elif event.kind is EventKind.WORSENED:
            alarm = replace(alarm, worsened=event)
    return alarm
