"""The daemon's side of the store: it gathers what is to be stored, and hands it to the store's thread in batches."""

import logging
import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vibmon.errors import VibmonError
from vibmon.reading import Event, EventKind, Reading, State, iso_time
from vibmon.snapshot import StoreStatus
from vibmon.store import retention
from vibmon.store.batch import MAX_READINGS, Losses, Pending, StateKey, identity
from vibmon.store.committer import Order
from vibmon.store.database import NODE, Store, plain
from vibmon.store.event_feed import EventFeed
from vibmon.store.folder import DATABASE, node_id, take_lock
from vibmon.store.outbox import Outbox
from vibmon.store.records import Block, Waveform
from vibmon.store.recovery import ReadConnection
from vibmon.store.stamps import Stamper
from vibmon.store.store_thread import StoreThread

if TYPE_CHECKING:
    from vibmon.config import StorageConfig

LONGEST_WAIT_S = 8.0  # of a reading for its commit; with a tick a second, a crash loses under 10 s
FAULT_WAIT_S = 2.0  # when a sensor fails or recovers, since commands take its state from the stored readings
STATE_EVERY_S = 60.0
# A leaky bucket for the waveforms that can wait. At midnight, or with a new model, all sensors' fall due together.
WAVEFORM_BURST_BYTES, WAVEFORM_BYTES_PER_S = 2_000_000, 50_000
PATIENCE_S = 0.15  # an event is stored before it is published, unless the commit takes longer than this

T = TypeVar("T")

log = logging.getLogger(__name__)


