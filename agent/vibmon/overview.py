"""Sensors grouped into machines, worst first, with what needs doing: the order and the words that every view shares."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from vibmon.iso20816 import iso_zone
from vibmon.reading import FLAGGED, Event, Reading, State, iso_time
from vibmon.snapshot import Acknowledgement, Snapshot

SILENT_S = 300.0  # a live node renews its snapshots each minute; the rest allows for clocks that differ


class NoNews(StrEnum):
    """Stands in for the state of a sensor that has no current reading."""

    OFFLINE = "offline"  # no daemon answers for it
    SILENT = "silent"  # its node is online, but its last reading is old
    UNKNOWN = "unknown"  # its node is online, but says nothing readable of it
    STARTING = "starting"  # its daemon has no reading yet


WORST_FIRST = (
    *(State.ALARM, State.WARNING, State.SENSOR_FAULT, *NoNews),
    *(State.UNFAMILIAR, State.LEARNING, State.OK, State.STOPPED),
)
USUAL_ADVICE: dict[str, str] = {
    State.ALARM: "Inspect it now.",
    State.WARNING: "Plan an inspection.",
    NoNews.OFFLINE: "Nothing watches it: start vibmon on its host.",
    NoNews.SILENT: "Its readings have stopped coming: check vibmon on its host.",
    NoNews.UNKNOWN: "Its host sends nothing readable: check vibmon there.",
}


@dataclass(frozen=True)
class Point:
    """One sensor's last news, and how far it can be trusted."""

    node: str  # empty for this host's own
    sensor: str
    snapshot: Snapshot | None
    seen_s: float | None  # when it was last heard from
    online: bool

    @property
    def known(self) -> Snapshot:
        """Its snapshot, or an empty one."""
        return self.snapshot or Snapshot(sensor=self.sensor, time=iso_time(0))

    @property
    def title(self) -> str:
        """Its node, its machine and its own name, each once."""
        return " / ".join(filter(None, (self.node, *dict.fromkeys((self.known.machine_name, self.sensor)))))

    @property
    def last_reading(self) -> Reading | None:
        """However old it is."""
        return self.known.reading

    @property
    def reading(self) -> Reading | None:
        """The current reading: never an old one."""
        fresh = self.online and self.seen_s is not None and time.time() - self.seen_s < SILENT_S
        return self.last_reading if fresh else None

    @property
    def state(self) -> State | NoNews:
        if reading := self.reading:
            return reading.state
        if not self.online:
            return NoNews.OFFLINE
        if not self.snapshot:
            return NoNews.UNKNOWN
        return NoNews.SILENT if self.last_reading and self.seen_s is not None else NoNews.STARTING

    @property
    def condition(self) -> State | None:
        """A warning or an alarm stands while nothing is heard of the machine; `ok` does not."""
        last = self.last_reading.condition if self.last_reading else None
        return last if last in FLAGGED or (self.reading and self.state != State.SENSOR_FAULT) else None

    @property
    def verdict(self) -> State | NoNews:
        """The one word to show: an open warning or alarm, and otherwise the state."""
        return self.condition if self.condition in FLAGGED and self.state != State.ALARM else self.state

    @property
    def urgency(self) -> int:
        """Its place in `WORST_FIRST`."""
        return WORST_FIRST.index(self.verdict)

    @property
    def severity(self) -> float:
        return (self.reading and self.reading.severity) or 0.0

    @property
    def zone(self) -> str | None:
        """The ISO 20816 zone of the present velocity, while the machine runs."""
        reading = self.reading
        if not reading or reading.state in (State.STOPPED, State.SENSOR_FAULT):
            return None
        return iso_zone(reading.velocity_mm_s, self.known.iso_class)

    @property
    def acknowledgement(self) -> Acknowledgement | None:
        """Only one that covers the open warning or alarm."""
        seen = self.known.acknowledgement
        return seen if seen and self.condition in FLAGGED and seen.condition in (self.condition, State.ALARM) else None

    @property
    def reason(self) -> str | None:
        """Why it is flagged, or else why its sensor is at fault."""
        return next((event.reason for event in self._explanations()), None) or self.fault

    @property
    def finding(self) -> str | None:
        return next((event.finding for event in self._diagnoses() if event.finding), None)

    @property
    def advice(self) -> str | None:
        return next((event.advice for event in self._diagnoses() if event.advice), None)

    @property
    def fault(self) -> str | None:
        """What is wrong with the sensor now."""
        if self.state != State.SENSOR_FAULT:
            return None
        link, event = self.known.link, self.known.sensor_fault
        return (link and link.fault) or (event and event.reason) or "The sensor's samples cannot be trusted."

    @property
    def todo(self) -> str | None:
        """What a person should do, if anything."""
        for_machine = self.advice or USUAL_ADVICE.get(self.verdict)
        for_sensor = self.fault or USUAL_ADVICE.get(self.state if isinstance(self.state, NoNews) else "")
        steps = (for_machine, for_sensor) if self.verdict in FLAGGED else (for_sensor or for_machine,)
        return " ".join(filter(None, steps)) or None

    def _explanations(self) -> list[Event]:
        alarm = self.known.alarm if self.condition in FLAGGED else None
        return [event for event in (alarm.event, alarm.worsened) if event] if alarm else []

    def _diagnoses(self) -> list[Event]:
        """The newest first. What was found in the baseline counts while no warning or alarm is open."""
        if self.condition in FLAGGED:
            return self._explanations()[::-1]
        return [self.known.baseline_finding] if self.known.baseline_finding else []


@dataclass(frozen=True)
class MachineStatus:
    """A machine is as bad as its worst point."""

    node: str
    name: str
    points: tuple[Point, ...]  # worst first

    @property
    def worst(self) -> Point:
        return self.points[0]

    @property
    def verdict(self) -> State | NoNews:
        return self.worst.verdict

    @property
    def condition(self) -> State | None:
        """`ok` only if every point says so."""
        conditions = {point.condition for point in self.points}
        return next(condition for condition in (State.ALARM, State.WARNING, None, State.OK) if condition in conditions)

    @property
    def todo(self) -> str | None:
        return next((point.todo for point in self.points if point.todo), None)


def by_machine(points: Iterable[Point]) -> list[MachineStatus]:
    """Worst first; among equals, what nobody has acknowledged, and then the most severe."""
    machines = defaultdict(list)
    for point in sorted(points, key=_rank):
        machines[point.node, point.known.machine_name].append(point)
    return [MachineStatus(node, name, tuple(its_points)) for (node, name), its_points in machines.items()]


def _rank(point: Point) -> tuple[int, bool, float, str, str]:
    severity = point.severity if point.verdict in FLAGGED else 0.0  # healthy machines keep their places
    return point.urgency, bool(point.acknowledgement), -severity, point.node, point.sensor


def headline(machines: Sequence[MachineStatus]) -> str:
    """What needs doing, in one line, from what `by_machine` gave."""
    if not machines:
        return "No machine is watched yet."
    if not (needy := [machine for machine in machines if machine.todo]):
        unjudged = sum(machine.condition is None for machine in machines)
        return "Nothing needs doing." + (f" No verdict yet on {unjudged} of {len(machines)}." if unjudged else "")
    first, others = needy[0], len(needy) - 1
    more = {0: "", 1: " 1 more machine needs attention."}.get(others, f" {others} more machines need attention.")
    return f"{first.name or first.node} ({first.verdict.replace('_', ' ')}): {first.todo}{more}"
