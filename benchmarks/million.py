"""The daemon's memory over a million one-second windows, which are nearly twelve days.

    python benchmarks/million.py [WINDOWS]

This process is the real daemon, with its store and a Mosquitto. Only the port and the clock are replaced: each turn
of the loop is handed the next seconds of a motor that runs, wears, is mended and stops, and time moves on as far.
Exits 0 if memory stays under the goal, and flat after the first fifth.
"""

import logging
import os
import signal
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from broker import Broker
from running import memory_mib
from vibmon.daemon import channel, loop
from vibmon.daemon.settings import Settings
from vibmon.daemon.signals import Signals
from vibmon.daemon.warmup import pretrained_model, warm_up
from vibmon.sensors.links import Delivery
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.database import open_store

WINDOWS = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
TURN_S = 4
DAY = [(Conditions(), 70_000), (Conditions(outer_race=0.8), 400), (Conditions(), 8000), (Conditions(rpm=0), 8000)]
GOAL_MIB, FLAT_MIB = 200, 3

signals, marks_mib, skipped_s = Signals(), [], 0


class Replay:
    """Stands in for a `Link`."""

    def __init__(self, sensor, rate_hz, axes, reader):
        self._turns = self._day_after_day(rate_hz)

    def wake_for(self, samples):
        pass

    def quality(self):
        return None

    def close(self):
        return []

    def _day_after_day(self, rate_hz):
        for conditions, seconds in cycle(DAY):
            samples = Motor(rate_hz, seed=1).run(conditions, 5 * TURN_S)
            turns = cycle(samples.reshape(5, -1, 3))
            yield from (next(turns).copy() for _ in range(seconds // TURN_S))

    def poll(self):
        global skipped_s
        skipped_s += TURN_S
        if skipped_s >= (len(marks_mib) + 1) * WINDOWS / 10:
            marks_mib.append(memory_mib(os.getpid()))
        if skipped_s >= WINDOWS:
            signal.raise_signal(signal.SIGTERM)
        return [Delivery(time.monotonic(), next(self._turns))]


def hurried(clock):
    return lambda: clock() + skipped_s


def main(scratch: Path) -> bool:
    logging.disable(logging.WARNING)
    sensor = {"port": "replayed", "model": pretrained_model(), "machine": {"rpm": 1500, "bpfo": 3.585}}
    with (
        Broker(scratch) as broker,
        patch.object(channel, "Link", Replay),
        patch.object(loop, "LONGEST_SLEEP_S", 0),
        patch.object(time, "time", hurried(time.time)),
        patch.object(time, "monotonic", hurried(time.monotonic)),
    ):
        settings = Settings(top={"data_dir": scratch}, mqtt={"broker": broker.address}, sensor=sensor)
        warm_up()
        loop.run_daemon(settings, settings.load(), signals)
    with open_store(scratch) as store:
        stored, sent = store.db.execute("SELECT count(*), sum(NOT unsent) FROM readings").fetchone()
    growth_mib = max(marks_mib[2:]) - marks_mib[1]
    print(f"{stored:,} windows stored and {sent:,} published, in {time.process_time():.0f} s of CPU")
    print(f"MiB after each tenth: {' '.join(f'{mark:.1f}' for mark in marks_mib)}")
    print(f"growth after the first fifth: {growth_mib:.1f} MiB")
    return stored >= WINDOWS and max(marks_mib) < GOAL_MIB and growth_mib < FLAT_MIB


if __name__ == "__main__":
    with TemporaryDirectory(dir=".") as scratch:
        sys.exit(not main(Path(scratch)))
