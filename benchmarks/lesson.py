"""The training child's peak memory and CPU time, on an hour, a week and ten weeks of stored running."""

import os
import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from vibmon.config import LearningConfig
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.learning.blocks import DENSE_BLOCKS, KEEP_ONE_IN
from vibmon.learning.child import Child
from vibmon.learning.lesson import Assignment, take_lesson
from vibmon.learning.progress import Progress
from vibmon.reading import State, iso_time
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.controls import Controls, controls, keep_controls
from vibmon.store.database import Store
from vibmon.store.records import BLOCK_WINDOWS, Block

SETTINGS = FeatureSettings(3200, 1.0, 3)
HOURS = (1, 24, 168, 1680)
SPEEDS_RPM = (1100, 1485, 1750)


def windows_at(rpm: float) -> Floats:
    samples = Motor(SETTINGS.rate_hz, seed=round(rpm)).run(Conditions(rpm=rpm), 600)
    return np.array([window.features for window in Extractor(SETTINGS).feed(samples)])


def store_running(store: Store, serials: range, pools: list[Floats]) -> None:
    generator = np.random.default_rng(serials.start)
    with store.transaction():
        for serial in serials:
            if serial <= DENSE_BLOCKS or serial % KEEP_ONE_IN == 0:
                features = generator.choice(pools[serial // 64 % len(pools)], BLOCK_WINDOWS).astype("<f2").tobytes()
                block = Block(
                    time=iso_time(serial * BLOCK_WINDOWS),
                    sensor="pump",
                    key=SETTINGS.key,
                    state=State.OK,
                    maintenance=False,
                    windows=BLOCK_WINDOWS,
                    features=features,
                    serial=serial,
                )
                store.insert("blocks", [vars(block)])


def measured(assignment: Assignment) -> tuple[int | None, float, float]:
    """In the child: its model's number, its peak in MiB and its CPU seconds."""
    outcome = take_lesson(assignment)
    (peak,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    used = resource.getrusage(resource.RUSAGE_SELF)
    return outcome and outcome.model, int(peak.split()[1]) / 1024, used.ru_utime + used.ru_stime


def main() -> None:
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # as `vibmon` sets them
    pools, progress, serial = list(map(windows_at, SPEEDS_RPM)), Progress(), 0
    plan = LearningConfig(days=100)
    with tempfile.TemporaryDirectory() as name, Store(Path(name)) as store:
        keep_controls(store, "pump", Controls())
        for hours in HOURS:
            serials = range(serial + 1, (serial := hours * 3600 // BLOCK_WINDOWS) + 1)
            store_running(store, serials, pools)
            progress.watch(len(serials) * BLOCK_WINDOWS)
            progress.ran(len(serials) * BLOCK_WINDOWS, novel=False)
            told = controls(store, "pump")
            task = Assignment(store.folder, "pump", SETTINGS, False, plan, progress, told, range(1, serial + 1))
            model, peak_mib, cpu_s = Child(partial(measured, task)).future.result()
            progress.record(progress.attempt(serial, model))
            print(f"{hours:5} h of running: model {model}, peak {peak_mib:.0f} MiB resident, {cpu_s:.1f} s of CPU")


if __name__ == "__main__":
    main()
