"""What people are owed about one sensor: the difference between how things stand and what they were last told.

So nothing is lost to a restart or to maintenance, and what is held back is not sent once it is out of date.
"""

from dataclasses import dataclass, replace

from vibmon.notify.notice import Notice, Tone
from vibmon.reading import FLAGGED, Event, EventKind, State, epoch_s, iso_time
from vibmon.snapshot import Snapshot
from vibmon.wording import printable

DAY_S = 86_400.0
EVENT_WAIT_S = 60.0  # for the event that explains a verdict, which waits for its diagnosis
FLAPPING_NOTICES = 6  # in a day. A fault that runs its course takes five: a warning, an alarm, two worsenings, its end
FLAPPING_HOLD_S = 6 * 3600.0
LASTING_S = 60.0  # of sensor fault: replugging a cable takes less
MENDING = 0.1  # a second of sound samples makes up for this much fault, so that one which comes and goes adds up
LONGEST_STEP_S = 5.0  # a longer time between two looks is the clock's doing
ENDINGS = (EventKind.CONDITION, EventKind.RESOLVED, EventKind.MODEL, EventKind.LEARNING)


@dataclass(frozen=True)
class Told:
    """What people believe. It is stored."""

    condition: State | None = None  # the worst of the open warning or alarm
    reason: str | None = None  # of the last event that they heard of
    times_s: tuple[float, ...] = ()  # of the latest notices about the machine
    sensor_fault: bool = False
    mended_s: float = 0.0  # when they last heard that the sensor works again


