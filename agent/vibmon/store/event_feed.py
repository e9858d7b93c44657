"""Each event once, for the daemon to pass on: its own, and those that commands wrote, even while it was stopped."""

from collections.abc import Callable
from typing import NamedTuple

from vibmon.reading import Event
from vibmon.store.batch import Pending
from vibmon.store.database import NODE
from vibmon.store.records import EVENT_COLUMNS, as_event
from vibmon.store.recovery import ReadConnection

PLACE = "last_event_taken"
_LAST_ID = "SELECT coalesce(max(id), 0) FROM events"


class Arrivals(NamedTuple):
    new: list[Event]
    stored: list[Event]  # found in the database since the last look; one that had to wait was new before


class EventFeed:
    def __init__(
        self, pending: Pending, reader: ReadConnection, save_state: Callable[[str, str, object], None]
    ) -> None:
        self._pending, self._reader, self._save_state = pending, reader, save_state
        self._ahead: set[Event] = set()  # taken before they were stored
        self._place = 0
        with reader.surviving():
            saved = reader.store.state(NODE, PLACE)
            self._move_to(reader.store.db.execute(_LAST_ID).fetchone()[0] if saved is None else saved)

    def take(self) -> Arrivals:
        """Each call costs a query."""
        stored: list[Event] = []
        with self._reader.surviving():
            db = self._reader.store.db
            if (last := db.execute(_LAST_ID).fetchone()[0]) != self._place:  # less, after a database was replaced
                query = f"SELECT {EVENT_COLUMNS} FROM events WHERE id > ? AND id <= ? ORDER BY id"
                stored += map(as_event, db.query(query, [self._place, last]))
                self._move_to(last)
        waiting = [event for batch in self._pending for event in batch.events]
        new = [event for event in dict.fromkeys([*stored, *waiting]) if event not in self._ahead]
        self._ahead = set(waiting)
        return Arrivals(new, stored)

    def _move_to(self, place: int) -> None:
        self._place = place
        self._save_state(NODE, PLACE, place)
