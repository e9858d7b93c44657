"""What is due at the broker and not yet acknowledged, whether it is stored already or still in memory."""

import json
from collections.abc import Collection, Iterable

from vibmon.reading import Event, Reading
from vibmon.store.batch import MAX_READINGS, Identity, Pending, identity
from vibmon.store.records import EVENT_COLUMNS, READING_COLUMNS, as_event, as_reading
from vibmon.store.recovery import ReadConnection


class Outbox:
    """The batch that is being committed can show in the database at any moment, so nothing is counted twice."""

    def __init__(self, pending: Pending, reader: ReadConnection) -> None:
        self._pending = pending
        self._reader = reader

    def mark_due(self, reading: Reading) -> None:
        """Call it for a reading that was just added. One that is acknowledged before the commit costs no write."""
        self._pending.filling.due.add(identity(reading))

    def mark_sent(self, readings: Iterable[Reading]) -> None:
        batch = self._pending.filling
        for key in map(identity, readings):
            if key in batch.readings:
                batch.due.discard(key)
            else:
                batch.sent.add(key)

    def unsent_readings(self, limit: int, without: Collection[str] = ()) -> list[Reading]:
        """The oldest ones, including any that are on their way, but none of the sensors `without`."""
        sent = self._sent()
        if len(sent) >= 2 * MAX_READINGS:  # the rest waits until acknowledgements can be stored
            return []
        found: list[Reading] = []
        with self._reader.surviving():
            db = self._reader.store.db
            rows = db.execute(
                "SELECT rowid, time, sensor FROM readings WHERE unsent = 1 "
                "AND sensor NOT IN (SELECT value FROM json_each(?)) ORDER BY rowid LIMIT ?",
                [json.dumps(list(without)), limit + len(sent)],
            )
            if wanted := [rowid for rowid, time, sensor in rows if (time, sensor) not in sent][:limit]:
                query = f"SELECT {READING_COLUMNS} FROM readings WHERE rowid IN (SELECT value FROM json_each(?))"
                found += map(as_reading, db.query(f"{query} ORDER BY rowid", [str(wanted)]))
        for batch in self._pending:
            found += (batch.readings[key] for key in sorted(batch.due - sent) if key[1] not in without)
        return list({identity(reading): reading for reading in found}.values())[:limit]

    def unsent_events(self, limit: int = 100) -> list[Event]:
        """The oldest ones, whichever process wrote them."""
        sent = self._pending.committing.sent_events | self._pending.filling.sent_events
        found: list[Event] = []
        with self._reader.surviving():
            query = f"SELECT {EVENT_COLUMNS} FROM events WHERE unsent ORDER BY id LIMIT ?"
            found += map(as_event, self._reader.store.db.query(query, [limit + len(sent)]))
        found += (event for batch in self._pending for event in batch.events)
        return [event for event in dict.fromkeys(found) if event not in sent][:limit]

    def mark_event_sent(self, event: Event) -> None:
        self._pending.filling.sent_events.add(event)

    def waiting(self) -> int:
        """How many readings are unsent."""
        committing, sent, others = self._pending.committing.due, self._sent(), 0
        with self._reader.surviving():
            (others,) = self._reader.store.db.execute(
                "SELECT (SELECT count(*) FROM readings WHERE unsent = 1) - count(*) FROM json_each(?) CROSS JOIN "
                "readings ON time = json_extract(value, '$[0]') AND sensor = json_extract(value, '$[1]') AND +unsent",
                [json.dumps(list(committing | sent))],
            ).fetchone()
        return others + len((committing | self._pending.filling.due) - sent)

    def _sent(self) -> set[Identity]:
        return self._pending.committing.sent | self._pending.filling.sent
