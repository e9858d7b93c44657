"""The reading and the event: plain records, with the same names in MQTT, SQLite and the CLI."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

from vibmon.faults import FaultKind

AXIS_NAMES = "xyz"
ALARM_SEVERITY = 2.0  # the warning level is 1, where health is 0.5


class State(StrEnum):
    """In the order of `state_code`, which is stored and published: add new states at the end."""

    LEARNING = "learning"
    STOPPED = "stopped"
    OK = "ok"
    UNFAMILIAR = "unfamiliar"
    WARNING = "warning"
    ALARM = "alarm"
    SENSOR_FAULT = "sensor_fault"


STATE_CODES = {state: code for code, state in enumerate(State)}
FLAGGED = (State.WARNING, State.ALARM)


class Cause(StrEnum):
    """Why a running machine does not read `ok`."""

    NEW_SPEED = "new_speed"  # harmless: what was learned, at another speed
    NEW_LOAD = "new_load"  # harmless: what was learned, a little louder or quieter all over
    STARTING = "starting"  # a start or a coast-down, for a bounded time
    UNDECIDED = "undecided"  # changed, but not yet for long enough to tell
    CHANGED = "changed"  # changed, and nothing harmless explains it
    VELOCITY = "velocity"  # above a velocity limit
    CLIPPING = "clipping"  # shaking beyond the sensor's range
    SENSOR_MOVED = "sensor_moved"  # gravity has turned, and only the axes' shares changed: told as a sensor fault
    STANDSTILL = "standstill"  # commanded to run, but at rest


HARMLESS = (Cause.NEW_SPEED, Cause.NEW_LOAD)


def _about(meaning: str, unit: str = "", default: Any = None) -> Any:
    return field(default=default, metadata={"meaning": meaning, "unit": unit})


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One window's verdict. Values are plain Python ones, never NaN; `vars(reading)` is the payload."""

    time: str | None = _about("When the window ended, UTC; with `sensor`, the reading's identity")
    sensor: str = _about("The sensor's name", default="")
    state: State = _about("What the machine is doing now", default=State.LEARNING)
    state_code: int = _about("`state` as a number, for dashboards", default=0)
    condition: State | None = _about("The last verdict on the running machine: `ok`, `warning` or `alarm`")
    cause: Cause | None = _about("Why the machine does not read `ok`")
    health: float | None = _about("Probability of being healthy, from both subspaces")
    health_signal: float | None = _about("Probability of being healthy, from the signal subspace")
    health_residual: float | None = _about("Probability of being healthy, from the residual subspace")
    severity: float | None = _about("Distance from healthy, unbounded: 1 is the warning level, 2 the alarm level")
    mode: int | None = _about("The nearest operating mode in the model, counted from 1")
    cluster_id: int | None = _about("The window's cluster; 0 or negative outside the learned ones")
    om: float | None = _about("Operational mode: the mean of recent cluster IDs")
    ri: int | None = _about("Raw anomaly index: how rare the cluster is, 0 to 1000")
    si: int | None = _about("Smoothed anomaly index, 0 to 1000")
    fi: int | None = _about("Frequency index: the cluster's size, where 1000 is average")
    di: int | None = _about("Distance index: how far the cluster lies from the centre of all, 0 to 1000")
    ni: int | None = _about("Novelty index: how far outside the learned clusters, 0 to 1000")
    ns: int | None = _about("Smoothed novelty index, 0 to 1000")
    rms_g: float | None = _about("RMS acceleration over all axes, without gravity", "g")
    peak_g: float | None = _about("Largest acceleration on any axis, without gravity", "g")
    kurtosis: float | None = _about("Kurtosis of the most impulsive axis: 3 for noise, more for impacts")
    velocity_mm_s: float | None = _about("RMS velocity of the worst axis, 10 to 1000 Hz or half the rate", "mm/s")
    speed_rpm: float | None = _about("Shaft speed, as given over MQTT or found from the vibration", "rpm")
    model: int | None = _about("The number of the model that judged it")
    provisional: bool = _about("Whether that model was made before learning ended", default=False)
    maintenance: bool = _about("Whether alarms were suspended for maintenance", default=False)
    clock_unset: bool = _about("Whether the host's clock was not yet set when it was taken", default=False)

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """As `Reading(**values)`, in a fifth of the time that a frozen dataclass takes to set so many fields."""
        reading = object.__new__(cls)
        vars(reading).update(_BLANK_READING | values)
        return reading


_BLANK_READING = vars(Reading())


class EventKind(StrEnum):
    CONDITION = "condition"  # the verdict on the machine changed
    SENSOR = "sensor"  # a sensor fault began or ended
    UNFAMILIAR = "unfamiliar"  # a day of running in a way that was never learned
    LONG_STOP = "long_stop"
    LEARNING = "learning"
    MODEL = "model"  # retrained, accepted or rolled back
    MAINTENANCE = "maintenance"
    ACKNOWLEDGED = "acknowledged"
    SYSTEM = "system"  # disk, database, clock or broker
    WORSENED = "worsened"  # an open warning or alarm passed a velocity limit, or doubled in severity
    RESOLVED = "resolved"  # a person closed a warning or alarm
    NOTE = "note"
    FINDING = "finding"  # what the diagnosis found in a new baseline


@dataclass(frozen=True)
class Band:
    """A stretch of one axis's spectrum, and how far it stands from the baseline."""

    axis: str
    low_hz: float
    high_hz: float
    change_db: float


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something a person should be told once. `dataclasses.asdict(event)` is the payload."""

    time: str | None = _about("When it happened, UTC")
    sensor: str = _about("The sensor's name", default="")
    kind: EventKind = _about("What it is about", default=EventKind.CONDITION)
    state: State = _about("The state from then on", default=State.LEARNING)
    reason: str = _about("Why, in words", default="")
    bands: tuple[Band, ...] = _about("The bands behind it, largest change first", default=())
    finding: str | None = _about("The part at fault, when the configuration describes the machine")
    advice: str | None = _about("What to do next, and how soon")
    cause: Cause | None = _about("The kind of change behind a warning or alarm")
    fault: FaultKind | None = _about("The kind of a sensor fault")


def iso_time(epoch_s: float) -> str:
    """The spelling of every time that vibmon prints or publishes: 2027-01-02T03:04:05.678Z."""
    return datetime.fromtimestamp(round(epoch_s, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch_s(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
