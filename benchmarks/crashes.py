"""`kill -9` at random moments: while the daemon runs, while it makes or migrates its database, and while it trains.

    python benchmarks/crashes.py [KILLS]

After each kill the database and every model must open, every event that the broker had must be stored, and of the
readings that it had, at most the last ten seconds may be missing. Exits 0 if that always held.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from broker import Broker
from running import RATE_HZ, Daemon, Sensor, children, write_config
from vibmon.daemon.warmup import pretrained_model
from vibmon.monitor.model import Model
from vibmon.reading import epoch_s
from vibmon.store import history
from vibmon.store.database import open_store
from vibmon.store.models import list_models
from vibmon.store.span import Span

MAX_LOSS_S = 10
RELEASE = Path(__file__).parents[1] / "tests/store/release-0.1.0.tar.xz"
chance = random.Random(0)


def is_training(daemon: Daemon) -> bool:
    with suppress(OSError):  # a child has just ended
        return any(b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children(daemon.process.pid))
    return False


def while_running(daemon: Daemon, pump: Sensor) -> None:
    daemon.start()
    chance.choice([pump.mend, pump.unplug, lambda: pump.change(outer_race=chance.choice([0, 0.8]))])()
    time.sleep(chance.choice([chance.uniform(0, 1), chance.uniform(0, 12)]))


def while_migrating(daemon: Daemon, pump: Sensor) -> None:
    """A new folder, or one with the last release's database, less the sensors' states that go with its models."""
    shutil.rmtree(daemon.data_dir, ignore_errors=True)
    if upgrading := chance.random() < 0.5:
        subprocess.run(["tar", "-xf", RELEASE, "-C", daemon.data_dir.parent, "data/vibmon.db"], check=True)
        with closing(sqlite3.connect(daemon.data_dir / "vibmon.db")) as db:
            db.executescript("DELETE FROM state; UPDATE events SET unsent = 0")
    daemon.start(ready=False)
    first_sign = daemon.data_dir / ("vibmon.db-wal" if upgrading else "vibmon.db")
    while not first_sign.exists() and daemon.process.poll() is None:
        time.sleep(0.0005)
    time.sleep(chance.expovariate(1 / 0.02))


def while_training(daemon: Daemon, pump: Sensor) -> None:
    """Half of these fall as the new model is written."""
    daemon.start()
    daemon.wait_for(lambda: is_training(daemon), 600)
    files, deadline = set(daemon.data_dir.glob("models/*")), time.monotonic() + chance.choice([chance.random(), 60])
    while time.monotonic() < deadline and is_training(daemon) and set(daemon.data_dir.glob("models/*")) == files:
        time.sleep(0.001)
    time.sleep(chance.expovariate(1 / 0.01))


def kill_all(daemon: Daemon) -> None:
    """The training child goes too, as it does under systemd."""
    for child in children(daemon.process.pid):
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    daemon.kill()


def check(daemon: Daemon, messages: list) -> float:
    """Returns the seconds of readings that were lost."""
    assert "Traceback" not in daemon.log, daemon.log
    assert not list(daemon.data_dir.rglob("*.damaged-*"))
    with open_store(daemon.data_dir) as store:
        assert store.db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for entry in (entry for sensor in ("pump", "fan") for entry in list_models(store.folder, sensor)):
            Model.load(entry.path)
        events = {(event.time, event.reason) for event in history.events(store, Span())}
        readings = set(store.db.execute("SELECT time, sensor FROM readings"))
    heard = {
        kind: [json.loads(each.payload) for each in messages if each.topic.endswith(kind)]
        for kind in ("/event", "/reading")
    }
    assert {(event["time"], event["reason"]) for event in heard["/event"]} <= events
    missing_s = [epoch_s(each["time"]) for each in heard["/reading"] if (each["time"], each["sensor"]) not in readings]
    return max(missing_s) - min(missing_s) if missing_s else 0.0


def main(scratch: Path, kills: int) -> bool:
    pump = {"name": "pump", "port": scratch / "pump", "model": pretrained_model()}
    fan = {"name": "fan", "port": scratch / "fan", "rate_hz": RATE_HZ, "window_s": 0.064}
    round_of_kills = [while_migrating] * 3 + [while_training] * 2 + [while_running] * 5
    counts, worst_s = Counter(), 0.0
    with (
        Broker(scratch) as broker,
        broker.subscribe("vibmon/#") as heard,
        Sensor(pump["port"], rate_hz=3200) as pump_sensor,
        Sensor(fan["port"]),
    ):
        settings = {"mqtt": {"broker": broker.address}, "learning": {"provisional_h": 8 / 3600}}
        daemon = Daemon(scratch / "data", "--config", write_config(scratch / "vibmon.toml", pump, fan, **settings))
        for number in range(kills):
            moment = round_of_kills[number % len(round_of_kills)]
            try:
                moment(daemon, pump_sensor)
                assert daemon.process.poll() is None, daemon.log
                kill_all(daemon)
            finally:
                daemon.kill()
            time.sleep(0.3)  # for the last messages to arrive
            worst_s = max(worst_s, check(daemon, heard.messages[:]))
            heard.messages.clear()
            counts[moment.__name__.replace("_", " ")] += 1
    print(f"{kills} kills: {', '.join(f'{count} {name}' for name, count in counts.items())}")
    print(f"the database and models always opened, no event was lost, and at most {worst_s:.1f} s of readings were")
    return worst_s <= MAX_LOSS_S


if __name__ == "__main__":
    with TemporaryDirectory(dir=".") as scratch:
        sys.exit(not main(Path(scratch).absolute(), int(sys.argv[1]) if sys.argv[1:] else 100))
