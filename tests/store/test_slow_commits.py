"""The writer while its thread is held up by another program's transaction."""

import sqlite3
from contextlib import closing

from stored import reading
from vibmon.config import StorageConfig
from vibmon.reading import Event
from vibmon.store import history
from vibmon.store.controls import change_controls
from vibmon.store.database import open_store
from vibmon.store.span import Span
from vibmon.store.writer import Writer


def test_nothing_waits_for_a_held_lock_and_nothing_is_lost_or_doubled(tmp_path):
    with closing(Writer(tmp_path, StorageConfig(), ["pump"], publishing=True)) as writer:
        writer.commit()
        with closing(sqlite3.connect(tmp_path / "vibmon.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            stamped, events = [], []
            for number in range(6):
                stamped.append(writer.add_reading(reading()))
                writer.outbox.mark_due(stamped[-1])
                events.append(writer.add_event(Event(sensor="pump", reason=str(number))))
                writer.tick()
            counted = writer.submit(lambda store: store.db["readings"].count)
            writer.outbox.mark_sent(stamped[::2])
            writer.outbox.mark_event_sent(events[0])
            assert (writer.outbox.unsent_readings(9), writer.outbox.unsent_events()) == (stamped[1::2], events[1:])
            assert writer.events.take() == (events, [])
            assert not counted.done()
        writer.commit()
        assert (writer.fault, counted.result()) == (None, 6)
        assert (writer.outbox.unsent_readings(9), writer.outbox.unsent_events()) == (stamped[1::2], events[1:])
        assert writer.events.take() == ([], events)
        assert list(history.readings(writer.store, Span())) == list(map(vars, stamped))


def test_a_commands_event_is_taken_once_even_if_the_daemon_was_stopped(host):
    own = host.start().add_event(Event(sensor="pump", reason="Louder."))
    assert host.writer.events.take().new == [own]
    host.stop()
    told = Event(time=own.time, sensor="pump", reason="Resolved.")
    with open_store(host.folder) as store, store.transaction():
        change_controls(store, told)
    assert host.start().events.take().new == [told]
    assert host.start().events.take().new == []
