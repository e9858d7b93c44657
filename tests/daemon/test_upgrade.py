"""What release 0.1.0 stored opens whole, and the same machines get the same verdicts.

Its daemon watched three simulated motors: `pump`, whose imbalance has raised an alarm that was acknowledged; `blower`,
which is healthy; and `fan`, which is still learning and has a provisional model.
"""

import sqlite3
import subprocess
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import tomlkit

from running import Daemon, Sensor

RELEASE = Path(__file__).parents[1] / "store/release-0.1.0.tar.xz"
NAMES = ("pump", "blower", "fan")
TABLES = ("readings", "events", "blocks", "waveforms")


def rows(database, table):
    with closing(sqlite3.connect(database)) as db:
        db.row_factory = sqlite3.Row
        return list(map(dict, db.execute(f"SELECT * FROM {table} ORDER BY rowid")))


@pytest.mark.parametrize("source", ["folder", "backup"])
def test_the_last_releases_data_opens_whole_and_gives_the_same_verdicts(tmp_path, vibmon, source):
    subprocess.run(["tar", "-xf", RELEASE, "--no-same-owner", "-C", tmp_path], check=True)
    folder, config, old = tmp_path / "data", tmp_path / "vibmon.toml", tmp_path / "data/vibmon.db"
    if source == "backup":
        with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
            old = backup.extract("vibmon.db", tmp_path / "packed")
        folder, config = tmp_path / "restored", tmp_path / "restored/vibmon.toml"
        vibmon("restore", tmp_path / "backup.zip", "--data-dir", folder)
    before = {table: rows(old, table) for table in TABLES}
    assert all(before.values())
    assert "Parts are ordered" in vibmon("events", "--data-dir", folder).stdout
    assert "shakes harder" in vibmon("status", "--data-dir", folder).stdout
    for table in TABLES:
        after = rows(folder / "vibmon.db", table)
        assert [{name: row[name] for name in before[table][0]} for row in after] == before[table]

    settings = tomlkit.parse(config.read_text())
    with ExitStack() as stack:
        for seed, sensor in enumerate(settings["sensor"], 1):
            sensor["port"] = str(tmp_path / sensor["name"])
            played = stack.enter_context(Sensor(tmp_path / sensor["name"], seed=seed))
            played.change(imbalance=sensor["name"] == "pump")
        config.write_text(tomlkit.dumps(settings))
        daemon = stack.enter_context(Daemon(folder, "--config", config))
        daemon.wait_for(lambda: all(each["run_h"] * 3600 > 6 for each in daemon.snapshots().values()))
        pump, blower, fan = map(daemon.snapshots().get, NAMES)
        daemon.stop()

    verdicts = [(each["reading"]["state"], each["reading"]["model"]) for each in (pump, blower, fan)]
    assert verdicts == [("alarm", 1), ("ok", 2), ("ok", 3)]
    assert pump["acknowledgement"]["condition"] == "alarm" and "shakes harder" in pump["alarm"]["event"]["reason"]
    assert fan["reading"]["provisional"] and fan["learning"]["running_h"] * 3600 > 30
    new_readings = rows(folder / "vibmon.db", "readings")[len(before["readings"]) :]
    conditions = {(each["sensor"], each["condition"]) for each in new_readings}
    assert conditions == {("pump", "alarm"), ("blower", "ok"), ("fan", "ok")}
    new_events = rows(folder / "vibmon.db", "events")[len(before["events"]) :]
    assert [each for each in new_events if each["kind"] in ("condition", "worsened", "model")] == []
