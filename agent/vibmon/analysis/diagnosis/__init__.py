"""Which part is at fault: bearings, shaft and gear, from some seconds of vibration. See docs/diagnosis.md."""

from dataclasses import dataclass, replace

import numpy as np

from vibmon.analysis.diagnosis.bearings import MIN_IMPACTS, RACE_ORDERS, RATE_PER_DEFECT_HZ, Search, examine
from vibmon.analysis.diagnosis.defects import PART_NAMES, Part, defect_orders
from vibmon.analysis.diagnosis.result import Diagnosis, Finding, Marker
from vibmon.analysis.diagnosis.shaft import LOOSE_LINES, SIDEBANDS, comparable, gear_mesh, shaft_harmonics
from vibmon.analysis.diagnosis.speed import SEARCH_RANGE, Basis, Speed
from vibmon.analysis.diagnosis.steady import (
    MIN_SAMPLES,
    QUICK_TURNS,
    TOP_ORDER,
    Motion,
    Steady,
    centred,
    motion_of,
    sensor_fault,
    speed_of,
    steadied,
    usual_hz,
)
from vibmon.analysis.diagnosis.velocity import EDGE_CYCLES, VelocitySpectrum, velocity_spectrum
from vibmon.config import IsoClass, Machine
from vibmon.features.velocity import velocity_band_hz
from vibmon.reading import AXIS_NAMES

__all__ = [
    "Baseline",
    "Diagnosis",
    "Finding",
    "Marker",
    "VelocitySpectrum",
    "diagnose",
    "find_speed",
    "useful_s",
    "velocity_spectrum",
]

DOUBTED_ORDER = 2.2  # of a contradicted speed: low enough for a slower shaft's bearing, yet clear of twice this one
MAX_TURNS = 512  # averaging over more shows little else
MAX_SAMPLES = 2**20  # bounds the memory at high rates


@dataclass(frozen=True)
class Baseline:
    """A waveform from the same sensor while the machine was healthy."""

    samples: np.ndarray  # (samples, axes) in g
    rate_hz: float
    speed_rpm: float | None = None


def useful_s(rate_hz: float, machine: Machine) -> float:
    """The longest stretch that `diagnose` uses."""
    return min(MAX_TURNS / usual_hz(machine) if machine.rpm else np.inf, MAX_SAMPLES / rate_hz)


def find_speed(samples: np.ndarray, rate_hz: float, machine: Machine) -> float | None:
    """The shaft's rpm over the last seconds of `samples`, (samples, axes) in g; None where they do not show it."""
    if not machine.rpm:
        return None
    frame_s = QUICK_TURNS / usual_hz(machine)
    motion = Motion("", centred(samples[-max(round(2 * frame_s * rate_hz), MIN_SAMPLES) :]), rate_hz)
    if len(samples) < MIN_SAMPLES or motion.shaft_shortfall(usual_hz(machine)):
        return None
    speed = speed_of(motion.spectra(frame_s, TOP_ORDER * machine.rpm / 60), machine)
    return round(60 * speed.hz, 1) if speed.basis is Basis.MEASURED else None


def diagnose(
    samples: np.ndarray,
    rate_hz: float,
    machine: Machine,
    iso_class: IsoClass | None = None,
    *,
    speed_rpm: float | None = None,
    baseline: Baseline | None = None,
) -> Diagnosis:
    """Judge the last `useful_s` of `samples`, (samples, axes) in g. What they cannot show is listed in `limits`.

    `speed_rpm` is the speed at the time, if it is known. Nothing is named that `baseline` has too.
    """
    samples = _useful(samples, rate_hz, machine)
    found = Diagnosis(duration_s=len(samples) / rate_hz, rate_hz=rate_hz, iso_class=iso_class)
    if fault := sensor_fault(samples):
        return found.noting(fault)
    motion = motion_of(samples, rate_hz)
    for axis in AXIS_NAMES[: samples.shape[1]]:
        if axis not in motion.axes:
            found = found.noting(f"Axis {axis} never changes and is left out. Check the sensor.")

    now = _steady(motion, machine, speed_rpm)
    known = isinstance(now, Steady) and now.speed.basis is not Basis.UNKNOWN
    rpm = 60 * now.speed.hz if isinstance(now, Steady) and known else speed_rpm or machine.min_rpm or machine.rpm
    found = _with_velocity(found, motion, rpm)
    if isinstance(now, str):
        return found.noting(now)

    healthy = _healthy(baseline, machine) if baseline else None
    if isinstance(healthy, str):
        found, healthy = found.noting(f"The baseline is not used. {healthy}"), None
    found = replace(found, baseline_rpm=60 * healthy.speed.hz if healthy else None)
    if now.speed.likelier_hz:  # damage may still show, though not whose it is
        found = _with_bearing(found, now, healthy, {})
        return found.noting(
            f"The vibration fits {60 * now.speed.likelier_hz:.0f} rpm, not {60 * now.speed.hz:g}, so no part is named. "
            "Give this shaft's true rpm, or on a drive its min_rpm too."
        )

    drift_rpm = now.drift and (60 * now.speed.hz * now.drift[0], 60 * now.speed.hz * now.drift[1])
    found = replace(found, speed=now.speed, drift_rpm=drift_rpm)
    if now.speed.basis is Basis.ASSUMED:
        found = found.noting(f"No shaft line lies within {SEARCH_RANGE:.0%} of {rpm:g} rpm. Is that the speed?")
    return _with_bearing(_with_shaft(found, now, healthy, machine.gear_teeth), now, healthy, defect_orders(machine))


