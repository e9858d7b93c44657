"""Opening the database, and the small state that is kept in it."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from sqlite_utils import Database

from vibmon.errors import VibmonError
from vibmon.store import reserve
from vibmon.store.folder import DATABASE, PRIVATE_FILE, find_data_dir
from vibmon.store.schema import is_newer, migrations

NODE = ""  # in place of a sensor's name, for what concerns them all
PAGE_BYTES = 512  # each commit rewrites a few whole pages, so small ones spare the SD card
WAL_BYTES = 8_000_000  # the log is folded into the file at this size; more often would rewrite the same pages

Record = TypeVar("Record")


class Store:
    """One data folder's database."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with reserve.lent(folder):  # even reading needs an index file beside the database
            self.db = connect(folder / DATABASE)

    def reconnect(self) -> None:
        fresh = connect(self.folder / DATABASE)
        self.db.close()
        self.db = fresh

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise _explained(self.folder / DATABASE, error) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Takes the write lock first: `db.atomic()` would fail, not wait, if another process wrote meanwhile."""
        self.db.execute("BEGIN IMMEDIATE")
        with reserve.lent(self.folder), self.db.conn:
            yield

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add rows that share their keys, at a tenth of the cost of `insert_all`."""
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            statement = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({marks})"
            self.db.conn.executemany(statement, [tuple(row.values()) for row in rows])

    def state(self, sensor: str, name: str) -> Any:
        row = self.db.execute("SELECT value FROM state WHERE sensor = ? AND name = ?", [sensor, name]).fetchone()
        return row and json.loads(row[0])

    def record(self, sensor: str, name: str, kind: type[Record]) -> Record | None:
        """A state that was stored from a dataclass. Fields that `kind` no longer has are passed over."""
        return msgspec.convert(saved, kind) if (saved := self.state(sensor, name)) else None

    def set_state(self, sensor: str, name: str, value: object) -> None:
        self.db.execute(
            "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            [sensor, name, json.dumps(plain(value), separators=(",", ":"))],
        )

    def count(self, name: str, more: int) -> None:
        """Add to one of the node's counters."""
        if more:
            self.set_state(NODE, name, (self.state(NODE, name) or 0) + more)

    def sensors(self) -> list[str]:
        """The sensors that the daemon last ran with, then any others that left history."""
        stored = self.db.execute("SELECT DISTINCT sensor FROM state WHERE sensor != ? ORDER BY sensor", [NODE])
        return list(dict.fromkeys([*self.configured_sensors(), *(name for (name,) in stored)]))

    def configured_sensors(self) -> list[str]:
        return self.state(NODE, "sensors") or []

    def config_path(self) -> Path | None:
        """The configuration file that the daemon last ran with."""
        path = self.state(NODE, "config_path")
        return path and Path(path)

    def pick_sensor(self, name: str | None) -> str:
        """The sensor that `--sensor` means; it may be left out where there is only one."""
        known = self.sensors()
        if name in known:
            return str(name)
        if not known:
            raise VibmonError(f"{self.folder} knows no sensor yet. Start `vibmon run` first.")
        if name is None and len(candidates := self.configured_sensors() or known) == 1:
            return candidates[0]
        problem = "There are several sensors" if name is None else f"There is no sensor called {name!r}"
        raise VibmonError(f"{problem}. Give --sensor with one of: {', '.join(known)}.")


def plain(value: object) -> object:
    """A copy of a state, made of what JSON has. The hook takes NumPy's floats."""
    return msgspec.to_builtins(value, enc_hook=float)


def open_store(data_dir: Path | None) -> Store:
    """The store that a command means by `--data-dir`. Only the daemon makes a new one."""
    folder = find_data_dir(data_dir)
    if not (folder / DATABASE).exists():
        raise VibmonError(f"{folder} holds no vibmon data. Start `vibmon run`, or give the daemon's --data-dir.")
    try:
        return Store(folder)
    except sqlite3.DatabaseError as error:
        raise _explained(folder / DATABASE, error) from None


def connect(path: Path) -> Database:
    """The database at `path`, made or migrated as needed. One from a later release is refused untouched."""
    if not path.exists():
        path.touch(PRIVATE_FILE)  # SQLite's own mode for a new file would shut out the folder's group
    # A connection that may write would fold a leftover log into the file as it closes.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    with Database(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True), execute_plugins=False) as db:
        if is_newer(db):
            raise VibmonError(f"{path} was written by a newer vibmon, and is left untouched. Upgrade vibmon.")
    db = Database(path, execute_plugins=False)
    try:
        if db.journal_mode != "wal":
            db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.enable_wal()
        db.execute(f"PRAGMA wal_autocheckpoint = {WAL_BYTES // PAGE_BYTES}")
        db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        db.execute("PRAGMA secure_delete = FAST")  # some builds otherwise write zeros over all that is pruned
        if migrations.pending(db):
            db.execute("BEGIN IMMEDIATE")  # a command and the daemon may both get here
            with db.conn:
                migrations.apply(db)
    except sqlite3.DatabaseError:
        db.close()
        raise
    return db


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file itself is broken, as against a full disk or a busy moment."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _explained(path: Path, error: sqlite3.Error) -> VibmonError:
    if is_damage(error):
        return VibmonError(
            f"{path} is damaged. The daemon sets it aside when it meets the damage; or restore a backup."
        )
    return VibmonError(f"{path}: {error}. Check that the disk has room and that this user may write to the folder.")
