"""The stored blocks of features, sorted by what may be learned from them."""

from collections.abc import Collection
from enum import StrEnum

from vibmon.reading import FLAGGED, HARMLESS, Cause
from vibmon.store.database import Store
from vibmon.store.records import Block, as_block
from vibmon.store.span import Span
from vibmon.thinning import thin

ALWAYS = Span()
EVERY_SERIAL = range(2**62)


class Standing(StrEnum):
    USUAL = "usual"  # read `ok`, or came before the first model
    NOVEL = "novel"  # shown to be a new speed or load
    UNDECIDED = "undecided"  # or starting
    FLAGGED = "flagged"  # a warning or an alarm, or the lead-up to one


LEARNABLE = (Standing.USUAL, Standing.NOVEL)


def _quoted(names: Collection[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


_STANDING = f"""CASE
    WHEN state IN ({_quoted(FLAGGED)}) THEN '{Standing.FLAGGED}'
    WHEN cause IS NULL THEN '{Standing.USUAL}'
    WHEN cause IN ({_quoted(HARMLESS)}) THEN '{Standing.NOVEL}'
    WHEN cause IN ({_quoted([Cause.UNDECIDED, Cause.STARTING])}) THEN '{Standing.UNDECIDED}'
    ELSE '{Standing.FLAGGED}'
END"""


def find_blocks(
    store: Store,
    sensor: str,
    key: str,
    standings: Collection[Standing],
    most: int,
    span: Span = ALWAYS,
    serials: range = EVERY_SERIAL,
) -> list[Block]:
    """At most `most`, evenly spread, oldest first. `key` names the features' layout. Maintenance is left out."""
    found = store.db.execute(
        "SELECT id FROM blocks WHERE sensor = ? AND serial >= ? AND serial < ? AND time >= ? AND time < ? AND key = ? "
        f"AND NOT maintenance AND {_STANDING} IN ({_quoted(standings)}) ORDER BY serial",
        [sensor, serials.start, serials.stop, span.since, span.until, key],
    ).fetchall()
    return load_blocks(store, [row_id for (row_id,) in thin(found, most)])


def load_blocks(store: Store, row_ids: list[int]) -> list[Block]:
    rows = store.db.query(
        "SELECT time, sensor, key, state, maintenance, windows, features, serial, cause FROM blocks "
        "WHERE id IN (SELECT value FROM json_each(?))",
        [str(row_ids)],
    )
    return sorted(map(as_block, rows), key=lambda block: block.serial)  # SQLite would sort the features through a file


def flag_blocks(store: Store, sensor: str, after: int, standings: Collection[Standing] = LEARNABLE) -> None:
    """Keep the blocks after that serial out of every model, unless a person confirms them. Needs a transaction."""
    store.db.execute(
        f"UPDATE blocks SET cause = ? WHERE sensor = ? AND serial > ? AND {_STANDING} IN ({_quoted(standings)})",
        [Cause.CHANGED, sensor, after],
    )


def flag_lead_up(store: Store, sensor: str, after: int) -> int:
    """Flag what led up to a warning, and return the serial before the first such block.

    That is the usual running after `after`, and all that was unusual since the last usual running: a fault can pass
    for a new speed as it grows. A new speed from which the machine came back is not part of it.
    """
    query = f"SELECT serial FROM blocks WHERE sensor = ? AND {_STANDING} = ? ORDER BY serial DESC LIMIT 1"
    with store.transaction():
        (usual,) = store.db.execute(query, [sensor, Standing.USUAL]).fetchone() or (0,)
        flag_blocks(store, sensor, usual, (Standing.NOVEL, Standing.UNDECIDED))
        flag_blocks(store, sensor, after, (Standing.USUAL, Standing.UNDECIDED))
    return min(int(usual), after)
