"""Time and memory of `vibmon report`, `map` and `cluster` on large inputs, and the size of a year's report.

    python benchmarks/inspection.py

The history is a time-lapse: the real pipeline judges a simulated pump, and its windows are stored minutes apart.
Exits 0 when the goals are met.
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vibmon.config import Alerts, SensorConfig
from vibmon.daemon.waveform import Recorder
from vibmon.learning.blocks import BlockKeeper
from vibmon.learning.models import starting_model
from vibmon.monitor.pipeline import Pipeline
from vibmon.reading import FLAGGED
from vibmon.sensors.simulator import BPFI, BPFO, Conditions, Motor
from vibmon.store.database import NODE

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from stored import Host

VIBMON = Path(sys.executable).with_name("vibmon")
RATE_HZ = 3200
SPEEDS_RPM = (1500, 1100)
SHIFT_WINDOWS = 320  # between changes of speed; every fifth shift is a stop
WEAR_FROM = 0.6  # of the history
MAX_REPORT_S, MAX_REPORT_MB = 6, 5


def measured(*words: object) -> tuple[float, float]:
    """CPU seconds and peak MiB of the installed command. It starts from a small process, whose memory it inherits."""
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    cpu_s, kib = subprocess.check_output([sys.executable, "-c", probe, VIBMON, *map(str, words)]).split()
    return float(cpu_s), int(kib) / 1024


def train(folder: Path, window_s: float) -> Path:
    motor, recording, model = Motor(RATE_HZ, seed=1), folder / "healthy.npy", folder / f"{window_s}.npz"
    np.save(recording, np.concatenate([motor.run(Conditions(rpm=rpm), 300) for rpm in SPEEDS_RPM * 2]))
    measured("train", recording, "--rate", RATE_HZ, "--window", window_s, "--out", model)
    return model


def time_lapse(folder: Path, model: Path, sensors: Sequence[str], days: float, windows: int, wear: float) -> None:
    """A store whose last `days` hold `windows` windows of each sensor, and whose bearings reach `wear` at the end."""
    config = folder.with_suffix(".toml")
    machine = f"machine = {{rpm = {SPEEDS_RPM[0]}, bpfo = {BPFO}, bpfi = {BPFI}}}\nalerts.iso_class = 'medium-rigid'"
    config.write_text("".join(f'[[sensor]]\nname = "{name}"\nport = "{name}"\n{machine}\n' for name in sensors))
    with Host(folder, wall_s=time.time() - days * 86_400) as host:
        store = host.start(sensors)
        store.save_state(NODE, "config_path", str(config))
        channels = []
        for name in sensors:
            number, loaded = starting_model(store, SensorConfig(name=name, port=name, model=model))
            pipeline = Pipeline(loaded.settings, loaded, Alerts(), name, number)
            channels.append((pipeline, BlockKeeper(store, name, loaded.settings, 0), Recorder(store, loaded.settings)))
        motor = Motor(RATE_HZ, seed=2)
        for window in range(windows):
            host.wait(days * 86_400 / windows)
            rpm = (SPEEDS_RPM[0], SPEEDS_RPM[0], SPEEDS_RPM[1], SPEEDS_RPM[0], 0)[
                (window - windows) // SHIFT_WINDOWS % 5 - 1
            ]
            worn = wear * max(0, (window / windows - WEAR_FROM) / (1 - WEAR_FROM)) ** 2
            samples = motor.run(Conditions(rpm=rpm, outer_race=worn), loaded.settings.window_s)
            for pipeline, keeper, recorder in channels:
                (step,) = pipeline.feed(samples)
                keeper.add(step, reading := store.add_reading(step.reading))
                if step.running:
                    recorder.add(step.samples, reading, step.suspect)
                else:
                    recorder.cut()
                if step.event and (event := store.add_event(step.event)).state in FLAGGED:
                    recorder.keep_around(event)
            if window % 100 == 0:
                store.tick()
        store.tick()


def main(scratch: Path) -> bool:
    met, page, model = True, scratch / "report.html", train(scratch, 1.0)
    time_lapse(year := scratch / "year", model, ["pump"], days=365, windows=365 * 144, wear=0.3)
    measured("report", "--data-dir", year, "--out", page)  # fills the caches of Numba and matplotlib
    for options in (["--since", "7d"], []):
        cpu_s, mib = measured("report", "--data-dir", year, "--out", page, *options)
        megabytes = page.stat().st_size / 1e6
        print(f"report on {'a week' if options else 'a year'}: {cpu_s:.1f} s, {mib:.0f} MiB, {megabytes:.1f} MB")
        met &= cpu_s < MAX_REPORT_S and megabytes < MAX_REPORT_MB

    time_lapse(site := scratch / "site", model, [f"pump {n}" for n in range(8)], days=365, windows=10_000, wear=0.3)
    cpu_s, mib = measured("report", "--data-dir", site, "--out", page)
    print(f"report on a year of 8 sensors: {cpu_s:.1f} s, {mib:.0f} MiB, {page.stat().st_size / 1e6:.1f} MB")
    met &= cpu_s < MAX_REPORT_S

    short, minutes = train(scratch, 0.125), Motor(RATE_HZ, seed=3).run(Conditions(), 125)
    for windows in (10_000, 100_000):
        np.save(recording := scratch / "long.npy", np.tile(minutes, (windows // 1000, 1)))
        for command, out in ("map", scratch / "map.png"), ("report", page):
            cpu_s, mib = measured(command, recording, "--model", short, "--out", out)
            print(f"{command} on a recording of {windows:,} windows: {cpu_s:.1f} s, {mib:.0f} MiB")

    for rows in (100_000, 1_000_000):
        np.savetxt(table := scratch / "table.csv", np.resize(minutes[:, 0], rows), "%.5f")
        cpu_s, mib = measured("cluster", table, "--streaming-window", 25, "--format", "csv")
        print(f"cluster on {rows:,} rows in windows of 25, autotuned: {cpu_s:.1f} s, {mib:.0f} MiB")
    return met


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
