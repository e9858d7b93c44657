"""The stored records, and their conversion from and to rows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any

from vibmon.faults import FaultKind
from vibmon.reading import Band, Cause, Event, EventKind, Reading, State

BLOCK_WINDOWS = 16  # in a stored block
READING_COLUMNS = ", ".join(field.name for field in fields(Reading))
EVENT_COLUMNS = ", ".join(field.name for field in fields(Event))
_FLAGS = [field.name for field in fields(Reading) if field.type is bool]


@dataclass(frozen=True, kw_only=True)
class Block:
    """The features of consecutive running windows: little-endian float16, `(windows, features)`."""

    time: str  # of its last window
    sensor: str
    key: str  # names the layout of the features
    state: State  # the worst among its windows
    maintenance: bool
    windows: int
    features: bytes
    serial: int = 0  # counts the sensor's blocks, also those that were not kept
    cause: Cause | None = None  # why it is not plain healthy running


class WaveformKind(StrEnum):
    ALARM = "alarm"  # around a warning or an alarm
    DAILY = "daily"
    BASELINE = "baseline"  # the healthy machine, in one mode of one model
    ASKED = "asked"  # taken from the running daemon


@dataclass(frozen=True)
class Waveform:
    """Some seconds of the running machine: little-endian float32 in g, `(samples, axes)`."""

    time: str
    sensor: str
    rate_hz: float
    axes: int
    samples: bytes
    kind: WaveformKind = WaveformKind.ALARM
    speed_rpm: float | None = None
    mode: int | None = None
    model: int | None = None


def with_flags(row: dict[str, Any]) -> dict[str, Any]:
    """A reading's row with its flags as booleans again, which SQLite stores as numbers."""
    for name in _FLAGS:
        row[name] = bool(row[name])
    return row


def as_reading(row: dict[str, Any]) -> Reading:
    states = {"state": State(row["state"]), "condition": row["condition"] and State(row["condition"])}
    cause = row.get("cause")
    return Reading(**with_flags(row | states | {"cause": cause and Cause(cause)}))


def as_event(row: Mapping[str, Any]) -> Event:
    bands = tuple(Band(**band) for band in json.loads(row["bands"]))
    kinds: dict[str, Any] = {"kind": EventKind, "state": State, "cause": Cause, "fault": FaultKind}
    return Event(**{**row, "bands": bands} | {name: kind(row[name]) for name, kind in kinds.items() if row.get(name)})


def as_block(row: Mapping[str, Any]) -> Block:
    typed = {"state": State(row["state"]), "maintenance": bool(row["maintenance"])}
    return Block(**{**row, **typed, "cause": row["cause"] and Cause(row["cause"])})


def event_row(event: Event) -> dict[str, Any]:
    row = asdict(event)
    return row | {"bands": json.dumps(row["bands"])}
