"""What a person can tell vibmon without any training: at the command line, on the web page or over MQTT.

Each action takes a sensor, or all the sensors of a machine. It changes their controls and records their events in one
transaction, and returns the events' words. Nothing here loads a numeric library.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from vibmon.errors import VibmonError
from vibmon.reading import FLAGGED, Cause, Event, EventKind, State, iso_time
from vibmon.snapshot import Snapshot
from vibmon.store import history
from vibmon.store.controls import change_controls, controls, set_controls
from vibmon.store.database import Store
from vibmon.wording import printable

LONGEST_MAINTENANCE_DAYS = 30  # a slip of the finger must not silence a machine for good
LONGEST_NOTE, LONGEST_NAME = 1000, 64


@dataclass(frozen=True)
class Remark:
    """A person's note and name, which are kept with the event as one line of plain text each."""

    note: str = ""
    who: str = ""

    def __post_init__(self) -> None:
        for field, kind, most in (("note", "note", LONGEST_NOTE), ("who", "name", LONGEST_NAME)):
            if len(text := getattr(self, field)) > most:
                raise VibmonError(f"A {kind} may hold at most {most:,} characters; this one has {len(text):,}.")
            object.__setattr__(self, field, printable(text.encode(errors="replace").decode()).strip())

    def after(self, reason: str) -> str:
        return " ".join(filter(None, [reason, self.who and f"By {self.who}.", self.note and f"Note: {self.note}"]))


NO_REMARK = Remark()


def pick_sensors(store: Store, sensor: str | None = None, machine: str | None = None) -> list[str]:
    """What `--sensor` or `--machine` means. Both may be left out where there is only one machine."""
    if sensor and machine:
        raise VibmonError("Give --sensor or --machine, not both.")
    machines: dict[str, list[str]] = {}
    for name in store.configured_sensors():
        snapshot = store.record(name, "snapshot", Snapshot)
        machines.setdefault(snapshot.machine_name if snapshot else name, []).append(name)
    if sensor or not machines:
        return [store.pick_sensor(sensor)]
    if machine in machines:
        return machines[machine]
    if machine is None and len(machines) == 1:
        return store.configured_sensors()
    problem = "There are several machines" if machine is None else f"There is no machine called {machine!r}"
    raise VibmonError(f"{problem}. Give --sensor, or --machine with one of: {', '.join(machines)}.")


def acknowledge(store: Store, sensors: Sequence[str], remark: Remark = NO_REMARK) -> str:
    """Record that someone has seen the open warning or alarm. The pipeline never hears of it."""
    said = {}
    seen = {"acknowledged_at": iso_time(time.time()), "acknowledged_by": remark.who, "acknowledged_note": remark.note}
    with store.transaction():
        for sensor, condition in _flagged(store, sensors).items():
            reason = f"The {condition} is acknowledged, and stays open."
            said[sensor] = tell(store, sensor, EventKind.ACKNOWLEDGED, reason, remark, acknowledged=condition, **seen)
    return in_lines(said)


def resolve(store: Store, sensors: Sequence[str], remark: Remark = NO_REMARK) -> str:
    """Close the open warning or alarm. The baseline stays, so it reopens if the fault is still there."""
    said = {}
    with store.transaction():
        for sensor, condition in _flagged(store, sensors).items():
            reason = f"The {condition} is resolved. It reopens if the fault is still there."
            said[sensor] = tell(
                store, sensor, EventKind.RESOLVED, reason, remark, resolved=True, warned=False, acknowledged=None
            )
    return in_lines(said)


def add_note(store: Store, sensors: Sequence[str], remark: Remark) -> str:
    """Leave words for the next shift."""
    if not remark.note:
        raise VibmonError("The note is empty.")
    words = f"{remark.note} ({remark.who})" if remark.who else remark.note
    with store.transaction():
        return in_lines({sensor: tell(store, sensor, EventKind.NOTE, words) for sensor in sensors})