class NoticePolicy:
    """`now_s` is the wall clock throughout, since a day must be counted across restarts."""

    def __init__(self, name: str, told: Told) -> None:
        self.told = told
        self._name = printable(name)
        self._snapshot: Snapshot | None = None
        self._event: Event | None = None  # about the machine; on a full disk the snapshot's are out of date
        self._fault_s = LASTING_S * told.sensor_fault
        self._unexplained_s = 0.0
        self._looked_s: float | None = None

    def event(self, event: Event) -> None:
        if event.kind in (EventKind.CONDITION, EventKind.WORSENED, EventKind.RESOLVED):
            self._event = event

    def snapshot(self, snapshot: Snapshot) -> None:
        if _condition(self._snapshot) and not _condition(snapshot) and self._event and self._event.state in FLAGGED:
            self._event = None  # a command closed it
        self._snapshot = snapshot

    def owed(self, now_s: float) -> list[Notice]:
        """Call it about once a second. What it gives counts as told."""
        step_s = min(max(now_s - (self._looked_s or now_s), 0.0), LONGEST_STEP_S)
        self._looked_s, snapshot = now_s, self._snapshot
        if not snapshot or not snapshot.reading or snapshot.maintenance:
            return []
        notices = []
        if (condition := _condition(snapshot)) or self.told.condition:
            notices.append(self._about_machine(snapshot, condition, now_s, step_s))
        if (faulty := snapshot.reading.state is State.SENSOR_FAULT) or self._fault_s or self.told.sensor_fault:
            notices.append(self._about_sensor(snapshot, faulty, now_s, step_s))
        return [notice for notice in notices if notice]

    def _about_machine(self, snapshot: Snapshot, condition: State | None, now_s: float, step_s: float) -> Notice | None:
        """When it flaps, good news and repeats are held back. People then never think it better than it is."""
        told = self.told
        if any(time_s > now_s for time_s in told.times_s):  # the clock went back
            told = self.told = replace(told, times_s=tuple(min(time_s, now_s) for time_s in told.times_s))
        quiet_s = now_s - max(told.times_s, default=0.0)
        held = len(told.times_s) >= FLAPPING_NOTICES and quiet_s < FLAPPING_HOLD_S
        if not condition:
            healed = self._event and self._event.kind is EventKind.CONDITION
            return None if held and healed else self._tell_end(snapshot, now_s)
        event = self._explanation(snapshot, condition)
        self._unexplained_s = 0.0 if event else self._unexplained_s + step_s
        if told.condition not in (condition, State.ALARM):
            if event or self._unexplained_s >= EVENT_WAIT_S:
                return self._tell(condition, condition, event, now_s)
        elif condition is not told.condition or held:
            return None
        elif event and event.reason != told.reason:
            worse = event.kind is EventKind.WORSENED
            return self._tell(f"{condition}, getting worse" if worse else condition, condition, event, now_s)
        elif condition is State.ALARM and quiet_s >= DAY_S and not _is_acknowledged(snapshot):
            return self._tell("alarm, still not acknowledged", condition, event, now_s)
        return None

    def _explanation(self, snapshot: Snapshot, condition: State) -> Event | None:
        """The newest event of the open warning or alarm, with the finding and advice of its first if it has none."""
        first = snapshot.alarm and snapshot.alarm.event
        for event in (self._event, snapshot.alarm and snapshot.alarm.worsened, first):
            if event and event.state is condition and event.kind is not EventKind.RESOLVED:
                if first and event.kind is EventKind.WORSENED:
                    return replace(event, finding=event.finding or first.finding, advice=event.advice or first.advice)
                return event
        return None

    def _tell(self, what: str, condition: State, event: Event | None, now_s: float) -> Notice:
        self._note(condition, event.reason if event else None, now_s)
        tone = Tone.FAILURE if condition is State.ALARM else Tone.WARNING
        event = event or Event(reason="`vibmon status` shows more.")
        advice = event.advice or ("Inspect it now." if condition is State.ALARM else "Plan an inspection.")
        lines = [event.reason, event.finding and f"Finding: {event.finding.rstrip('.')}.", f"Advice: {advice}"]
        return self._notice(tone, what, lines, epoch_s(event.time) if event.time else now_s)

    def _tell_end(self, snapshot: Snapshot, now_s: float) -> Notice:
        what, event = f"the {self.told.condition} is over", self._event or snapshot.event
        self._note(None, None, now_s)
        reason = event.reason if event and event.kind in ENDINGS else "It has been closed."
        return self._notice(Tone.SUCCESS, what, [reason], now_s)

    def _note(self, condition: State | None, reason: str | None, now_s: float) -> None:
        times_s = (*(time_s for time_s in self.told.times_s if now_s - time_s < DAY_S), now_s)
        self.told = replace(self.told, condition=condition, reason=reason, times_s=times_s[-FLAPPING_NOTICES:])

    def _about_sensor(self, snapshot: Snapshot, faulty: bool, now_s: float, step_s: float) -> Notice | None:
        """Its end is told at most once in `FLAPPING_HOLD_S`, which also limits how often it can begin."""
        self._fault_s = min(max(self._fault_s + (step_s if faulty else -MENDING * step_s), 0.0), LASTING_S)
        if self._fault_s == LASTING_S and not self.told.sensor_fault:
            self.told = replace(self.told, sensor_fault=True)
            event = snapshot.sensor_fault or Event()
            reason = (snapshot.link.fault if snapshot.link else None) or event.reason
            lines = [reason, event.advice, "The machine is not being watched."]
            return self._notice(Tone.WARNING, "sensor fault", lines, now_s)
        if not self._fault_s and self.told.sensor_fault and abs(now_s - self.told.mended_s) >= FLAPPING_HOLD_S:
            self.told = replace(self.told, sensor_fault=False, mended_s=now_s)
            return self._notice(Tone.SUCCESS, "the sensor works again", ["The machine is being watched."], now_s)
        return None

    def _notice(self, tone: Tone, what: str, lines: list[str | None], time_s: float) -> Notice:
        body = "\n".join(printable(line) for line in lines if line)
        return Notice(tone, f"{self._name}: {what}", body, f"{iso_time(time_s)[:16].replace('T', ' ')} UTC")


def _condition(snapshot: Snapshot | None) -> State | None:
    condition = snapshot.reading.condition if snapshot and snapshot.reading else None
    return condition if condition in FLAGGED else None


def _is_acknowledged(snapshot: Snapshot) -> bool:
    return bool(snapshot.acknowledgement and snapshot.acknowledgement.condition is State.ALARM)
