"""CPU time and peak memory of `vibmon info` for each kind of file, at a usual length and at ten times that.

python benchmarks/files.py
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

RATE_HZ = 3200
VIBMON = Path(sys.executable).with_name("vibmon")

# A child inherits its parent's peak memory, so a small process stands between this one and the command.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def table(samples: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(samples, ["x", "y", "z"]).with_columns(time=pl.int_range(pl.len()) / RATE_HZ)


def dated(path: Path, samples: np.ndarray) -> None:
    times = datetime(2026, 1, 1) + pl.duration(microseconds=(1e6 * pl.col("time")).cast(int))
    table(samples).with_columns(time=times).write_csv(path)


def labelled(path: Path, samples: np.ndarray) -> None:
    table(samples).select(pl.format("ax: {} ay: {} az: {}", "x", "y", "z")).write_csv(path, include_header=False)


def edge_impulse(path: Path, samples: np.ndarray) -> None:
    sensors = [{"name": name, "units": "g"} for name in "xyz"]
    payload = {"interval_ms": 1000 / RATE_HZ, "sensors": sensors, "values": samples.tolist()}
    path.write_text(json.dumps({"payload": payload}))


WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    "array.npy": lambda path, samples: np.save(path, samples.astype(np.float32)),
    "float.wav": lambda path, samples: soundfile.write(path, samples, RATE_HZ, "FLOAT"),
    "seconds.csv": lambda path, samples: table(samples).write_csv(path),
    "dates.csv": dated,
    "labels.txt": labelled,
    "table.parquet": lambda path, samples: table(samples).write_parquet(path),
    "edge.json": edge_impulse,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="the usual length")
    usual_s = parser.parse_args().seconds
    print(f"{'file':14} {'seconds':>8} {'MB':>7} {'CPU s':>7} {'peak MiB':>9}")
    for name, write in WRITERS.items():
        for seconds in (usual_s, 10 * usual_s):
            samples = np.random.default_rng(0).normal([0, 0, 1], 0.1, (seconds * RATE_HZ, 3)).round(4)
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), samples)
                command = [VIBMON, "info", path, "--unit", "g", "--rate", str(RATE_HZ), "--format", "json"]
                read, used = subprocess.check_output([sys.executable, "-c", METER, *command], text=True).splitlines()
                if json.loads(read)["samples"] != len(samples):
                    sys.exit(f"{name} was misread: {read}")
                cpu_s, peak_mib = map(float, used.split())
                print(f"{name:14} {seconds:8} {path.stat().st_size / 1e6:7.0f} {cpu_s:7.2f} {peak_mib:9.0f}")


if __name__ == "__main__":
    main()
