"""What `vibmon doctor` looks at in one sensor."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vibmon.commissioning.findings import Finding, Result
from vibmon.commissioning.ports import find_ports, is_uart, may_be_uart, stable_name
from vibmon.config import Machine, SensorConfig
from vibmon.errors import VibmonError
from vibmon.reading import State
from vibmon.sensors.links.port import on_network
from vibmon.sensors.links.probe import BAUDS, Heard, probe
from vibmon.sensors.links.rate import LEAST_RATE_HZ, TOLERANCE, too_slow
from vibmon.sensors.scale import Scale
from vibmon.sensors.wires import per_g
from vibmon.snapshot import LinkQuality, Snapshot
from vibmon.units import GRAVITY_TOLERANCE, wrong_unit

BITS_PER_BYTE = 10  # with the start and stop bits
CROWDED_SHARE = 0.9  # of the link: longer numbers or a fast sensor clock would overrun it
IMPOSSIBLE_SHARE = 1.05  # more than a real line carries, even with its clock as far off as it may be
NOISY_SHARE = 0.001  # of the samples garbled or lost: a sound cable loses none
LIVELY_LEVELS = 32  # an axis that takes more values than this shakes enough to move the others too
LEAST_ORDERS, USEFUL_ORDERS = 2, 10  # of shaft speed, that the band must hold to show imbalance, and most other faults


def check_sensor(sensor: SensorConfig, snapshot: Snapshot | None) -> list[Finding]:
    """`snapshot` is a running daemon's. It has the port, and every byte read here would be missing there."""
    findings = list(_ask_daemon(sensor, snapshot) if snapshot else _listen(sensor))
    if (stable := stable_name(sensor.port, find_ports())) not in (sensor.port, str(Path(sensor.port).absolute())):
        words = f'After replugging, this name may mean another sensor. Set port = "{stable}".'
        findings.append(Finding("name", Result.ADVICE, words))
    return [replace(finding, check=f"{sensor.name}: {finding.check}") for finding in findings]


def _ask_daemon(sensor: SensorConfig, snapshot: Snapshot) -> Iterator[Finding]:
    link = snapshot.link or LinkQuality()
    if link.fault:
        yield Finding("port", Result.PROBLEM, link.fault)
        return
    yield Finding("port", Result.OK, f"{snapshot.port}, which the running daemon reads.")
    if snapshot.reading and snapshot.reading.state is State.SENSOR_FAULT and snapshot.sensor_fault:
        yield Finding("signal", Result.PROBLEM, snapshot.sensor_fault.reason)
    if not link.measured_rate_hz:
        yield Finding("rate", Result.ADVICE, "No samples have come yet. Look again in a few seconds.")
        return
    yield _rate(sensor.port, link.measured_rate_hz, snapshot.rate_hz)
    yield from bandwidth(link.measured_rate_hz, sensor.machine)
    yield _losses(sensor.port, (link.garbled + link.lost) / max(link.samples, 1))
    yield capacity(sensor.port, sensor.baud, link.bytes_per_s)


def _listen(sensor: SensorConfig) -> Iterator[Finding]:
    try:
        heard = probe(sensor.port, list(dict.fromkeys([sensor.baud, *BAUDS])), sensor.columns)
    except VibmonError as error:
        yield Finding("port", Result.PROBLEM, str(error))
        return
    yield Finding("port", Result.OK, f"{sensor.port} opens.")
    baud = "" if on_network(sensor.port) else f" at {heard.baud} baud"
    sends = f"The sensor sends `{heard.wire}`{baud}, {heard.samples.shape[1]} values a sample."
    if (heard.wire, heard.baud) != (sensor.wire, sensor.baud):
        fix = f'Set wire = "{heard.wire}" and baud = {heard.baud}, or run `vibmon init`.'
        yield Finding("wire", Result.PROBLEM, f"{sends} {fix}")
        return
    yield Finding("wire", Result.OK, sends)
    yield _rate(sensor.port, heard.rate_hz, sensor.rate_hz)
    yield from bandwidth(heard.rate_hz, sensor.machine)
    yield Finding("scale", *_scale(sensor, heard))
    yield _losses(sensor.port, heard.bad_share)
    yield capacity(sensor.port, heard.baud, heard.bytes_per_s)


