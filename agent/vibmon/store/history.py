"""Queries over what was stored. Each gives the oldest first."""

from collections.abc import Collection, Iterator
from typing import Any

from vibmon.reading import Event, Reading, State, epoch_s, iso_time
from vibmon.store.database import NODE, Store
from vibmon.store.records import (
    EVENT_COLUMNS,
    READING_COLUMNS,
    Block,
    as_block,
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
    if not (noted := store.state(sensor, "latest")):  # noted once a minute, so a later one is never far off
        return None
    later = store.db.query(
        f"SELECT {READING_COLUMNS} FROM readings WHERE sensor = ? AND time > ? AND time < ? ORDER BY time DESC LIMIT 1",
        [sensor, noted["time"], iso_time(epoch_s(noted["time"]) + LATEST_WITHIN_S)],
    )
    return as_reading(next(later, noted))


def last_before(store: Store, sensor: str, until: str) -> Reading | None:
    last = latest(store, sensor)
    if last and last.time and last.time < until:
        return last
    query = f"SELECT {READING_COLUMNS} FROM readings WHERE sensor = ? AND time < ? ORDER BY time DESC LIMIT 1"
    return next(map(as_reading, store.db.query(query, [sensor, until])), None)


def events(store: Store, span: Span, sensor: str | None = None) -> Iterator[Event]:
    """A sensor's events include those of the whole node."""
    rows = store.db.query(
        f"SELECT {EVENT_COLUMNS} FROM events WHERE {_IN_SPAN} AND (:sensor IS NULL OR sensor IN (:sensor, :node)) "
        "ORDER BY time, id",
        vars(span) | {"sensor": sensor, "node": NODE},
    )
    return map(as_event, rows)


def blocks(
    store: Store,
    span: Span,
    sensor: str,
    key: str,
    limit: int = MOST_BLOCKS,
    states: Collection[State] | None = None,
    after_serial: int = 0,
) -> list[Block]:
    """Blocks with the layout `key`, thinned evenly over running time to `limit`.

    With `states`, only blocks in one of them, and none that was taken during maintenance.
    """
    wanted = f"AND state != '{State.STOPPED}'"
    if states:
        wanted = f"AND NOT maintenance AND state IN ({', '.join(repr(str(state)) for state in states)})"
    found = store.db.execute(
        f"SELECT id, serial FROM blocks WHERE sensor = :sensor AND serial > :after AND {_IN_SPAN} AND key = :key "
        f"{wanted} ORDER BY serial",
        vars(span) | {"sensor": sensor, "key": key, "after": after_serial},
    ).fetchall()
    stride = 1
    while len(found) > limit:  # powers of two, as retention thins, so that the dense last day counts no more
        stride *= 2
        found = list({serial // stride: (row_id, serial) for row_id, serial in found}.values())
    rows = store.db.query(
        "SELECT time, sensor, key, state, maintenance, windows, features, serial, cause FROM blocks "
        "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY serial",
        [str([row_id for row_id, _ in found])],
    )
    return list(map(as_block, rows))


def last_key(store: Store, sensor: str) -> str | None:
    """The layout of the newest block's features."""
    row = store.db.execute("SELECT key FROM blocks WHERE sensor = ? ORDER BY serial DESC LIMIT 1", [sensor]).fetchone()
    return row and row[0]


def last_serial(store: Store, sensor: str) -> int:
    (serial,) = store.db.execute("SELECT max(serial) FROM blocks WHERE sensor = ?", [sensor]).fetchone()
    return serial or 0
