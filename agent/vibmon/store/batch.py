"""What waits in memory for a commit. It is bounded, because a full disk can make that a long wait."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

from vibmon.reading import Event, Reading
from vibmon.store.correction import Correction
from vibmon.store.database import NODE, Store
from vibmon.store.records import Block, Waveform, WaveformKind

MAX_READINGS = 10_000  # about 10 MB: hours of one sensor, and five minutes of 32
MAX_EVENTS = 1000
MAX_BLOCKS = 500
MAX_WAVEFORM_BYTES = 16_000_000  # an alarm on each of 32 sensors at 3 × 3,200 Hz

Identity = tuple[str | None, str]  # a reading's time and sensor
StateKey = tuple[str, str]  # a sensor and the state's name


def identity(reading: Reading) -> Identity:
    return reading.time, reading.sensor


@dataclass(frozen=True)
class Losses:
    """Each is also one of the node's stored counters."""

    lost_readings: int = 0
    dropped_unsent: int = 0  # those of them that the broker did not get either
    lost_others: int = 0  # events, blocks and waveforms

    def __add__(self, other: "Losses") -> "Losses":
        return Losses(*(mine + its for mine, its in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass
class Batch:
    readings: dict[Identity, Reading] = field(default_factory=dict)
    due: set[Identity] = field(default_factory=set)  # those of `readings` that the broker has yet to acknowledge
    sent: set[Identity] = field(default_factory=set)  # readings of earlier batches that it has acknowledged since
    events: list[Event] = field(default_factory=list)
    sent_events: set[Event] = field(default_factory=set)
    blocks: list[Block] = field(default_factory=list)
    waveforms: list[Waveform] = field(default_factory=list)
    states: dict[StateKey, object] = field(default_factory=dict)
    correction: Correction | None = None  # of the times in this batch and before it
    losses: Losses = Losses()
    jobs: list[Callable[[Store], None]] = field(default_factory=list)  # to run after the commit

    def followed_by(self, later: "Batch") -> "Batch":
        """One batch of both, for when this one could not be stored."""
        return Batch(
            readings=self.readings | later.readings,
            due=(self.due - later.sent) | later.due,
            sent=self.sent | (later.sent - self.readings.keys()),
            events=self.events + later.events,
            sent_events=self.sent_events | later.sent_events,
            blocks=self.blocks + later.blocks,
            waveforms=self.waveforms + later.waveforms,
            states=self.states | later.states,
            correction=self.correction or later.correction,
            losses=self.losses + later.losses,
            jobs=later.jobs,
        )

    def split(self, all_states: bool) -> tuple[Self, Self]:
        """What a full disk must still take, and the rest. The first is the events, with their sensors' states."""
        sensors = {NODE, *(event.sensor for event in self.events)}
        urgent = {key: value for key, value in self.states.items() if all_states or key[0] in sensors}
        others = {key: value for key, value in self.states.items() if key not in urgent}
        return (
            type(self)(events=self.events, sent_events=self.sent_events, states=urgent, losses=self.losses),
            replace(self, events=[], sent_events=set(), states=others, losses=Losses()),
        )

    def at_risk(self) -> Losses:
        """What would be lost with this batch."""
        return Losses(len(self.readings), len(self.due), len(self.events) + len(self.blocks) + len(self.waveforms))

    def trim(self) -> None:
        """Drop the oldest of whatever is beyond its bound, and count it."""
        before = self.at_risk()
        for key in list(islice(self.readings, max(len(self.readings) - MAX_READINGS, 0))):
            del self.readings[key]
            self.due.discard(key)
        self.sent_events.difference_update(self.events[:-MAX_EVENTS])
        del self.events[:-MAX_EVENTS], self.blocks[:-MAX_BLOCKS]
        while len(self.waveforms) > 1 and sum(len(one.samples) for one in self.waveforms) > MAX_WAVEFORM_BYTES:
            self.waveforms.remove(min(self.waveforms, key=lambda one: one.kind is not WaveformKind.DAILY))
        after = vars(self.at_risk())
        self.losses += Losses(**{name: count - after[name] for name, count in vars(before).items()})


class Pending:
    """All that is not known to be stored. Only the store's thread reads `committing` too, and nobody changes it."""

    def __init__(self) -> None:
        self.committing = Batch()
        self.filling = Batch()

    def __iter__(self) -> Iterator[Batch]:
        return iter((self.committing, self.filling))

    def hand_over(self) -> Batch:
        self.committing, self.filling = self.filling, Batch()
        return self.committing

    def take_back(self, unstored: Batch | None) -> None:
        self.committing = Batch()
        if unstored:
            self.filling = unstored.followed_by(self.filling)
            self.filling.trim()
