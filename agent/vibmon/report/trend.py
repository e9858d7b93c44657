"""A sensor's readings over any period, summed up into a few hundred rows."""

import sqlite3
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vibmon.reading import State, epoch_s, iso_time
from vibmon.store.database import Store
from vibmon.store.rollups import FROM_READINGS, FROM_ROLLUPS, PERIOD_S, period_end, period_of
from vibmon.store.span import Span

POINTS = 400  # one for every two pixels
FINE_PERIODS = 24  # up to four hours are drawn from whole readings; more would be slow on a Pi
SAMPLED_FROM_S, SAMPLE_ONE_IN = 100 * 86_400, 5  # it does not divide a day, so every time of day has its turn
INDEXES = ("om", "ri", "si", "fi", "di", "ni", "ns")  # the clusterer's
UNPLOTTED = ("health_signal", "health_residual", "model")

Trend = Mapping[str, NDArray[np.float64]]  # `at_s`, where each row begins, and the columns of a roll-up

_IN_SPAN = "sensor = ?1 AND time >= ?2 AND time < ?3"
_FLAGGED_PERIODS = f"""
    SELECT substr(time, 1, 15) || '0:00.000Z' FROM events INDEXED BY events_time
    WHERE sensor = ?1 AND time >= ?2 AND time < strftime('%Y-%m-%dT%H:%M:%fZ', ?3, '{PERIOD_S} seconds')
    AND state IN ('{State.WARNING}', '{State.ALARM}')
"""


def stored_trend(store: Store, span: Span, sensor: str, with_indexes: bool = True, quick: bool = False) -> Trend:
    """With `quick`, a long period is drawn from a sample of its roll-ups, and those in which an alarm rose."""
    tables = _Tables(store.db.conn, sensor, with_indexes)
    since = span.since if span.since == Span.since else period_of(span.since)
    if not (rolled := tables.extent("rollups", Span(since, span.until))):
        return tables.trend(tables.rows("readings", span))
    # Readings are in the order of time alone, so they are searched only near the sensor's roll-ups.
    first, last = rolled
    span = Span(max(span.since, first), min(span.until, iso_time(epoch_s(last) + FINE_PERIODS * PERIOD_S)))
    pruned = f"SELECT 1 FROM rollups WHERE {_IN_SPAN} AND NOT whole"
    is_short = epoch_s(last) - epoch_s(first) <= FINE_PERIODS * PERIOD_S
    if is_short and not store.db.execute(pruned, [sensor, first, span.until]).fetchone():
        return tables.trend(tables.rows("readings", span))
    recent = tables.rows("readings", Span(period_end(last), span.until), 1)  # not rolled up yet
    one_in = SAMPLE_ONE_IN if quick and epoch_s(last) - epoch_s(first) > SAMPLED_FROM_S else 1
    return tables.trend(tables.rows("rollups", Span(first, span.until), one_in=one_in) + recent)


def readings_trend(connection: sqlite3.Connection, sensor: str) -> Trend:
    """From all of a table like the store's `readings`."""
    tables = _Tables(connection, sensor, with_indexes=True)
    return tables.trend(tables.rows("readings", Span()))


class _Tables:
    """One sensor's readings and roll-ups."""

    def __init__(self, connection: sqlite3.Connection, sensor: str, with_indexes: bool) -> None:
        self._execute, self._sensor = connection.execute, sensor
        self._columns = [name for name in FROM_READINGS if name not in UNPLOTTED + (() if with_indexes else INDEXES)]

    def extent(self, table: str, span: Span) -> tuple[str, str] | None:
        query = f"SELECT time FROM {table} WHERE {_IN_SPAN} ORDER BY time {{}} LIMIT 1"
        first, last = (
            self._execute(query.format(order), [self._sensor, span.since, span.until]).fetchone()
            for order in ("ASC", "DESC")
        )
        return first and (first[0], last[0])

    def rows(self, table: str, span: Span, points: int = POINTS, one_in: int = 1) -> list[tuple[float, ...]]:
        """A query for each row, since one GROUP BY would have to sort all that it sums."""
        if not (extent := self.extent(table, span)):
            return []
        sums = FROM_READINGS if table == "readings" else FROM_ROLLUPS
        query = f"SELECT min(time), {', '.join(sums[name] for name in self._columns)} FROM {table} WHERE {_IN_SPAN}"
        if one_in > 1:  # the index answers this, so the other rows are never read
            query += f" AND (strftime('%s', time) / {PERIOD_S} % {one_in} = 0 OR time IN ({_FLAGGED_PERIODS}))"
        edges = map(iso_time, np.linspace(epoch_s(extent[0]), epoch_s(extent[1]) + 0.001, points + 1))
        rows = (self._execute(query, [self._sensor, since, until]).fetchone() for since, until in pairwise(edges))
        return [(epoch_s(time), *values) for time, *values in rows if time]

    def trend(self, rows: list[tuple[float, ...]]) -> Trend:
        names = ["at_s", *self._columns]
        return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))
