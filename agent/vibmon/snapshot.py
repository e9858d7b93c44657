"""The snapshot: all that is shown of one sensor. The daemon stores it, hands it out live, and publishes it as `detail`.

Anyone with access to the broker may have written one, so it is checked as it is read. Every field that is added needs
a default, since stored snapshots and other nodes' are older.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from vibmon.faults import FaultKind
from vibmon.reading import AXIS_NAMES, Event, Reading, State


@dataclass(frozen=True, kw_only=True)
class LinkQuality:
    """Counts since the link was made."""

    fault: str | None = None
    fault_kind: FaultKind | None = None
    samples: int = 0
    garbled: int = 0
    lost: int = 0
    lost_is_estimate: bool = False  # on a wire with no counter
    chatter: int = 0
    measured_rate_hz: float | None = None
    bytes_per_s: float = 0


@dataclass(frozen=True, kw_only=True)
class Spectrum:
    """The last window's bands in dB re 1 g²/Hz, as `(axes, bands)`, and those of the baseline that judged it."""

    edges_hz: list[float]
    db: list[list[float]]
    baseline_db: list[list[float]] | None = None

    def __post_init__(self) -> None:
        axes = [*self.db, *(self.baseline_db or ())]
        if len(self.edges_hz) < 2 or len(self.db) > len(AXIS_NAMES) or not all(axes):
            raise ValueError("a spectrum has a band or more on each of up to three axes")


@dataclass(frozen=True, kw_only=True)
class LearningProgress:
    running_h: float = 0.0
    days: float = 0.0
    share: float | None = None  # 0 to 1, of what a baseline needs
    waiting_for: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Maintenance:
    until: str
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Acknowledgement:
    condition: State  # what they saw: a warning that was acknowledged is news again as an alarm
    time: str | None = None
    who: str = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class OpenAlarm:
    """A warning or an alarm that has not been closed."""

    event: Event | None = None  # what raised it
    worsened: Event | None = None  # the last worsening since
    waits_for: str | None = None  # what would close it, in words that follow "waits for"


@dataclass(frozen=True)
class Forecast:
    """Running hours until the alarm level; all None where `summary` gives a reason instead."""

    summary: str
    soonest_h: float | None = None
    likely_h: float | None = None
    latest_h: float | None = None


@dataclass(frozen=True, kw_only=True)
class StoreStatus:
    fault: str | None = None
    size_mb: float | None = None
    lost_readings: int = 0
    lost_others: int = 0  # events, waveforms and blocks of features
    dropped_unsent: int = 0
    clock_unset: bool = False


@dataclass(frozen=True, kw_only=True)
class BrokerStatus:
    broker: str = ""
    node: str = ""
    connected: bool = False
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class NotifierStatus:
    services: int = 0
    waiting: int = 0  # messages that are not yet delivered
    dropped: int = 0
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    sensor: str
    time: str
    # As configured
    machine: str | None = None
    port: str = ""
    rate_hz: float | None = None
    iso_class: str | None = None
    # As measured
    reading: Reading | None = None
    spectrum: Spectrum | None = None
    link: LinkQuality | None = None
    speed_fault: str | None = None  # why the speed from MQTT is ignored
    run_h: float | None = None
    starts: int | None = None
    model: int | None = None  # the number of the active one
    learning: LearningProgress | None = None
    forecast: Forecast | None = None
    # What has happened, and what people have said
    event: Event | None = None  # the last of any kind
    alarm: OpenAlarm | None = None
    sensor_fault: Event | None = None
    baseline_finding: Event | None = None
    note: Event | None = None
    acknowledgement: Acknowledgement | None = None
    maintenance: Maintenance | None = None
    # The node's, the same for each of its sensors
    disk: StoreStatus | None = None
    broker: BrokerStatus | None = None
    notifications: NotifierStatus | None = None

    def __post_init__(self) -> None:
        if not datetime.fromisoformat(self.time).tzinfo:
            raise ValueError("a snapshot's time has a zone")

    @property
    def machine_name(self) -> str:
        return self.machine or self.sensor

    def to_plain(self) -> dict[str, Any]:
        """For `json.dumps`."""
        return msgspec.to_builtins(self, enc_hook=float)

    @staticmethod
    def from_plain(plain: object) -> "Snapshot":
        """From what `json.loads` gave. Raises `ValueError` for anything but a snapshot."""
        return msgspec.convert(plain, Snapshot)

    @staticmethod
    def from_json(text: str | bytes | bytearray) -> "Snapshot":
        """Raises `ValueError` for anything but a snapshot."""
        try:
            return msgspec.json.decode(text, type=Snapshot)
        except RecursionError:
            raise ValueError("a snapshot is not nested so deeply") from None
