"""How fast a backlog drains from SQLite to a Mosquitto on loopback, and what publishing costs without one.

    python benchmarks/backlog.py

A day of one sensor's readings is the usual size; ten days should cost ten times as much and no more.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from broker import Broker
from nodes import Node, made_up_reading
from vibmon.config import StorageConfig
from vibmon.reading import iso_time
from vibmon.store.database import open_store
from vibmon.store.writer import Writer

DAY = 86_400
LIVE_ROUNDS = 60


def store_outage(folder: Path, count: int) -> None:
    Writer(folder, StorageConfig(), ["pump"], publishing=True).close()
    row, first_s = vars(made_up_reading("pump")) | {"unsent": True}, time.time() - count
    with open_store(folder) as store, store.transaction():
        for start in range(0, count, 100):
            store.insert("readings", [row | {"time": iso_time(first_s + start + second)} for second in range(100)])


def drain(folder: Path, broker: Broker, days: int) -> None:
    """The writer commits every eighth tick, as it would with a tick a second."""
    store_outage(folder, days * DAY)
    with Node(folder, broker.address).connect() as node:
        started_s, ticks = time.process_time(), 0
        while ticks % 8 or node.writer.outbox.unsent_readings(1):
            node.now += 1
            node.publisher.tick(node.now)
            ticks += 1
            if ticks % 8 == 0:
                node.writer.commit()
        cpu_s = time.process_time() - started_s
    print(f"{days * DAY:,} readings: {cpu_s:.1f} CPU s, {1e6 * cpu_s / (days * DAY):.0f} µs each, in {ticks:,} ticks")


def live_cost(folder: Path, broker: Broker, sensors: int) -> None:
    """With pauses between the rounds, since the daemon meets each reading with cold caches."""
    names = [f"s{number}" for number in range(sensors)]
    with Node(folder, broker.address, sensors=names).connect() as node:
        cpu_s = 0.0
        for _ in range(LIVE_ROUNDS):
            time.sleep(0.5)
            node.now += 1
            readings = [node.writer.add_reading(made_up_reading(name)) for name in names]
            started_s = time.thread_time()
            for reading in readings:
                node.publisher.reading(reading, node.now)
            node.publisher.tick(node.now)
            cpu_s += time.thread_time() - started_s
    print(f"{sensors} sensors, a reading each and a tick every second: {1e6 * cpu_s / LIVE_ROUNDS:,.0f} µs a second")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, Broker(Path(scratch)) as mosquitto:
        for count in (1, 32):
            live_cost(Path(scratch, f"live-{count}"), mosquitto, count)
        for length in (1, 10):
            drain(Path(scratch, f"{length}-days"), mosquitto, length)
