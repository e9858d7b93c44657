"""A sensor's readings over any period, summed up into a few hundred rows."""

import sqlite3
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vibmon.reading import epoch_s, iso_time
from vibmon.store.database import Store
from vibmon.store.rollups import FROM_READINGS, FROM_ROLLUPS, PERIOD_S, period_end, period_of
from vibmon.store.span import Span

POINTS = 400  # one for every two pixels
FINE_PERIODS = 48  # up to eight hours are drawn from whole readings; more would be slow on a Pi
COLUMNS = [name for name in FROM_READINGS if name not in ("health_signal", "health_residual", "model")]

Trend = Mapping[str, NDArray[np.float64]]  # `at_s`, where each row begins, and `COLUMNS`

_IN_SPAN = "sensor = ? AND time >= ? AND time < ?"


def stored_trend(store: Store, span: Span, sensor: str) -> Trend:
    connection = store.db.conn
    rolled = _extent(connection, "rollups", sensor, Span(period_of(span.since) if span.since[4:] else "", span.until))
    if not rolled:
        return _as_trend(_rows(connection, "readings", sensor, _extent(connection, "readings", sensor, span)))
    first, last = rolled
    # The time-ordered readings are searched only near the roll-ups, which have an index for each sensor.
    span = Span(max(span.since, first), min(span.until, iso_time(epoch_s(last) + FINE_PERIODS * PERIOD_S)))
    pruned = f"SELECT 1 FROM rollups WHERE {_IN_SPAN} AND NOT whole"
    if (
        epoch_s(last) - epoch_s(first) <= FINE_PERIODS * PERIOD_S
        and not connection.execute(pruned, [sensor, first, span.until]).fetchone()
    ):
        return _as_trend(_rows(connection, "readings", sensor, _extent(connection, "readings", sensor, span)))
    recent = _extent(connection, "readings", sensor, Span(period_end(last), span.until))  # not rolled up yet
    return _as_trend(_rows(connection, "rollups", sensor, rolled) + _rows(connection, "readings", sensor, recent, 1))


def readings_trend(connection: sqlite3.Connection, sensor: str) -> Trend:
    """From all of a table like the store's `readings`."""
    return _as_trend(_rows(connection, "readings", sensor, _extent(connection, "readings", sensor, Span())))


def _extent(connection: sqlite3.Connection, table: str, sensor: str, span: Span) -> tuple[str, str] | None:
    query = f"SELECT time FROM {table} WHERE {_IN_SPAN} ORDER BY time {{}} LIMIT 1"
    first, last = (
        connection.execute(query.format(order), [sensor, span.since, span.until]).fetchone()
        for order in ("ASC", "DESC")
    )
    return first and (first[0], last[0])


def _rows(
    connection: sqlite3.Connection, table: str, sensor: str, extent: tuple[str, str] | None, points: int = POINTS
) -> list[tuple[float, ...]]:
    """A query for each row takes half the time of one GROUP BY, which has to sort."""
    if not extent:
        return []
    sums = FROM_READINGS if table == "readings" else FROM_ROLLUPS
    query = f"SELECT min(time), {', '.join(sums[name] for name in COLUMNS)} FROM {table} WHERE {_IN_SPAN}"
    edges = map(iso_time, np.linspace(epoch_s(extent[0]), epoch_s(extent[1]) + 0.001, points + 1))
    rows = (connection.execute(query, [sensor, since, until]).fetchone() for since, until in pairwise(edges))
    return [(epoch_s(time), *values) for time, *values in rows if time]


def _as_trend(rows: list[tuple[float, ...]]) -> Trend:
    return dict(zip(["at_s", *COLUMNS], np.array(rows, float).reshape(-1, len(COLUMNS) + 1).T, strict=True))
