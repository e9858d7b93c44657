"""A simulated machine's life: false alarms over weeks of health, and how soon each fault is flagged.

Two machines are tried, one on a variable-speed drive and one straight on the mains. Exits 0 if both meet every goal.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from vibmon.config import Alerts
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline
from vibmon.monitor.training import train
from vibmon.reading import FLAGGED, EventKind, State
from vibmon.sensors.simulator import NOMINAL_RPM, Conditions, Motor

DAY_S = 86_400
STEP_S = 10
DRIVE_RPM = (1000, 1750)  # takes the shaft through the mounts' resonance, and its second order through two
FAULTS = ("imbalance", "looseness", "outer_race", "inner_race")
SETTINGS = FeatureSettings(3200, 1.0, 3)


def duty(drive: bool, generator: np.random.Generator) -> Iterator[Conditions]:
    """How the machine is run, for each step: long runs, sweeps, two-minute runs, and stops beside a neighbour."""

    def hold(conditions: Conditions, seconds: float) -> list[Conditions]:
        return [conditions] * round(seconds / STEP_S)

    while True:
        rpm = generator.uniform(*DRIVE_RPM) if drive else NOMINAL_RPM
        run = Conditions(rpm=rpm, load=generator.uniform(0.2, 0.9), neighbour=float(generator.random() < 0.5))
        stop = replace(run, rpm=0, ramp_rpm_s=generator.choice([25, 100, 400]))
        match generator.choice(["run", "sweep", "short runs", "stop"], p=[0.45, 0.25, 0.1, 0.2]):
            case "sweep" if drive:
                yield from hold(run, 60)
                for end in generator.permutation(DRIVE_RPM):
                    ramp = generator.uniform(1, 10)
                    yield from hold(replace(run, rpm=end, ramp_rpm_s=ramp), np.ptp(DRIVE_RPM) / ramp)
            case "short runs":
                yield from (hold(run, 120) + hold(stop, 180)) * 5
            case "stop":
                yield from hold(stop, generator.uniform(300, 3000))
            case _:
                yield from hold(run, generator.uniform(300, 2400))


def life(
    drive: bool, build: int, seed: int, wear: Callable[[float], dict[str, float]] = lambda _: {}
) -> Iterator[tuple[Floats, Conditions, bool]]:
    """Each step's samples and conditions, and whether it ran steadily. `wear` gives the faults at a time."""
    generator = np.random.default_rng(seed)
    motor = Motor(SETTINGS.rate_hz, seed=seed, build=build)
    for step, planned in enumerate(duty(drive, generator)):
        now_s = step * STEP_S
        now = replace(planned, temperature_c=25 + 12 * math.sin(2 * math.pi * now_s / DAY_S), **wear(now_s))
        if generator.random() < STEP_S / 900:
            motor.knock(generator.uniform(0.5, 6))
        before_rpm = motor.rpm
        samples = motor.run(now, STEP_S)
        yield samples, now, now.rpm > 0 and abs(motor.rpm - before_rpm) < 8 and abs(motor.rpm / now.rpm - 1) < 0.03


