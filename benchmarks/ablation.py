"""What each rule of the detector is worth: it is switched off, and everything is judged again.

Takes the folder that holds the detection benchmark's `cases.py`, `scenarios.py` and `machines.py`. For each rule it
prints the data sets whose error moves by a point or more, the scenarios that break, what a simulated life raises, and
how many mild faults are found on its drive. The first line has every rule on. The Brier score is of `health`.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from importlib import import_module
from itertools import islice, product
from pathlib import Path
from unittest.mock import patch

import numpy as np

import life
from vibmon import tuning
from vibmon.config import Alerts
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline
from vibmon.monitor.training import train
from vibmon.reading import FLAGGED, Reading
from vibmon.sensors.simulator import Conditions, Motor

NEVER = 1e9
EARLY_WINDOWS = 60
MILD = 0.1  # of a severe fault
RULES = {
    "every rule on": {},
    "glitches are mended": {"GLITCH_SIGMAS": NEVER},
    "a tilt is the sensor's": {"TILTED_G": NEVER},
    "a smooth spectrum is rest": {"SMOOTH_DB": 0},
    "a faint neighbour is rest": {"REST_DB": NEVER},
    "ample modes are split finely": {"AMPLE_BLOCKS": NEVER},
    "a drive's modes share their slow variance": {"SPEED_GROUPS": NEVER},
    "a short baseline widens spreads": {"SHORT_BASELINE": 0},
    "spreads widen beside tones": {"SPEED_DRIFT": 0},
    "windows are averaged": {"AVERAGE_SPAN": 1},
    "a knock is dropped": {"JUMP_WINDOWS": 1},
    "bursts count": {"BURST_SHARE": 1},
    "chance is taken off": {"NOISE_SIGMAS": 0},
    "limits follow the held-out data": {"MARGIN": 0},
    "a new speed is harmless": {"STRETCH_GAIN": 1e3},
    "louder is damage": {"DAMAGE_DB": NEVER},
    "impacts are damage": {"IMPACTS_DB": NEVER},
    "a start may settle": {"SETTLE_S": 1e-9},
    "a ramp is waited for": {"RAMP_S": 0},
    "CUSUM": {"CUSUM_LIMIT": 1e-9},
    "hysteresis": {"HYSTERESIS": 1},
    "an alarm is held": {"CLEAR_S": 0},
}


def features(streams: list[Floats], settings: FeatureSettings) -> list[Floats]:
    return [np.array([window.features for window in Extractor(settings).feed(one)], np.float16) for one in streams]


def readings(model: Model, samples: Floats) -> list[Reading]:
    return [step.reading for step in Pipeline(model.settings, model, Alerts()).feed(samples)]


def recordings(cases, all_cases) -> tuple[dict[str, float], float]:
    """Each case's error in points, and the Brier score, in which each case and each truth weighs the same."""
    errors, squares = {}, []
    for case in all_cases:
        settings = FeatureSettings(case.rate_hz, case.window_s, case.train[0].shape[1])
        model = train(features(case.train, settings), settings)
        sides = [[readings(model, stream) for stream in side] for side in (case.faulty, case.healthy)]
        faulty, healthy = ([np.array([one.state in FLAGGED for one in stream]) for stream in side] for side in sides)
        errors[case.name] = 100 * sum(cases.error_shares(healthy, faulty))
        for truth, side in enumerate(sides):
            health = [one.health for stream in side for one in stream[cases.WARM_UP :] if one.health is not None]
            squares += [np.mean((np.array(health) - truth) ** 2)] if health else []
    return errors, float(np.mean(squares))


def broken_scenarios(scenarios, machines) -> Iterator[str]:
    for rate_hz, baseline, streams in machines:
        settings = FeatureSettings(rate_hz, 1.0, 3)
        model = train(features([baseline], settings), settings)
        for name, (faulty, samples) in streams.items():
            if scenarios.outcome([one.condition for one in readings(model, samples)], faulty) != "ok":
                yield name


def early_false_alarms(cases, all_cases) -> dict[str, float]:
    """Points of each long case's healthy running that are flagged after learning from only its first eighth."""
    errors = {}
    for case in all_cases:
        settings = FeatureSettings(case.rate_hz, case.window_s, case.train[0].shape[1])
        runs = features(case.train, settings)
        if sum(map(len, runs)) >= 4 * EARLY_WINDOWS:
            model = train([run[: max(len(run) // 8, EARLY_WINDOWS // len(runs), 8)] for run in runs], settings)
            judged = [one for stream in case.healthy for one in readings(model, stream)[cases.WARM_UP :]]
            errors[f"{case.name} learned early"] = 100 * np.mean([one.state in FLAGGED for one in judged])
    return errors


def mild_faults_found(runs: list[Floats]) -> int:
    """Of 20: a slight imbalance or looseness, at ten of a drive's speeds."""
    model, found = train(runs, life.SETTINGS), 0
    for rpm, fault in product(np.linspace(*life.DRIVE_RPM, 10), ("imbalance", "looseness")):
        samples = Motor(life.SETTINGS.rate_hz, build=1).run(Conditions(rpm=rpm, **{fault: MILD}), 60)
        found += readings(model, samples)[-1].condition in FLAGGED
    return found


def raised_in_life(runs: list[Floats], samples: list[Floats]) -> int:
    pipeline = Pipeline(life.SETTINGS, train(runs, life.SETTINGS), Alerts())
    states = [step.reading.state in FLAGGED for piece in samples for step in pipeline.feed(piece)]
    return int(np.count_nonzero(np.diff(states, prepend=False)) + 1) // 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 6], help="one for each machine of the scenarios")
    parser.add_argument("--life-hours", type=float, default=4, help="of each machine; an hour takes 140 MB")
    parser.add_argument("--rule", action="append", choices=RULES, help="only these")
    options = parser.parse_args()
    sys.path.append(str(options.bench))
    cases, scenarios = import_module("cases"), import_module("scenarios")
    all_cases, machines, lives = cases.detection_cases(cases.RECORDINGS), [], []
    for machine in map(import_module("machines").Machine, options.seeds):
        for baseline, faults, harmless in scenarios.SCENARIOS:
            learned = baseline(machine).astype(np.float32)
            streams = {name: (name in faults, np.float32(make(machine))) for name, make in (faults | harmless).items()}
            machines.append((machine.rate_hz, learned, streams))
    for drive in (True, False):
        steps = islice(life.life(drive, 1, 101), math.ceil(3600 * options.life_hours / life.STEP_S))
        lives.append((life.baseline(drive, 1, 100, days=1), [samples for samples, _, _ in steps]))

    shipped: dict[str, float] = {}
    for rule in [next(iter(RULES)), *(options.rule or list(RULES)[1:])]:
        with patch.multiple(tuning, **RULES[rule] or {"MARGIN": tuning.MARGIN}):
            errors, brier = recordings(cases, all_cases)
            error = np.mean(list(errors.values()))
            errors |= early_false_alarms(cases, all_cases)
            broken = sorted(set(broken_scenarios(scenarios, machines)))
            raised, mild = sum(raised_in_life(*one) for one in lives), mild_faults_found(lives[0][0])
        shipped = shipped or errors
        moved = [f"{name} {errors[name] - was:+.0f}" for name, was in shipped.items() if abs(errors[name] - was) >= 1]
        print(f"{rule}: error {error:.1f}%, Brier {brier:.3f}", end="")
        print(f", {raised} raised in life, {mild} of 20 mild faults found")
        print("".join(f"    {', '.join(part)}\n" for part in (moved, broken) if part), end="", flush=True)


if __name__ == "__main__":
    main()