class Writer:
    """Holds the data folder's lock. Once it is made, no method raises for a fault of the disk or the database,
    and only `commit` and `close` wait for either. Call it from one thread, which may read through `store`.
    """

    def __init__(self, folder: Path, storage: "StorageConfig", sensors: Sequence[str], publishing: bool) -> None:
        self.fault: str | None = None  # why no readings can be stored just now
        self._pending = Pending()
        self._states: dict[StateKey, object] = {}  # for the next commit that takes states along
        self._latest: dict[str, Reading] = {}
        self._last_state = State.LEARNING
        self._durable = self._damaged = self._upkeep_busy = False
        self._commit_at = self._states_at = self._drained_at = -math.inf
        with ExitStack() as stack:
            stack.enter_context(take_lock(folder))
            try:
                self._thread = stack.enter_context(closing(StoreThread(folder, self._pending)))
                self._reader = ReadConnection(folder)
            except sqlite3.DatabaseError as error:
                fix = "Check the disk's free space and permissions."
                raise VibmonError(f"{folder / DATABASE}: {error}. {fix}") from None
            stack.callback(lambda: self.store.db.close())
            self.node_id = node_id(folder)
            self._resources = stack.pop_all()
        self.store, self.surviving = self._reader.store, self._reader.surviving
        self.outbox = Outbox(self._pending, self._reader)
        self.events = EventFeed(self._pending, self._reader, self.save_state)
        self._stamper = Stamper(self._pending, self._reader)
        self._report_damage()
        self.configure(storage, sensors, publishing)

    def configure(self, storage: "StorageConfig", sensors: Sequence[str], publishing: bool) -> None:
        self._storage, self._publishing = storage, publishing
        self._node_states = {(NODE, "sensors"): list(sensors), (NODE, "publishing"): publishing}
        self._states |= self._node_states
        self.commit_soon()

    def now(self) -> str:
        return iso_time(self._stamper.clock.now_s())

    def add_reading(self, reading: Reading, age_s: float = 0.0) -> Reading:
        """Queue a reading whose window ended `age_s` ago, and return it with its time."""
        reading, batch = self._stamper.stamped(reading, age_s), self._pending.filling
        before = self._latest.get(reading.sensor)
        if not before or before.condition != reading.condition:
            self._states_at = -math.inf  # the next commit notes it as the latest
        was_failing = before is not None and before.state is State.SENSOR_FAULT
        changed = was_failing != (reading.state is State.SENSOR_FAULT)
        self._commit_within(FAULT_WAIT_S if changed else LONGEST_WAIT_S)
        self._latest[reading.sensor], self._last_state = reading, reading.state
        self._states[reading.sensor, "latest"] = reading
        batch.readings[identity(reading)] = reading
        if len(batch.readings) > MAX_READINGS:
            batch.trim()
        return reading

    def add_event(self, event: Event, memory: object = None) -> Event:
        """Commit an event at once, together with the sensor's `memory`, so that a restart never tells it twice."""
        event = replace(event, time=event.time or self.now())
        self._pending.filling.events.append(event)
        if memory is not None:
            self.save_state(event.sensor, "memory", memory)
        self.commit_soon()
        return event

    def add_block(self, block: Block) -> None:
        self._pending.filling.blocks.append(block)
        self._commit_within(LONGEST_WAIT_S)

    def add_waveform(self, waveform: Waveform) -> None:
        self._pending.filling.waveforms.append(waveform)
        self._drained_at = max(self._drained_at, time.monotonic()) + len(waveform.samples) / WAVEFORM_BYTES_PER_S
        self._commit_within(0)

    @property
    def crowded(self) -> bool:
        """Whether a waveform that can wait had better do so."""
        behind_bytes = (self._drained_at - time.monotonic()) * WAVEFORM_BYTES_PER_S
        return behind_bytes > WAVEFORM_BURST_BYTES or self.fault is not None

    def save_state(self, sensor: str, name: str, value: object) -> None:
        """Keep a record or a plain value, as it is now. It is written once a minute and with any event."""
        self._states[sensor, name] = plain(value)
        self._commit_within(STATE_EVERY_S)

    def saved(self, sensor: str, name: str, kind: type[T]) -> T | None:
        """What `save_state` has stored, if it can be read."""
        with self.surviving():
            return self.store.record(sensor, name, kind)
        return None

    def submit(self, job: Callable[[Store], T]) -> Future[T]:
        """Have the store's thread run `job`, once all that is queued so far has been committed."""
        future: Future[T] = Future()

        def run(store: Store) -> None:
            try:
                future.set_result(job(store))
            except Exception as error:
                future.set_exception(error)

        self._pending.filling.jobs.append(run)
        self.commit_soon()
        return future

    def tick(self) -> None:
        """Call it about once a second."""
        self._collect(patience_s=0)
        if self._thread.busy:
            self._pending.filling.trim()
            return
        if self._damaged or self._reader.met_damage:
            self._replace_database()
        if not self.fault and not self._upkeep_busy and (correction := self._stamper.clock.check()):
            self._pending.filling.correction = correction
            self._start()
            self._report(f"The clock was set. Earlier times are corrected by {correction.shift_s:+,.0f} s.")
        elif self._durable or time.monotonic() >= self._commit_at or len(self._pending.filling.sent) >= MAX_READINGS:
            self._start()

    def commit_soon(self) -> None:
        """Store all that is queued, with the states, so that it survives a power cut too."""
        self._durable = True
        self._collect(PATIENCE_S)
        if not self._thread.busy:
            self._start()
            self._collect(PATIENCE_S)

    def commit(self, durable: bool = False, last: bool = False) -> None:
        """Store all that is queued, and wait for it."""
        self._collect(patience_s=None)
        self._durable |= durable
        for _ in range(3):  # one may meet damage, and the next have that to report
            if self._damaged or self._reader.met_damage:
                self._replace_database()
            self._start(last)
            self._collect(patience_s=None)
            if not (self._damaged or self._durable):
                break

    def _commit_within(self, wait_s: float) -> None:
        self._commit_at = min(self._commit_at, time.monotonic() + wait_s)

    def _start(self, last: bool = False) -> None:
        now, storage = time.monotonic(), self._storage
        if self._durable or now - self._states_at >= STATE_EVERY_S:
            self._pending.filling.states |= self._states
            self._states, self._states_at = {}, now
        order = Order(self.now(), self._durable, self._publishing, storage.whole_days, storage.max_mb, last)
        self._commit_at, self._durable = now + LONGEST_WAIT_S, False
        self._thread.start(order)

    def _collect(self, patience_s: float | None) -> None:
        if not (outcome := self._thread.outcome(patience_s)):
            return
        self._damaged, self._upkeep_busy = outcome.damaged, outcome.busy
        if outcome.busy:
            self._commit_within(0)
        if not outcome.damaged:
            self._note_fault(outcome.fault)

    def _note_fault(self, fault: str | None) -> None:
        if fault and not self.fault:
            self._report(f"No readings can be stored: {fault}. Monitoring goes on.")
        elif self.fault and not fault:
            self._report("Storing has resumed.")
        self.fault = fault

    def _replace_database(self) -> None:
        try:
            self._thread.replace_database()
            self._reader.reopen()
        except (sqlite3.DatabaseError, OSError) as error:
            self._note_fault(f"the database is damaged, and a new one could not be made: {error}")
            return
        self._damaged = False
        self._states |= self._node_states
        self._report_damage()

    def _report_damage(self) -> None:
        if aside := self._thread.aside:
            self._report(f"The database was damaged and is set aside as {aside.name}. A new one is in use.")

    def _report(self, reason: str) -> None:
        log.warning(reason)
        event = Event(time=self.now(), sensor=NODE, kind=EventKind.SYSTEM, state=self._last_state, reason=reason)
        self._pending.filling.events.append(event)
        self._durable = True

    def status(self) -> StoreStatus:
        size_mb, losses = None, self._pending.filling.losses
        with self.surviving():
            size_mb = round(retention.size_mb(self.store), 1)
            losses += Losses(**{name: self.store.state(NODE, name) or 0 for name in vars(losses)})
        return StoreStatus(fault=self.fault, size_mb=size_mb, clock_unset=self._stamper.clock.unset, **vars(losses))

    def close(self) -> None:
        with self._resources:
            self.commit(durable=True, last=True)
