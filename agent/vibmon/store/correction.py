"""Correcting the stored times that were given before the host's clock was set."""

import sqlite3
from dataclasses import dataclass, replace

from vibmon.reading import epoch_s, iso_time
from vibmon.store.database import Store
from vibmon.store.rollups import period_of, roll_up

ROWS_A_STEP = 2000


@dataclass(frozen=True)
class Correction:
    """Times from `first` to `last` were given under an unset clock, and are `shift_s` short of the truth."""

    first: str
    last: str
    shift_s: float


def shifted(time: str, shift_s: float) -> str:
    return iso_time(epoch_s(time) + shift_s)


def correct_small_tables(store: Store, correction: Correction) -> None:
    for table in ("events", "blocks", "waveforms"):
        store.db.execute(
            f"UPDATE {table} SET time = strftime('%Y-%m-%dT%H:%M:%fZ', time, :shift_s || ' seconds') "
            "WHERE time BETWEEN :first AND :last",
            vars(correction),
        )


def correct_readings(store: Store, correction: Correction) -> Correction | None:
    """Move some of the readings, and return what is left to do: there may be weeks of them."""
    forward = correction.shift_s > 0  # begin at the end that they move towards, so that none is moved twice
    rows = store.db.execute(
        "SELECT time, sensor FROM readings WHERE clock_unset AND time IN (SELECT time FROM readings WHERE clock_unset "
        f"AND time BETWEEN :first AND :last ORDER BY time {'DESC' if forward else ''} LIMIT {ROWS_A_STEP}) "
        f"ORDER BY time {'DESC' if forward else ''}",
        vars(correction),
    ).fetchall()
    periods = set()
    for old, sensor in rows:
        periods |= {period_of(old), period_of(_move(store, old, sensor, shifted(old, correction.shift_s)))}
    for period in sorted(periods):
        roll_up(store, period)
    if len(rows) < ROWS_A_STEP:
        return None
    reached = rows[-1][0]
    return (
        replace(correction, last=shifted(reached, -0.001))
        if forward
        else replace(correction, first=shifted(reached, 0.001))
    )


def _move(store: Store, old: str, sensor: str, new: str) -> str:
    while True:
        try:
            store.db.execute("UPDATE readings SET time = ? WHERE time = ? AND sensor = ?", [new, old, sensor])
            return new
        except sqlite3.IntegrityError:
            new = shifted(new, 0.001)
