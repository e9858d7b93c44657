"""Queries over what was stored. Each gives the oldest first, unless asked otherwise."""

from collections.abc import Iterator
from typing import Any

from vibmon.reading import Event, Reading, State, epoch_s, iso_time
from vibmon.store.blocks import load_blocks
from vibmon.store.database import NODE, Store
from vibmon.store.records import (
    EVENT_COLUMNS,
    READING_COLUMNS,
    Block,
    as_event,
    as_reading,
    with_flags,
)
from vibmon.store.rollups import FROM_ROLLUPS
from vibmon.store.span import Span

LATEST_WITHIN_S = 90
MOST_BLOCKS = 1000  # what a Pi trains on in good time

_IN_SPAN = "time >= :since AND time < :until"


def readings(store: Store, span: Span, sensor: str | None = None) -> Iterator[dict[str, Any]]:
    """Each as `vars(reading)`: there may be millions."""
    rows = store.db.query(
        f"SELECT {READING_COLUMNS} FROM readings WHERE {_IN_SPAN} AND (:sensor IS NULL OR sensor = :sensor) "
        "ORDER BY time, sensor",
        vars(span) | {"sensor": sensor},
    )
    return map(with_flags, rows)


def rollups(store: Store, span: Span, sensor: str | None = None) -> Iterator[dict[str, Any]]:
    return store.db.query(
        f"SELECT time, sensor, {', '.join(FROM_ROLLUPS)} FROM rollups WHERE {_IN_SPAN} "
        "AND (:sensor IS NULL OR sensor = :sensor) ORDER BY time, sensor",
        vars(span) | {"sensor": sensor},
    )


def was_pruned(store: Store, span: Span) -> bool:
    """Whether some of the span's readings live on only as roll-ups."""
    query = f"SELECT 1 FROM rollups WHERE sensor = :sensor AND {_IN_SPAN} AND NOT whole"
    return any(store.db.execute(query, vars(span) | {"sensor": sensor}).fetchone() for sensor in store.sensors())


def latest(store: Store, sensor: str) -> Reading | None:
    """The reading that was stored last, however old it is."""
    if not (noted := store.record(sensor, "latest", Reading)):  # once a minute, so a later one is never far off
        return None
    later = store.db.query(
        f"SELECT {READING_COLUMNS} FROM readings WHERE sensor = ? AND time > ? AND time < ? ORDER BY time DESC LIMIT 1",
        [sensor, noted.time, iso_time(epoch_s(str(noted.time)) + LATEST_WITHIN_S)],
    )
    return next(map(as_reading, later), noted)


def last_before(store: Store, sensor: str, until: str) -> Reading | None:
    last = latest(store, sensor)
    if last and last.time and last.time < until:
        return last
    query = f"SELECT {READING_COLUMNS} FROM readings WHERE sensor = ? AND time < ? ORDER BY time DESC LIMIT 1"
    return next(map(as_reading, store.db.query(query, [sensor, until])), None)


def events(store: Store, span: Span, sensor: str | None = None, newest_first: bool = False) -> Iterator[Event]:
    """A sensor's events include those of the whole node."""
    rows = store.db.query(
        f"SELECT {EVENT_COLUMNS} FROM events WHERE {_IN_SPAN} AND (:sensor IS NULL OR sensor IN (:sensor, :node)) "
        f"ORDER BY {'time DESC, id DESC' if newest_first else 'time, id'}",
        vars(span) | {"sensor": sensor, "node": NODE},
    )
    return map(as_event, rows)


def blocks(store: Store, span: Span, sensor: str, key: str, limit: int = MOST_BLOCKS) -> list[Block]:
    """Blocks with the layout `key`, thinned evenly over running time to `limit`."""
    found = store.db.execute(
        f"SELECT id, serial FROM blocks WHERE sensor = :sensor AND {_IN_SPAN} AND key = :key "
        f"AND state != '{State.STOPPED}' ORDER BY serial",
        vars(span) | {"sensor": sensor, "key": key},
    ).fetchall()
    stride = 1
    while len(found) > limit:  # powers of two, as retention thins, so that the dense last day counts no more
        stride *= 2
        found = list({serial // stride: (row_id, serial) for row_id, serial in found}.values())
    return load_blocks(store, [row_id for row_id, _ in found])


def last_key(store: Store, sensor: str) -> str | None:
    """The layout of the newest block's features."""
    row = store.db.execute("SELECT key FROM blocks WHERE sensor = ? ORDER BY serial DESC LIMIT 1", [sensor]).fetchone()
    return row and row[0]


def last_serial(store: Store, sensor: str) -> int:
    (serial,) = store.db.execute("SELECT max(serial) FROM blocks WHERE sensor = ?", [sensor]).fetchone()
    return serial or 0
