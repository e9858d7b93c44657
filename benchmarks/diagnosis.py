"""How `diagnose` holds up away from its usual input: shorter, slower, off speed, on a drive and on other machines.

python benchmarks/diagnosis.py [--recordings DIR] [TABLE ...]

The tables are bearings, speed, shaft and timings. Without the public recordings only the simulator's rows are printed.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from vibmon.analysis.diagnosis import Baseline, diagnose, find_speed
from vibmon.config import Machine
from vibmon.sensors.simulator import Conditions, Motor

Trial = tuple[np.ndarray, float, Machine, str]  # samples, rate, description, the true fault
SpeedTrial = tuple[np.ndarray, float, Machine, float]  # the last is the true rpm

BEARING_6205 = {"bpfo": 3.585, "bpfi": 5.415, "bsf": 2.357, "ftf": 0.3983}
IMS = Machine(rpm=2000, bpfo=7.09, bpfi=8.91, bsf=4.2, ftf=0.443)
UESTC_RPM = (800, 1000, 1200, 1400)
# Recordings with sound bearings, and the shaft speed: as published, or assumed for the gearbox and fans.
SOUND = {"cwru/normal-0hp": 1797, "cwru/normal-2hp": 1750, "small-fan/1-vd1-on": 600, "ceiling-fan/high": 200}
SOUND |= {f"uestc/normal-{rpm}": rpm for rpm in UESTC_RPM}
SOUND |= {f"gearbox/{teeth}-{load}": 1800 for teeth in ("healthy", "broken") for load in (0, 50, 90)}
SIMULATED_FAULTS = ("none", "imbalance", "looseness", "outer_race", "inner_race")
SHAFT_FAULTS = ("none", "imbalance", "misalignment", "looseness")


def load(path: Path) -> tuple[np.ndarray, float]:
    with np.load(path.with_suffix(".npz")) as file:
        return (file["counts"] * file["g_per_count"]).astype(np.float32), float(file["rate_hz"])


def listed(root: Path, kind: str, rig: str = "") -> list[dict[str, Any]]:
    return [case for case in json.loads((root / "cases.json").read_text())[kind] if case["recording"].startswith(rig)]


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def row(label: str, *cells: object) -> None:
    print(f"| {label} | {' | '.join(map(str, cells))} |", flush=True)


def tally(label: str, trials: Iterable[Trial], baselines: Mapping[float, Baseline] | None = None) -> None:
    """`baselines` are by rpm, and the nearest is taken."""
    counts: Counter[str] = Counter()
    for samples, rate_hz, machine, truth in trials:
        baseline = baselines[min(baselines, key=lambda rpm: abs(rpm - machine.rpm))] if baselines else None
        found = diagnose(samples, rate_hz, machine, baseline=baseline)
        said = found.bearing_fault
        if truth == "none":
            counts["wrong" if found.bearing_damage else "right"] += 1
        elif machine.bpfo or not found.damage:
            counts["right" if said == truth else "unnamed" if said == "none" else "wrong"] += 1
        else:
            counts["right" if found.damage.likelier_race == truth else "wrong"] += 1
    row(label, counts["right"], counts["unnamed"], counts["wrong"])


def any_bearing(rpm: float, random: np.random.Generator) -> Machine:
    size = random.uniform(0.12, 0.3)
    return Machine(rpm=rpm, balls=int(random.integers(7, 17)), ball_diameter_mm=size, pitch_diameter_mm=1)


def seeded(root: Path, rig: str, seconds: float = 4, to_hz: int | None = None, speed: float = 1) -> Iterator[Trial]:
    """The race faults of one rig."""
    for case in listed(root, "diagnosis", rig):
        if case["fault"].endswith("race"):
            samples, stored_hz = load(root / case["recording"])
            ratio = Fraction(to_hz or round(stored_hz), round(stored_hz))
            samples = resample_poly(samples[: round(seconds * stored_hz)], ratio.numerator, ratio.denominator)
            yield samples, to_hz or stored_hz, Machine(rpm=case["rpm"] * speed, **case["orders"]), case["fault"]


def blind(trials: Iterable[Trial]) -> Iterator[Trial]:
    return ((samples, rate_hz, Machine(rpm=machine.rpm), truth) for samples, rate_hz, machine, truth in trials)


def misstated(trials: Iterable[Trial]) -> Iterator[Trial]:
    """With the speed at which the other race fits exactly."""
    for samples, rate_hz, machine, truth in trials:
        ratio = (machine.bpfo / machine.bpfi) ** (1 if truth == "outer_race" else -1)
        yield samples, rate_hz, machine.model_copy(update={"rpm": machine.rpm * ratio}), truth


def uestc(root: Path) -> Iterator[Trial]:
    for fault, rpm in product(("inner_race", "outer_race"), UESTC_RPM):
        yield *load(root / f"uestc/{fault}-{rpm}"), Machine(rpm=rpm), fault


def ims(path: Path, snapshot_s: float, snapshots: range, truth: str) -> Iterator[Trial]:
    samples, rate_hz = load(path)
    for snapshot in samples.reshape(-1, round(snapshot_s * rate_hz), 1)[snapshots]:
        yield snapshot, rate_hz, IMS, truth


def sound_bearings(root: Path) -> Iterator[Trial]:
    random = np.random.default_rng(11)
    for name, rpm in SOUND.items():
        samples, rate_hz = load(root / name)
        for seconds, _ in product((0.5, 1, 4, 12), range(4)):
            length = min(round(seconds * rate_hz), len(samples))
            start = random.integers(len(samples) - length + 1)
            machine = any_bearing(rpm * random.uniform(0.97, 1.03), random)
            yield samples[start : start + length], rate_hz, machine, "none"


def simulated(truth: str, any_orders: bool = False, **faults: float) -> Iterator[Trial]:
    random = np.random.default_rng(2)
    for build, (rate_hz, seconds, axes, _) in enumerate(product((3200, 8000), (1, 4, 10), (1, 3), range(2))):
        rpm = random.uniform(700, 3000)
        samples = Motor(rate_hz, seed=build, build=build).run(Conditions(rpm=rpm, **faults), seconds)[:, :axes]
        rpm *= random.uniform(0.97, 1.03)
        yield samples, rate_hz, any_bearing(rpm, random) if any_orders else Machine(rpm=rpm, **BEARING_6205), truth


def sweeping(rpm_s: float) -> Iterator[Trial]:
    for build, fault in enumerate(("outer_race", "inner_race") * 10, 100):
        motor = Motor(3200, seed=build, build=build)
        motor.run(Conditions(rpm=800), 1)
        samples = motor.run(Conditions(rpm=1500, ramp_rpm_s=rpm_s, **{fault: 1}), 12)
        yield samples, 3200, Machine(rpm=1500, min_rpm=600, **BEARING_6205), fault


def bearings(root: Path | None) -> None:
    heading("input", "right", "unnamed", "wrong")
    if root:
        for rig in ("cwru", "adi"):
            tally(f"{rig.upper()}, as recorded", seeded(root, rig))
            sound = [case for case in listed(root, "diagnosis", rig) if case["fault"] == "none"]
            baselines = {case["rpm"]: Baseline(*load(root / case["recording"])) for case in sound}
            tally(f"{rig.upper()}, with a baseline", seeded(root, rig), baselines)
            tally(f"{rig.upper()}, no geometry", blind(seeded(root, rig)))
            tally(f"{rig.upper()}, the speed misstated to fit the other race", misstated(seeded(root, rig)))
        tally("CWRU, stated speed off by 4%", seeded(root, "cwru", speed=1.04))
        tally("CWRU, cut to 1 s", seeded(root, "cwru", seconds=1))
        tally("CWRU, resampled to 3,200 Hz", seeded(root, "cwru", to_hz=3200))
        tally("UESTC, no geometry", uestc(root))
        for name, about, snapshot_s in (("ims-20k", "0.2 s at 20 kHz", 0.2), ("ims-3k", "1 s at 3.2 kHz", 1)):
            path = root / "life" / name
            tally(f"IMS, {about}, healthy span", ims(path, snapshot_s, range(5, 500, 5), "none"))
            tally(f"IMS, {about}, faulty span", ims(path, snapshot_s, range(535, 982, 5), "outer_race"))
        tally("Sound bearings on five rigs, random geometry", sound_bearings(root))
    tally("Simulator, healthy, random geometry", simulated("none", any_orders=True))
    tally("Simulator, loose foot, random geometry", simulated("none", any_orders=True, looseness=1))
    for fault, severity in product(("outer_race", "inner_race"), (0.15, 0.6)):
        tally(f"Simulator, {fault.replace('_', ' ')} at severity {severity}", simulated(fault, **{fault: severity}))
    for rpm_s in (5, 20, 50):
        tally(f"Simulator, a severe race fault on a drive that gains {rpm_s} rpm/s", sweeping(rpm_s))


def speed_tally(label: str, trials: Iterable[SpeedTrial]) -> None:
    found = [(find_speed(samples, rate_hz, machine), rpm) for samples, rate_hz, machine, rpm in trials]
    errors = np.array([abs(said / rpm - 1) for said, rpm in found if said])
    row(label, *np.histogram(errors, [0, 0.02, 0.09, np.inf])[0], len(found) - len(errors))


def simulated_drives() -> Iterator[SpeedTrial]:
    random = np.random.default_rng(5)
    for build, fault in enumerate(SIMULATED_FAULTS * 40, 1000):
        faults = {} if fault == "none" else {fault: random.uniform(0.2, 1)}
        motor = Motor(3200, seed=build, build=build)
        samples = motor.run(Conditions(rpm=random.uniform(450, 1500), neighbour=build % 2, **faults), 8)
        yield samples, 3200, Machine(rpm=1500, min_rpm=400), motor.rpm


def speed(root: Path | None) -> None:
    heading("input", "within 2%", "within 9%", "wrong", "not found")
    speed_tally("Simulator, 400 to 1,500 rpm", simulated_drives())
    if root:
        for rig, low, high in (("uestc", 600, 1500), ("adi", 500, 3000)):
            paths = [path for path in sorted((root / rig).glob("*.npz")) if "wide" not in path.name]
            drive = Machine(rpm=high, min_rpm=low)
            trials = ((*load(path), drive, float(path.stem.split("-")[1])) for path in paths)
            speed_tally(f"{rig.upper()}, {low} to {high:,} rpm", trials)


def shaft_cases(root: Path, with_baseline: bool) -> Iterator[tuple[str, str]]:
    """The baseline is another healthy recording at that speed, if possible under the same load; or the first half."""
    cases = listed(root, "shaft")
    for case in cases:
        name, (samples, rate_hz) = case["recording"], load(root / case["recording"])
        alike = (one for one in listed(root, "shaft", name.split("/")[0]) if one["rpm"] == case["rpm"])
        others = [one["recording"] for one in alike if one["fault"] == "none" and one != case]
        if others:
            healthy, _ = load(root / max(others, key=lambda other: other[-4:] == name[-4:]))
        else:
            healthy, samples = np.array_split(samples, 2)
        baseline = Baseline(healthy, rate_hz) if with_baseline else None
        yield case["fault"], diagnose(samples, rate_hz, Machine(rpm=case["rpm"]), baseline=baseline).shaft_fault


def simulated_shafts() -> Iterator[tuple[str, str]]:
    for build, fault in enumerate(("none", "imbalance", "looseness") * 10, 1):
        motor, rpm = Motor(3200, seed=build, build=build), 700 + 50 * build
        baseline = Baseline(motor.run(Conditions(rpm=rpm, load=0.3), 8), 3200)
        samples = motor.run(Conditions(rpm=rpm, load=0.7, **({} if fault == "none" else {fault: 0.4})), 8)
        yield fault, diagnose(samples, 3200, Machine(rpm=rpm), baseline=baseline).shaft_fault


def shaft(root: Path | None) -> None:
    heading("truth", *SHAFT_FAULTS)
    inputs = {"Simulator, with a baseline": simulated_shafts()}
    if root:
        inputs |= {
            "Recordings, with a baseline": shaft_cases(root, True),
            "Recordings, without": shaft_cases(root, False),
        }
    for label, pairs in inputs.items():
        counts = Counter(pairs)
        for truth in SHAFT_FAULTS:
            if any(cells := [counts[truth, said] for said in SHAFT_FAULTS]):
                row(f"{label}: {truth}", *cells)


def timings(_: Path | None) -> None:
    def cpu_ms(work: Callable[..., object], *arguments: object, **named: object) -> str:
        began = time.process_time()
        work(*arguments, **named)
        return f"{1000 * (time.process_time() - began):.0f}"

    heading("ms of CPU", "speed", "diagnosis", "with a baseline")
    machine = Machine(rpm=1500, min_rpm=600, **BEARING_6205)
    for rate_hz, seconds in ((3200, 4), (3200, 12), (3200, 120), (26_667, 12), (26_667, 120)):
        given = Motor(rate_hz).run(Conditions(outer_race=0.5), seconds), rate_hz, machine
        baseline = Baseline(Motor(rate_hz).run(Conditions(), 12), rate_hz)
        costs = cpu_ms(find_speed, *given), cpu_ms(diagnose, *given), cpu_ms(diagnose, *given, baseline=baseline)
        row(f"3 × {rate_hz:,} Hz, {seconds} s", *costs)


def main() -> None:
    tables = {table.__name__: table for table in (bearings, speed, shaft, timings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=Path, help="the folder of public recordings")
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    options = parser.parse_args()
    for name in options.tables:
        tables[name](options.recordings)


if __name__ == "__main__":
    main()