def start_maintenance(store: Store, sensors: Sequence[str], length_s: float, remark: Remark = NO_REMARK) -> str:
    if not 0 < length_s <= LONGEST_MAINTENANCE_DAYS * 86_400:
        raise VibmonError(f"Maintenance must last longer than 0 s and at most {LONGEST_MAINTENANCE_DAYS} days.")
    until = iso_time(time.time() + length_s)
    reason = f"Maintenance until {until}: alarms and learning are suspended."
    changes = {"maintenance_until": until, "maintenance_s": length_s, "maintenance_note": remark.note}
    with store.transaction():
        return in_lines({one: tell(store, one, EventKind.MAINTENANCE, reason, remark, **changes) for one in sensors})


def end_maintenance(store: Store, sensors: Sequence[str], remark: Remark = NO_REMARK) -> str:
    reason = "Maintenance is over: alarms and learning resume."
    changes = {"maintenance_until": None, "maintenance_note": ""}
    with store.transaction():
        if not (ending := [sensor for sensor in sensors if controls(store, sensor).maintenance_until]):
            raise VibmonError(f"There is no maintenance on {', '.join(sensors)}.")
        return in_lines({one: tell(store, one, EventKind.MAINTENANCE, reason, remark, **changes) for one in ending})


def relearn(store: Store, sensors: Sequence[str], remark: Remark = NO_REMARK) -> str:
    """Start from nothing, as after a repair or a remount. The models so far are kept."""
    said, now = {}, iso_time(time.time())
    changes: dict[str, Any] = {
        "model": None,
        "foundation": None,
        "acknowledged": None,
        "warned": False,
        "unexamined": [],
    }
    with store.transaction():
        for sensor in sensors:
            model = controls(store, sensor).model
            kept = f" Model {model} is kept: `vibmon model rollback {model}` returns to it." if model else ""
            event = Event(
                time=now, sensor=sensor, kind=EventKind.LEARNING, reason=remark.after(f"Learning anew.{kept}")
            )
            change_controls(store, event, baseline_since=now, learning=True, model_lost=False, **changes)
            said[sensor] = event.reason
    return in_lines(said)


def reset(store: Store, sensor: str, **changes: Any) -> None:
    """Clear controls that have served their purpose, with no event."""
    with store.transaction():
        set_controls(store, sensor, **changes)


def open_alarm(store: Store, sensor: str) -> State | None:
    """The open warning or alarm, allowing for what the daemon has yet to follow."""
    told, last = controls(store, sensor), history.latest(store, sensor)
    if last and last.condition in FLAGGED and not told.resolved:
        return last.condition
    return State.WARNING if told.warned else None


def _flagged(store: Store, sensors: Sequence[str]) -> dict[str, State]:
    if not (found := {sensor: condition for sensor in sensors if (condition := open_alarm(store, sensor))}):
        raise VibmonError(f"There is no open warning or alarm on {', '.join(sensors)}.")
    return found


def tell(store: Store, sensor: str, kind: EventKind, reason: str, remark: Remark = NO_REMARK, **changes: Any) -> str:
    """Record an event in the sensor's present state, and change its controls. Call it inside a transaction."""
    return record(store, Event(sensor=sensor, kind=kind, reason=remark.after(reason)), **changes)


def record(store: Store, event: Event, **changes: Any) -> str:
    """As `tell`, for an event with more to it. One that opens a warning keeps its state."""
    last = history.latest(store, event.sensor)
    state = last.state if last and event.state not in FLAGGED else event.state
    reason = event.reason.encode(errors="replace").decode()  # it may hold a file's name
    change_controls(store, replace(event, time=iso_time(time.time()), state=state, reason=reason), **changes)
    return reason


def warning(sensor: str, reason: str, advice: str) -> Event:
    """One that learning opens. Record it with `warned=True`."""
    return Event(sensor=sensor, state=State.WARNING, cause=Cause.CHANGED, reason=reason, advice=advice)


def in_lines(said: dict[str, str]) -> str:
    return "\n".join(f"{sensor}: {words}" for sensor, words in said.items())
