"""What the store writes in a day, and how fast commands answer on a year of it.

    python benchmarks/storage.py [FOLDER]

FOLDER must lie on a real disk. The writer runs on a simulated clock, in the steady state: it prunes as much as it
adds. Its files are flushed every 30 simulated seconds, as Linux would, and the kernel counts the bytes.
"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from vibmon.config import StorageConfig
from vibmon.features.settings import FeatureSettings
from vibmon.learning.blocks import KEEP_ONE_IN
from vibmon.reading import Reading, State, iso_time
from vibmon.store import retention, writer
from vibmon.store.database import Store
from vibmon.store.records import READING_COLUMNS, Block
from vibmon.store.rollups import FROM_READINGS, PERIOD_S, period_of, roll_up

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stored import Host

DAY_S = 86_400
MEASURED_S = 4 * 3600
BLOCK_BYTES = 16 * 2 * FeatureSettings(3200, 1.0, 3).size
SNAPSHOT_BYTES, MEMORY_BYTES = 4500, 6600
WAVEFORM_BYTES = 8 * 3200 * 3 * 4
MAX_MB_A_DAY = 200
MAX_ANSWER_S = 0.5


def reading(sensor: str) -> Reading:
    reals = ("health", "health_signal", "health_residual", "severity", "om", "rms_g", "peak_g", "kurtosis")
    values = {name: random.random() for name in (*reals, "velocity_mm_s", "speed_rpm")}
    values |= {name: random.randrange(1000) for name in ("cluster_id", "ri", "si", "fi", "di", "ni", "ns")}
    return Reading(sensor=sensor, state=State.OK, state_code=2, condition=State.OK, mode=1, model=9, **values)


def written_bytes() -> int:
    return int(dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["write_bytes"])


def flush(folder: Path) -> None:
    """In another process: closing a database's file here would drop this process's locks on it."""
    subprocess.run(["sync", "--data", *folder.glob("vibmon.db"), *folder.glob("vibmon.db-wal")], check=True)


def megabytes_a_day(folder: Path, sensors: list[str], broker_up: bool) -> tuple[float, float]:
    """Megabytes written a day, and microseconds of CPU a window, for each sensor."""
    with Host(folder, wall_s=time.time()) as host, patch.object(retention, "BLOCK_THINNING", ((200, 8),)):
        store = host.start(sensors, whole_days=1 / 24)
        for second in range(-3600, MEASURED_S):
            host.wait(1)
            if second == 0:
                before, cpu_s = written_bytes(), time.process_time()
            for sensor in sensors:
                stamped = store.add_reading(reading(sensor))
                store.outbox.mark_due(stamped)
                if second % (16 * KEEP_ONE_IN) == 0:
                    features = os.urandom(BLOCK_BYTES)
                    about = {"time": store.now(), "sensor": sensor, "key": "k", "state": State.OK, "maintenance": False}
                    store.add_block(Block(**about, windows=16, serial=second // 16, features=features))
                if second % 60 == 0:
                    store.save_state(sensor, "snapshot", os.urandom(SNAPSHOT_BYTES // 2).hex())
                    store.save_state(sensor, "memory", os.urandom(MEMORY_BYTES // 2).hex())
            store.tick()
            if broker_up:
                store.outbox.mark_sent(store.outbox.unsent_readings(100))
            if second % 30 == 0:
                flush(folder)
        megabytes, cpu_s = (written_bytes() - before) / 1e6, time.process_time() - cpu_s
    waveform_mb = 2 * WAVEFORM_BYTES / 1e6  # the daily one, to the log and then to the file
    return megabytes * DAY_S / MEASURED_S / len(sensors) + waveform_mb, cpu_s * 1e6 / MEASURED_S / len(sensors)


def fill_a_year(folder: Path) -> None:
    """Thirty days of whole readings, and roll-ups back to a year."""
    filling = writer.Writer(folder, StorageConfig(), ["pump"], publishing=False)
    newest = filling.add_reading(reading("pump"))
    filling.close()
    now_s = time.time()
    with Store(folder) as store, store.transaction():
        store.db.execute(
            "WITH RECURSIVE ago(s) AS (SELECT :span UNION ALL SELECT s - 1 FROM ago WHERE s > 1) "
            f"INSERT INTO readings ({READING_COLUMNS}) SELECT strftime('%Y-%m-%dT%H:%M:%fZ', :time, -s || ' seconds'), "
            f"{', '.join(':' + name for name in vars(newest) if name != 'time')} FROM ago",
            vars(newest) | {"span": 30 * DAY_S},
        )
        for ago_s in range(30 * DAY_S, 0, -PERIOD_S):
            roll_up(store, period_of(iso_time(now_s - ago_s)))
        columns = ", ".join(FROM_READINGS)
        for ago_s in range(365 * DAY_S, 30 * DAY_S, -PERIOD_S):
            store.db.execute(
                f"INSERT INTO rollups (time, sensor, whole, {columns}) SELECT ?, sensor, 0, {columns} FROM rollups "
                "WHERE id = 9",
                [period_of(iso_time(now_s - ago_s))],
            )


def answer_s(*words: object) -> float:
    """The best of five runs of the installed command."""
    runs = []
    for _ in range(5):
        start_s = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("vibmon"), *words], check=True, capture_output=True)
        runs.append(time.perf_counter() - start_s)
    return min(runs)


def main(scratch: Path) -> bool:
    met = True
    for sensors, broker_up in ((1, True), (1, False), (8, True)):
        names = [f"pump {number}" for number in range(sensors)]
        megabytes, cpu_us = megabytes_a_day(scratch / f"{sensors}-{broker_up}", names, broker_up)
        print(f"{sensors} sensor(s), broker {'up' if broker_up else 'down'}: ", end="")
        print(f"{megabytes:.0f} MB a day and {cpu_us:.0f} µs a window for each")
        met &= 0 < megabytes <= MAX_MB_A_DAY
    fill_a_year(year := scratch / "year")
    with Store(year) as store:
        print(f"a year without features: {retention.size_mb(store):.0f} MB")
    for words in (["status"], ["history", "--since", "1h"]):
        seconds = answer_s(*words, "--data-dir", year)
        print(f"vibmon {' '.join(words)}: {seconds:.2f} s")
        met &= seconds < MAX_ANSWER_S
    return met


if __name__ == "__main__":
    with TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else ".") as scratch:
        sys.exit(not main(Path(scratch)))
