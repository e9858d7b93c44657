"""Writing batches to the database. All of it runs on the store's thread, which may wait as long as the disk likes."""

import errno
import os
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from vibmon.store import reserve
from vibmon.store.batch import Batch, Losses
from vibmon.store.database import NODE, is_damage
from vibmon.store.folder import DATABASE
from vibmon.store.records import WaveformKind, event_row
from vibmon.store.recovery import open_for_daemon
from vibmon.store.retention import thin_blocks, thin_dailies
from vibmon.store.upkeep import Upkeep

BUSY_WAIT_MS = 30_000  # for another program's transaction; a longer one is a fault
UNSTORED = "unstored"  # the state that counts what waits in memory: lost, if the daemon dies before there is room


@dataclass(frozen=True)
class Order:
    """How to commit a batch."""

    now: str
    durable: bool  # it survives a power cut too
    publishing: bool
    whole_days: float
    max_mb: float
    last: bool = False


@dataclass(frozen=True)
class Outcome:
    unstored: Batch | None = None
    fault: str | None = None  # why, and what to do
    damaged: bool = False
    busy: bool = False  # there is more upkeep to do


class Committer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._short = True  # whether the reserve may have been drawn on
        self._waiting = Losses()  # as last stored
        self.aside = self._open(known_damaged=False)  # where a damaged predecessor is now

    def _open(self, known_damaged: bool) -> Path | None:
        self._store, aside = open_for_daemon(self._folder, known_damaged)
        self._store.db.execute(f"PRAGMA busy_timeout = {BUSY_WAIT_MS}")
        self._upkeep: Upkeep | None = None
        self._syncing: bool | None = None
        return aside

    def replace_database(self) -> Path | None:
        self._store.db.close()
        return self._open(known_damaged=(self._folder / DATABASE).exists())

    def commit(self, batch: Batch, order: Order) -> Outcome:
        try:
            outcome = self._commit(batch, order)
            self._short = outcome.fault is not None
            return outcome
        finally:
            for job in batch.jobs:
                job(self._store)

    def _commit(self, batch: Batch, order: Order) -> Outcome:
        try:
            if self._short:
                reserve.fill(self._folder)
            if reserve.is_full(self._folder):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            upkeep = self._write(batch, order, Losses())
        except (sqlite3.DatabaseError, OSError) as error:
            return self._failed(batch, order, error)
        try:
            return Outcome(busy=not order.last and upkeep.step(order.whole_days, order.max_mb))
        except sqlite3.DatabaseError as error:
            return Outcome(damaged=is_damage(error))

    def _failed(self, batch: Batch, order: Order, error: Exception) -> Outcome:
        if isinstance(error, sqlite3.DatabaseError) and is_damage(error):
            return Outcome(batch, damaged=True)
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            return Outcome(batch, "the database is locked. End the transaction of the program that has it open")
        urgent, rest = batch.split(all_states=order.last)
        if order.last:
            urgent, rest = replace(urgent, losses=urgent.losses + rest.at_risk()), Batch()
        if urgent.events or urgent.sent_events or order.last:
            with suppress(sqlite3.DatabaseError, OSError):
                self._write(urgent, replace(order, durable=True), rest.at_risk())
                batch = rest
        return Outcome(batch, f"{getattr(error, 'strerror', error)}. Check the disk's free space")

    def _write(self, batch: Batch, order: Order, waiting: Losses) -> Upkeep:
        store = self._store
        if order.durable != self._syncing:  # the pragma has SQLite prepare every statement anew
            store.db.execute(f"PRAGMA synchronous = {'FULL' if order.durable else 'NORMAL'}")
            self._syncing = order.durable
        with store.transaction():
            upkeep, losses = self._upkeep or Upkeep(store), batch.losses
            if not self._upkeep:  # the first commit: what an earlier daemon still held is lost
                self._waiting = store.record(NODE, UNSTORED, Losses) or Losses()
                losses += self._waiting
            self._insert(batch, order.publishing)
            for (sensor, name), value in batch.states.items():
                store.set_state(sensor, name, value)
            for name, count in vars(losses).items():
                store.count(name, count)
            if waiting != self._waiting:
                store.set_state(NODE, UNSTORED, waiting)
            if waiting == Losses():
                upkeep.follow(batch, order.now)
        self._upkeep, self._waiting = upkeep, waiting
        return upkeep

    def _insert(self, batch: Batch, publishing: bool) -> None:
        store = self._store
        store.insert("readings", [vars(one) | {"unsent": key in batch.due} for key, one in batch.readings.items()])
        store.insert("events", [event_row(event) | {"unsent": publishing} for event in batch.events])
        for waveform in batch.waveforms:
            store.insert("waveforms", [vars(waveform)])
            if waveform.kind is WaveformKind.DAILY:
                thin_dailies(store, waveform.sensor)
        for block in batch.blocks:
            store.insert("blocks", [vars(block)])
            thin_blocks(store, block.sensor, block.serial)
        store.db.conn.executemany("UPDATE readings SET unsent = 0 WHERE time = ? AND sensor = ?", batch.sent)
        for event in batch.sent_events:
            store.db.execute(
                "UPDATE events SET unsent = 0 WHERE unsent AND time = :time AND sensor = :sensor AND reason = :reason",
                vars(event),
            )

    def close(self) -> None:
        self._store.db.close()
