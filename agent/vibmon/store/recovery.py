"""The daemon's connections to its database, which outlast damage to the file."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from vibmon.store import reserve
from vibmon.store.database import Store, is_damage
from vibmon.store.folder import DATABASE, set_aside

SALVAGED_TABLES = ("state", "events", "waveforms")  # the open alarms, and what cannot be made again

log = logging.getLogger(__name__)


def open_for_daemon(folder: Path, known_damaged: bool = False) -> tuple[Store, Path | None]:
    """The store, and where its predecessor is now if that was damaged."""
    try:
        aside = set_aside(folder / DATABASE, companions=("-wal", "-shm")) if known_damaged else None
        store = Store(folder)
    except sqlite3.DatabaseError as error:
        if known_damaged or not is_damage(error):
            raise
        return open_for_daemon(folder, known_damaged=True)
    if aside:
        _salvage(aside, store)
    reserve.fill(folder)
    return store, aside


def _salvage(aside: Path, store: Store) -> None:
    """Copy each table up to the damage."""
    address = f"{aside.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as damaged:
        for table in SALVAGED_TABLES:
            with store.transaction(), suppress(sqlite3.DatabaseError):
                rows = damaged.execute(f"SELECT * FROM {table}")
                names = [name for name, *_ in rows.description]
                insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
                store.db.conn.executemany(insert, rows)


class ReadConnection:
    """The connection of the daemon's loop. In WAL mode it waits for no writer."""

    def __init__(self, folder: Path) -> None:
        self.store = Store(folder)
        self.met_damage = False

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """Run statements whose failure must not stop the monitoring."""
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            self.met_damage |= isinstance(error, sqlite3.DatabaseError) and is_damage(error)
            log.warning("%s: %s.", self.store.folder / DATABASE, error)

    def reopen(self) -> None:
        """After the file was replaced."""
        self.store.reconnect()
        self.met_damage = False
