import hashlib
import shutil
import sqlite3
from dataclasses import fields
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlite_utils import Database

from stored import Host
from vibmon.errors import VibmonError
from vibmon.reading import Band, Cause, Event, EventKind, Reading, State
from vibmon.store import history, schema
from vibmon.store.controls import Controls, controls
from vibmon.store.database import open_store
from vibmon.store.records import Block, Waveform
from vibmon.store.rollups import FROM_READINGS
from vibmon.store.span import Span

SQL_TYPES = {str: "TEXT", State: "TEXT", Cause: "TEXT", int: "INTEGER", bool: "INTEGER", float: "REAL"}


def test_the_migrated_table_has_exactly_the_fields_of_a_reading(host):
    """When this fails, add a migration: the released ones are frozen."""
    columns = {column.name: column.type for column in host.start().store.db["readings"].columns}
    declared = {field.name: SQL_TYPES[(get_args(field.type) or [field.type])[0]] for field in fields(Reading)}
    assert columns == declared | {"unsent": "INTEGER"}


@pytest.mark.parametrize(
    ("table", "names"),
    [
        ("events", {field.name for field in fields(Event)} | {"unsent"}),
        ("blocks", {field.name for field in fields(Block)}),
        ("waveforms", {field.name for field in fields(Waveform)}),
        ("rollups", {*FROM_READINGS, "time", "sensor", "whole"}),
    ],
)
def test_the_other_tables_match_their_records(host, table, names):
    assert set(host.start().store.db[table].columns_dict) == names | {"id"}


def test_the_first_migration_is_frozen_and_what_it_stored_opens_whole(tmp_path):
    """When the checksum fails, undo the edit and add a migration."""
    assert hashlib.sha256(schema._FIRST_SCHEMA.encode()).hexdigest()[:16] == "b1e411a8dda0f091"
    time = "2027-01-02T03:04:05.678Z"
    with Database(tmp_path / "vibmon.db") as db:
        schema.migrations.apply(db, stop_before=[later.name for later in schema.migrations.pending(db)[1:]])
        flags = {"provisional": 0, "maintenance": 0, "clock_unset": 0}
        db["readings"].insert({"time": time, "sensor": "a", "state": "alarm", "state_code": 5, "health": 0.25} | flags)
        db["events"].insert({"time": time, "sensor": "a", "kind": "model", "state": "ok", "reason": "R", "bands": "[]"})
        db["state"].insert({"sensor": "a", "name": "controls", "value": '{"model": 3, "learning": false}'})
    with open_store(tmp_path) as store:
        expected = Reading(time=time, sensor="a", state=State.ALARM, state_code=5, health=0.25)
        assert list(history.readings(store, Span())) == [vars(expected)]
        assert [(event.kind, event.reason) for event in history.events(store, Span())] == [(EventKind.MODEL, "R")]
        assert controls(store, "a") == Controls(model=3, learning=False)


def test_tables_are_strict_and_the_log_is_write_ahead(host):
    db = host.start().store.db
    assert db.journal_mode == "wal"
    assert db.execute("PRAGMA auto_vacuum").fetchone() == (2,)
    assert all(table.strict for table in db.tables if not table.name.startswith("_"))


@pytest.mark.parametrize("crashed", [False, True])
def test_a_newer_database_is_refused_untouched(host, tmp_path, vibmon, crashed):
    host.start().store.db["_sqlite_migrations"].insert({"migration_set": "vibmon", "name": "9999_later"})
    if not crashed:
        host.stop()
    newer = shutil.copytree(host.folder, tmp_path / "newer")
    before = {path: path.read_bytes() for path in newer.iterdir() if not path.name.endswith("-shm")}
    with Host(newer) as other, pytest.raises(VibmonError, match="newer vibmon"):
        other.start()
    assert "newer vibmon" in vibmon("history", "--data-dir", newer, fails=True).stderr
    assert {path: path.read_bytes() for path in newer.iterdir() if not path.name.endswith("-shm")} == before


numbers = st.floats(allow_nan=False, allow_infinity=False)
names = st.text(min_size=1)


@given(
    st.builds(Reading, sensor=names, state=st.sampled_from(State), health=numbers | st.none(), om=numbers,
              cluster_id=st.integers(-(2**62), 2**62), provisional=st.booleans()),
    st.builds(Event, sensor=names, kind=st.sampled_from(EventKind), reason=st.text(), finding=st.text() | st.none(),
              bands=st.tuples(st.builds(Band, st.just("x"), numbers, numbers, numbers))),
)  # fmt: skip
def test_what_is_stored_comes_back_the_same(tmp_path_factory, reading, event):
    with Host(tmp_path_factory.mktemp("data")) as host:
        reading, event = host.start().add_reading(reading), host.writer.add_event(event)
    with open_store(host.folder) as store:
        assert list(history.readings(store, Span(), reading.sensor)) == [vars(reading)]
        assert history.latest(store, reading.sensor) == reading
        assert list(history.events(store, Span(), event.sensor)) == [event]


def test_the_views_answer_plain_sql(host):
    host.start()
    host.run(30, every_s=10, state=State.STOPPED, rms_g=0.001, health=None, severity=None)
    host.run(90, every_s=10, state=State.ALARM, rms_g=0.5)
    host.writer.add_event(Event(sensor="pump", state=State.ALARM, reason="Louder.", bands=(Band("y", 90, 110, 12.5),)))
    host.wait(600)
    host.stop()
    db = sqlite3.connect(host.folder / "vibmon.db")
    assert db.execute("SELECT day, running_percent, rms_g FROM daily").fetchall() == [("2027-03-01", 75.0, 0.5)]
    assert db.execute("SELECT sensor, state, rms_g FROM latest").fetchall() == [("pump", "alarm", 0.5)]
    assert db.execute("SELECT reason, axis, change_db FROM alarms").fetchall() == [("Louder.", "y", 12.5)]