def _rate(port: str, measured_hz: float, configured_hz: float | None) -> Finding:
    if measured_hz < LEAST_RATE_HZ * (1 - TOLERANCE):
        return Finding("rate", Result.PROBLEM, too_slow(port, f"sends {measured_hz:.3g} samples a second").message)
    if configured_hz is None:
        words = f"{measured_hz:.0f} Hz. None is configured, so the model's rate must match this."
        return Finding("rate", Result.OK, words)
    words = f"{measured_hz:.0f} Hz, and {configured_hz:g} Hz is configured."
    if abs(measured_hz / configured_hz - 1) > TOLERANCE:
        return Finding("rate", Result.PROBLEM, f"{words} Correct `rate_hz` or the sensor.")
    return Finding("rate", Result.OK, words)


def bandwidth(rate_hz: float, machine: Machine) -> Iterator[Finding]:
    """Whether the rate suits the machine's speed, if that is known."""
    if not machine.rpm:
        return
    shaft_hz = machine.rpm / 60
    orders = rate_hz / 2 / shaft_hz
    words = f"At {machine.rpm:g} rpm, {rate_hz:.0f} Hz shows up to {orders:.3g} × shaft speed."
    for needed, result, hidden in (
        (LEAST_ORDERS, Result.PROBLEM, "even imbalance"),
        (USEFUL_ORDERS, Result.ADVICE, "misalignment, looseness and worn bearings"),
        (machine.gear_teeth or 0, Result.ADVICE, "the gear's mesh"),
    ):
        if orders < needed * 0.95:  # a sensor's clock may run slow
            fix = f"Raise the rate to {math.ceil(2 * needed * shaft_hz)} Hz or more."
            yield Finding("bandwidth", result, f"{words} That is too low to show {hidden}. {fix}")
            return
    yield Finding("bandwidth", Result.OK, words)


def _scale(sensor: SensorConfig, heard: Heard) -> tuple[Result, str]:
    scale, stated = Scale(sensor.unit, sensor.counts_per_g, sensor.zero), heard.stated
    try:
        if not scale.is_given:
            scale = replace(scale, counts_per_g=stated.per_g if stated and heard.wire == "text" else per_g(sensor))
        mean_g = scale.to_g(heard.samples.mean(axis=0))
    except VibmonError as error:
        return Result.PROBLEM, str(error)
    if stated and stated.counts_per_g and abs(scale.per_g / stated.per_g - 1) > GRAVITY_TOLERANCE:
        return Result.PROBLEM, f"The sensor says that it sends {stated}. Set counts_per_g = {stated.counts_per_g:g}."
    if wrong := wrong_unit(mean_g):
        return Result.PROBLEM, f"The samples are in the {wrong}. Set `unit` or `counts_per_g`."
    words = f"The mean is {', '.join(f'{mean:.2f}' for mean in mean_g)} g."
    like_gravity = 0.7 < math.hypot(*mean_g) < 1.4
    levels = [len(set(axis)) for axis in heard.samples.T.tolist()]
    if min(levels) == 1 and max(levels) > LIVELY_LEVELS:
        return Result.PROBLEM, f"{words} An axis never changes while another does. Check its wiring and its range."
    if min(levels) == 1:
        fix = "Unless the machine is at rest and the sensor prints few digits, check the accelerometer's wiring."
        return Result.ADVICE if like_gravity else Result.PROBLEM, f"{words} An axis never changes. {fix}"
    if len(mean_g) == 3 and not like_gravity and not stated:
        return Result.ADVICE, f"{words} Unless the sensor removes gravity or has a large offset, its scale is wrong."
    return Result.OK, words


def _losses(port: str, share: float) -> Finding:
    words = f"{share:.2%} of the samples were garbled or lost."
    if share <= NOISY_SHARE:
        return Finding("losses", Result.OK, words)
    fix = (
        "Improve the network's signal" if on_network(port) else "Use a shorter, shielded cable, away from motor cables"
    )
    return Finding("losses", Result.ADVICE, f"{words} {fix}, or lower the rate.")


def capacity(port: str, baud: int, bytes_per_s: float) -> Finding:
    share = bytes_per_s * BITS_PER_BYTE / baud
    if not (is_uart(port) or (may_be_uart(port) and share < IMPOSSIBLE_SHARE)):
        words = f"{bytes_per_s / 1000:.1f} kB/s, on a port where the baud rate sets no limit."
        return Finding("capacity", Result.OK, words)
    words = f"The samples take {share:.0%} of what {baud} baud can carry."
    if not is_uart(port):
        words += " That limits an Uno or a Mega, but not a board with native USB."
    if share > CROWDED_SHARE:
        fix = "Raise the baud rate at both ends, print fewer digits, or send `frames`."
        return Finding("capacity", Result.ADVICE, f"{words} {fix}")
    return Finding("capacity", Result.OK, words)