def baseline(drive: bool, build: int, seed: int, days: float) -> list[Floats]:
    """The features of evenly spread half-minutes of a life, about as many as the daemon would take."""
    steps = round(days * DAY_S / STEP_S)
    every = max(3, steps // 600)
    runs, run = [], []
    for step, (samples, _, _) in enumerate(islice(life(drive, build, seed), steps)):
        if step % every < 3:
            run += [window.features for window in Extractor(SETTINGS).feed(samples)]
        if step % every == 2:
            runs, run = [*runs, np.array(run)], []
    return runs


def healthy(model: Model, drive: bool, build: int, seed: int, days: float) -> bool:
    pipeline = Pipeline(SETTINGS, model, Alerts())
    raised: Counter[str] = Counter()
    steady: Counter[State] = Counter()
    at_rest: Counter[State] = Counter()
    for samples, now, is_steady in islice(life(drive, build, seed), round(days * DAY_S / STEP_S)):
        for step in pipeline.feed(samples):
            if is_steady or (step.reading.rms_g < 0.015 and not now.rpm):
                (steady if is_steady else at_rest)[step.reading.state] += 1
            if step.event and step.event.state is not State.OK:
                raised[step.event.state] += 1
                print(
                    f"    day {step.offset_s / DAY_S:.2f}, {now.rpm:.0f} rpm, {step.event.state}: {step.event.reason}"
                )
    verdicts = sum(steady[state] for state in (State.OK, *FLAGGED)) / steady.total()
    print(
        f"  {days:g} healthy days: {raised[State.ALARM]} alarms, {raised[State.WARNING]} warnings; a verdict on "
        f"{verdicts:.1%} of steady running; {at_rest[State.STOPPED] / max(at_rest.total(), 1):.1%} of rest is `stopped`"
    )
    return raised.total() == raised[State.WARNING] <= 1 and verdicts >= 0.95


def sudden(model: Model, drive: bool, build: int, seed: int, fault: str) -> bool:
    delays = []
    for rpm in np.random.default_rng(seed).uniform(*DRIVE_RPM, 5) if drive else [NOMINAL_RPM]:
        motor, pipeline = Motor(SETTINGS.rate_hz, seed=seed, build=build), Pipeline(SETTINGS, model, Alerts())
        pipeline.feed(motor.run(Conditions(rpm=rpm), 60))
        states = [step.reading.state for step in pipeline.feed(motor.run(Conditions(rpm=rpm, **{fault: 1}), 200))]
        delays.append(next((count for count, state in enumerate(states, 1) if state in FLAGGED), math.inf))
    print(f"  sudden {fault}: flagged in window {', '.join(map(str, delays))}")
    return max(delays) <= 3


def growing(model: Model, drive: bool, build: int, seed: int, fault: str, days: float) -> bool:
    """The fault grows evenly from nothing to severe. It is followed until it alarms."""
    pipeline = Pipeline(SETTINGS, model, Alerts())
    told, rise = [], math.inf
    wearing = life(drive, build, seed, lambda now_s: {fault: now_s / (days * DAY_S)})
    for samples, now, _ in islice(wearing, round(days * DAY_S / STEP_S)):
        for step in pipeline.feed(samples):
            if step.event and step.event.kind is EventKind.CONDITION and (told or step.event.state in FLAGGED):
                told.append(f"{step.event.state} on day {step.offset_s / DAY_S:.2f}")
                rise = min(rise, _rms_rise(now, fault, build))
        if told and told[-1].startswith(State.ALARM):
            break
    print(f"  {fault} growing over {days:g} days: flagged with RMS up {rise:.1%}; {', '.join(told)}")
    return rise < 0.2 and len(told) <= 2


def _rms_rise(now: Conditions, fault: str, build: int) -> float:
    """Against a healthy twin, at the present speed or the nominal one, whichever shows more."""
    rises = []
    for rpm in (now.rpm or NOMINAL_RPM, NOMINAL_RPM):
        worn = replace(now, rpm=rpm)
        pair = (Motor(SETTINGS.rate_hz, build=build).run(each, 20) for each in (worn, replace(worn, **{fault: 0})))
        after, before = (samples.var(axis=0, dtype=float).sum() for samples in pair)
        rises.append(math.sqrt(after / before) - 1)
    return max(rises)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the machine's build, its duty and the noise")
    parser.add_argument("--learning-days", type=float, default=7)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--growing-days", type=float, default=7)
    parser.add_argument("--machine", choices=["drive", "mains"], action="append")
    options = parser.parse_args()

    met = []
    for machine in options.machine or ["drive", "mains"]:
        drive, build, seed = machine == "drive", options.seed, 100 * options.seed
        model = train(baseline(drive, build, seed, options.learning_days), SETTINGS)
        print(f"{machine}, seed {options.seed}: {len(model.modes.share)} modes")
        met.append(healthy(model, drive, build, seed + 1, options.days))
        for index, fault in enumerate(FAULTS):
            met.append(sudden(model, drive, build, seed + 10 + index, fault))
            met.append(growing(model, drive, build, seed + 20 + index, fault, options.growing_days))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
