"""vibmon's speed and memory, beside the scipy and scikit-learn baseline in baseline.py. `make bench` runs it.

Every figure is of the installed command, with its default settings and, unless it says so, a warm Numba cache.
Run it on a quiet machine.
The `memory` row takes five minutes and times nothing, so it runs on another core beside the rows that follow it.
Exits 0 when every goal is met.
"""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its broker, and its stand-in for systemd

import speed_batch
import speed_live
import speed_together
from speed_figures import Figure


def script(name: str) -> Callable[[Path], Iterator[Figure]]:
    """A row that is a script of its own, with its own goals."""

    def row(scratch: Path) -> Iterator[Figure]:
        command = [sys.executable, Path(__file__).with_name(name)]
        done = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, text=True, check=False)
        yield from (Figure(line, "") for line in done.stdout.splitlines())
        yield Figure(name, "", "as it states", done.returncode == 0)

    return row


ROWS = {
    "live": speed_live.beside_the_baseline,
    "frames": speed_live.fast_frames,
    "many": speed_live.many_sensors,
    "together": speed_together.life_cycle,
    "start": speed_live.start,
    "help": speed_batch.help_text,
    "memory": script("million.py"),
    "score": speed_batch.score,
    "clusterer": script("clusterer.py"),
    "train": speed_batch.train,
    "storage": script("storage.py"),
    "report": script("inspection.py"),
    "serve": script("serve.py"),
    "faults": speed_live.sensor_faults,
}


def run(row: str) -> bool:
    with TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:  # /tmp may be in memory
        figures = list(ROWS[row](Path(scratch)))
    print("".join(f"{row:10}{figure}\n" for figure in figures), flush=True)
    return all(figure.met for figure in figures)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default, all of: {', '.join(ROWS)}")
    rows = parser.parse_args().rows or ROWS
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n", flush=True)
    with ThreadPoolExecutor() as beside:
        met = [beside.submit(run, row) if row == "memory" else run(row) for row in rows]
    return all(each if isinstance(each, bool) else each.result() for each in met)


if __name__ == "__main__":
    sys.exit(not main())