def _useful(samples: np.ndarray, rate_hz: float, machine: Machine) -> np.ndarray:
    return samples[-max(round(useful_s(rate_hz, machine) * rate_hz), MIN_SAMPLES) :]


def _healthy(baseline: Baseline, machine: Machine) -> Steady | str:
    samples = _useful(baseline.samples, baseline.rate_hz, machine)
    run = sensor_fault(samples) or _steady(motion_of(samples, baseline.rate_hz), machine, baseline.speed_rpm)
    if isinstance(run, Steady) and run.speed.likelier_hz:  # it need not have run at today's speed
        return replace(run, speed=Speed(run.speed.likelier_hz, Basis.MEASURED))
    return run


def _steady(motion: Motion, machine: Machine, speed_rpm: float | None) -> Steady | str:
    """Or why the speed cannot be had."""
    if not (guess_hz := speed_rpm / 60 if speed_rpm else usual_hz(machine)):
        return "No part can be named without the shaft's speed in rpm."
    if shortfall := motion.shaft_shortfall(guess_hz):
        return shortfall
    run = steadied(motion, machine, speed_rpm)
    if run.speed.basis is Basis.UNKNOWN and not run.speed.likelier_hz:
        return f"No one speed between {machine.min_rpm:g} and {machine.rpm:g} rpm stands out, so no part is named."
    return run


def _with_velocity(found: Diagnosis, motion: Motion, rpm: float | None) -> Diagnosis:
    low_hz, high_hz = velocity_band_hz(rpm)
    if shortfall := motion.shortfall("Velocity", 2 / low_hz, 4 * low_hz):
        return found.noting(shortfall)
    if found.rate_hz < 2 * high_hz:
        found = found.noting(f"Velocity covers {low_hz:g}–{found.rate_hz / 2:.0f} Hz only, not up to {high_hz:g} Hz.")
    spectrum = velocity_spectrum(motion.g.T, motion.rate_hz, EDGE_CYCLES / low_hz)
    return replace(found, velocity_mm_s=float(spectrum.axis_velocity_mm_s(rpm).max()))


def _with_shaft(found: Diagnosis, now: Steady, healthy: Steady | None, teeth: int | None) -> Diagnosis:
    if healthy and not comparable(now, healthy):
        found = found.noting(f"The baseline ran at {found.baseline_rpm:.0f} rpm, so the shaft is judged without it.")
        healthy = None
    found = replace(found, harmonics=(harmonics := shaft_harmonics(now, healthy)))
    if (shown := len(harmonics.orders_mm_s)) < 2 + LOOSE_LINES:
        unseen = "looseness" if shown > 1 else "misalignment or looseness"
        found = found.noting(f"At this sample rate the shaft shows only up to {shown}×, too little to name {unseen}.")
    if not teeth:
        return found
    if shortfall := now.motion.shortfall("The gear", 0, 2 * (teeth + SIDEBANDS[-1] + 1) * now.speed.hz):
        return found.noting(shortfall)
    return replace(found, gear=gear_mesh(now, teeth, healthy))


def _with_bearing(found: Diagnosis, now: Steady, healthy: Steady | None, orders: dict[Part, float]) -> Diagnosis:
    def shortfall(name: str, order: float) -> str | None:
        hz = order * now.speed.hz
        return now.motion.shortfall(f"The {name}", MIN_IMPACTS / hz, RATE_PER_DEFECT_HZ * hz)

    searches = []
    for part, order in orders.items():
        if limit := shortfall(PART_NAMES[part], order):
            found = found.noting(limit)
        else:
            searches.append(Search.at(part, order))
    lowest = DOUBTED_ORDER if now.speed.likelier_hz else RACE_ORDERS[0]
    highest = min(RACE_ORDERS[1], found.rate_hz / (RATE_PER_DEFECT_HZ * now.speed.hz))
    if not (limit := shortfall("bearing", lowest)):
        searches.append(Search(None, lowest, highest))
        if highest < RACE_ORDERS[1]:
            limit = f"At this sample rate, a bearing's impacts show only up to {highest:.1f}× shaft speed."
    if limit and not orders:
        found = found.noting(limit)
    return replace(found, defects=examine(now, healthy, searches)) if searches else found
