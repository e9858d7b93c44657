"""The diagnosis, on signals built from the physics of each fault."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.analysis.diagnosis import Baseline, diagnose, find_speed, velocity_spectrum
from vibmon.analysis.diagnosis.defects import defect_orders
from vibmon.config import Machine
from vibmon.sensors.simulator import BPFI, BPFO, Conditions, Motor

RATE_HZ, SHAFT_HZ = 12_000, 24.6
TIME_S = np.arange(4 * RATE_HZ) / RATE_HZ
PUMP = Machine(rpm=1500, bpfo=3.585, bpfi=5.415, bsf=2.357, ftf=0.3983)
ORDERS = {"outer_race": 3.585, "inner_race": 5.415, "ball": 4.714, "cage": 0.3983}


def tone(order, mm_s):
    """The acceleration in g of a sine with that RMS velocity."""
    omega = 2 * np.pi * order * SHAFT_HZ
    return mm_s / 1000 * 2**0.5 * omega / 9.80665 * np.sin(omega * TIME_S + order)


def impacts(order, modulated_at=0.0, jitter=0.0, ring_hz=3400):
    """Blows that ring a resonance, stronger and weaker `modulated_at` times a turn."""
    periods = 1 + jitter * np.random.default_rng(1).standard_normal(int(TIME_S[-1] * order * SHAFT_HZ * 0.99))
    times_s = np.cumsum(periods) / (order * SHAFT_HZ)
    blows = np.zeros(len(TIME_S))
    blows[(times_s * RATE_HZ).astype(int)] = 0.6 + 0.4 * np.cos(2 * np.pi * modulated_at * SHAFT_HZ * times_s)
    ring = np.exp(-700 * TIME_S[:120]) * np.sin(2 * np.pi * ring_hz * TIME_S[:120])
    return np.convolve(blows, ring)[: len(TIME_S)]


def running(*parts, seed=0):
    noise = 0.05 * np.random.default_rng(seed).standard_normal(len(TIME_S))
    return (sum(parts) + tone(1, 0.8) + tone(2, 0.2) + noise).astype(np.float32)[:, None]


@pytest.mark.parametrize("jitter", [0, 0.01])
@pytest.mark.parametrize(
    ("part", "modulated_at"), [("outer_race", 0), ("inner_race", 1), ("ball", ORDERS["cage"]), ("cage", 0)]
)
def test_names_the_part_and_its_frequency_despite_slip(part, modulated_at, jitter):
    order = ORDERS[part] * 0.985
    found = diagnose(running(impacts(order, modulated_at, jitter)), RATE_HZ, PUMP)
    assert found.bearing_fault == part
    assert found.defects[0].hz == pytest.approx(order * SHAFT_HZ, rel=0.004)
    assert found.rpm == pytest.approx(60 * SHAFT_HZ, rel=0.004)


@pytest.mark.parametrize("ring_hz", [900, 2500, 5200])
def test_picks_the_band_that_rings_beside_a_far_louder_tone(ring_hz):
    whine = 5 * np.sin(2 * np.pi * 4100 * TIME_S)
    found = diagnose(running(0.4 * impacts(3.585, ring_hz=ring_hz), whine), RATE_HZ, PUMP)
    assert found.bearing_fault == "outer_race"
    assert found.envelope.low_hz < ring_hz < found.envelope.high_hz


def test_depth_is_twice_the_share_of_energy_in_short_bursts():
    """Bursts of duty d give harmonic k of the squared envelope 2 sinc(k d) times their share of the energy."""
    duty = 0.05
    bursts = (duty > TIME_S * 3.585 * SHAFT_HZ % 1) * np.random.default_rng(5).standard_normal(len(TIME_S))
    found = diagnose(running(0.05 * duty**-0.5 * bursts), RATE_HZ, PUMP)  # as much energy as the noise has
    assert found.defects[0].depth == pytest.approx(2 * 0.5 * np.sinc(3 * duty), rel=0.15)


@pytest.mark.parametrize(("order", "part"), [(3.053, "outer_race"), (4.947, "inner_race")])
def test_tells_an_order_from_the_whole_number_beside_it(order, part):
    fan_end = Machine(rpm=1500, bpfo=3.053, bpfi=4.947, bsf=1.994, ftf=0.382)
    assert diagnose(running(impacts(order, part == "inner_race")), RATE_HZ, fan_end).bearing_fault == part
    assert diagnose(running(impacts(round(order))), RATE_HZ, fan_end).bearing_fault == "none"


@pytest.mark.parametrize(
    ("order", "bpfo", "rival"),
    [(7, 7.09, "7× shaft speed"), (100 / SHAFT_HZ, 4.08, "mains hum"), (3.585 / 5, 3.585, "slower impacts")],
)
def test_other_impacts_are_reported_but_no_bearing_is_accused(order, bpfo, rival):
    found = diagnose(running(impacts(order)), RATE_HZ, Machine(rpm=1500, bpfo=bpfo))
    assert found.bearing_fault == "none"
    assert rival in found.summary


def test_smooth_modulation_at_the_ball_pass_rate_is_no_defect():
    hiss = 0.1 * np.random.default_rng(3).standard_normal(len(TIME_S))
    found = diagnose(running(hiss * (1 + 0.5 * np.sin(2 * np.pi * 3.585 * SHAFT_HZ * TIME_S))), RATE_HZ, PUMP)
    assert found.finding is None


@given(st.integers(0, 2**32), st.floats(0.3, 4), st.integers(6, 20), st.floats(0.1, 0.35), st.integers(0, 4))
def test_noise_tones_and_knocks_accuse_no_bearing(seed, seconds, balls, size, knocks):
    random = np.random.default_rng(seed)
    samples = running(*(tone(order, 0.3) for order in random.uniform(3, 200, 5)), seed=seed)[: int(seconds * RATE_HZ)]
    samples[random.integers(len(samples), size=knocks)] += 20
    machine = Machine(rpm=1500, balls=balls, ball_diameter_mm=size, pitch_diameter_mm=1)
    assert diagnose(samples, RATE_HZ, machine).bearing_fault == "none"


@given(
    st.integers(0, 3000),
    st.integers(1, 3),
    st.floats(1, 200_000),
    st.floats(1, 100_000),
    st.floats(0.01, 100),
    st.sampled_from([1e-30, 1e-6, 1, 1e30]),
    st.sampled_from([None, 0.9, 0.001]),
)
def test_any_input_gives_plain_json(count, axes, rate_hz, rpm, order, scale, lowest):
    samples = (scale * np.random.default_rng(count).standard_normal((count, axes))).astype(np.float32)
    machine = Machine(rpm=rpm, min_rpm=lowest and lowest * rpm, bpfo=order, ftf=0.4, gear_teeth=9)
    found = diagnose(samples, rate_hz, machine, "large-rigid", baseline=Baseline(samples[::-2, :1], rate_hz / 2))
    assert 0 < (find_speed(samples, rate_hz, machine) or 1) < max(2 * rpm, 2)
    assert json.loads(json.dumps(found.record(), allow_nan=False))["bearing_fault"] == "none"


def test_geometry_gives_the_published_orders_of_a_6205():
    orders = defect_orders(Machine(rpm=1500, balls=9, ball_diameter_mm=7.94, pitch_diameter_mm=39.04))
    assert orders == pytest.approx(ORDERS, rel=2e-4)


@pytest.mark.parametrize(
    ("orders_mm_s", "fault"),
    [
        ({}, "none"),
        ({1: 5}, "imbalance"),
        ({1: 1, 2: 4}, "misalignment"),
        (dict.fromkeys(range(1, 8), 1.5), "looseness"),
        ({7: 5}, "none"),  # vanes
    ],
)
def test_shaft_faults(orders_mm_s, fault):
    found = diagnose(running(*(tone(*line) for line in orders_mm_s.items())), RATE_HZ, PUMP)
    assert found.shaft_fault == fault
    assert found.harmonics.orders_mm_s[0] == pytest.approx(0.8 + orders_mm_s.get(1, 0), rel=0.05)


@pytest.mark.parametrize(("mm_s", "zone"), [(2.0, "A"), (3.0, "B"), (5.0, "C"), (8.0, "D")])
def test_velocity_of_a_known_tone_and_its_zone(mm_s, zone):
    outside = tone(0.15, 30) + tone(60, 30)  # under 10 Hz and over 1,000 Hz
    samples = np.column_stack([tone(2, mm_s / 2), tone(1, mm_s) + outside])
    found = diagnose(samples, RATE_HZ, Machine(), "large-rigid")
    assert (found.velocity_mm_s, found.iso_zone) == (pytest.approx(mm_s, rel=0.01), zone)
    assert diagnose(samples, RATE_HZ, Machine()).iso_zone is None


def test_gear_sidebands():
    turn = 2 * np.pi * SHAFT_HZ * TIME_S
    mesh = 0.3 * np.sin(31 * turn)
    gearbox = Machine(rpm=1500, gear_teeth=31)
    eccentric = diagnose(running(mesh * (1 + 0.4 * np.cos(turn))), RATE_HZ, gearbox)
    assert eccentric.gear.mesh_hz == pytest.approx(31 * SHAFT_HZ, abs=0.3)
    assert eccentric.gear.mesh_g == pytest.approx(0.3 / 2**0.5, rel=0.03)
    assert eccentric.gear.sidebands_g == pytest.approx(0.4 * eccentric.gear.mesh_g, rel=0.1)
    assert eccentric.finding is None
    broken = diagnose(running(mesh * (1 + 12 * (turn % (2 * np.pi) < 0.5))), RATE_HZ, gearbox)
    assert broken.gear.sidebands == 6
    assert "gear damage" in broken.finding
    assert not diagnose(running(impacts(1, ring_hz=760)), RATE_HZ, gearbox).gear.damaged  # a rattle has no mesh


@pytest.mark.parametrize("rate_hz", [3200, 26_667])
@pytest.mark.parametrize("fault", ["outer_race", "inner_race", "imbalance", "looseness", None])
def test_simulated_faults(fault, rate_hz):
    motor = Motor(rate_hz, seed=4)
    samples = motor.run(Conditions(**({fault: 1} if fault else {})), 4)
    samples[::500] = np.nan
    found = diagnose(samples, rate_hz, Machine(rpm=1550, bpfo=BPFO, bpfi=BPFI))
    assert found.rpm == pytest.approx(motor.rpm, rel=0.005)
    assert fault.replace("_", " ") in found.finding if fault else found.finding is None


@pytest.mark.parametrize(("order", "modulated_at", "race"), [(3.57, 0, "outer_race"), (5.39, 1, "inner_race")])
def test_without_geometry_gives_the_order_and_the_likelier_race(order, modulated_at, race):
    found = diagnose(running(impacts(order, modulated_at)), RATE_HZ, Machine(rpm=1500)).record()
    assert (found["bearing_damage"], found["likelier_race"], found["bearing_fault"]) == (True, race, "none")
    assert found["bearing_order"] == pytest.approx(order, abs=0.01)
    assert found["advice"] == "Replace the bearing, within a month."


@pytest.mark.parametrize("order", [1, 3, 3.5, 3.98, 7, 100 / SHAFT_HZ])
def test_without_geometry_the_shaft_and_the_mains_accuse_no_bearing(order):
    assert not diagnose(running(impacts(order)), RATE_HZ, Machine(rpm=1500)).bearing_damage


def test_damage_that_fits_none_of_the_given_orders_is_still_told():
    found = diagnose(running(impacts(6.43)), RATE_HZ, PUMP)
    assert (found.bearing_damage, found.bearing_fault) == (True, "none")


def test_what_the_baseline_has_is_not_named_until_it_grows():
    healthy = Baseline(running(0.4 * impacts(3.585), seed=1), RATE_HZ)
    assert diagnose(running(0.4 * impacts(3.585)), RATE_HZ, PUMP).bearing_fault == "outer_race"
    same = diagnose(running(0.45 * impacts(3.585)), RATE_HZ, PUMP, baseline=healthy)
    assert same.finding is None and "the baseline has too" in same.evidence[0]
    assert diagnose(running(1.2 * impacts(3.585)), RATE_HZ, PUMP, baseline=healthy).bearing_fault == "outer_race"


@pytest.mark.parametrize("fixed_rate", [True, False])
def test_the_baseline_may_have_run_at_another_speed(fixed_rate):
    """Interference keeps its rate, and a coupling's knock its order. A new defect is named beside either."""
    slower, drive = 0.8, PUMP.model_copy(update={"min_rpm": 600})
    before = tone(slower, 1) + tone(2 * slower, 0.4) + 0.5 * impacts(3.585 * (1 if fixed_rate else slower))
    healthy = Baseline((before + running(-tone(1, 0.8), -tone(2, 0.2), seed=1)[:, 0])[:, None], RATE_HZ)
    old = diagnose(running(0.5 * impacts(3.585)), RATE_HZ, drive, baseline=healthy)
    assert old.baseline_rpm == pytest.approx(slower * old.rpm, rel=0.01) and not old.bearing_damage
    worn = running(0.5 * impacts(3.585), 0.5 * impacts(5.415, 1, ring_hz=1500))
    assert diagnose(worn, RATE_HZ, drive, baseline=healthy).bearing_fault == "inner_race"


def test_a_baseline_tells_a_bearing_from_the_whole_order_beside_it():
    samples, machine = running(impacts(2.985)), Machine(rpm=1500)
    assert "but also 3× shaft speed" in diagnose(samples, RATE_HZ, machine).summary
    assert diagnose(samples, RATE_HZ, machine, baseline=Baseline(running(seed=1), RATE_HZ)).bearing_damage


@pytest.mark.parametrize(
    ("added_mm_s", "fault"),
    [
        ({1: 0.3}, "none"),
        ({1: 1.2}, "imbalance"),
        ({2: 0.8}, "misalignment"),
        (dict.fromkeys(range(2, 8), 0.4), "looseness"),
    ],
)
def test_a_small_machines_shaft_is_judged_against_its_baseline(added_mm_s, fault):
    samples = running(*(tone(*line) for line in added_mm_s.items()))
    assert diagnose(samples, RATE_HZ, PUMP).shaft_fault == "none"
    assert diagnose(samples, RATE_HZ, PUMP, baseline=Baseline(running(seed=1), RATE_HZ)).shaft_fault == fault


def test_a_rough_shaft_that_was_always_so_is_not_blamed():
    found = diagnose(
        running(tone(1, 5)), RATE_HZ, PUMP, "medium-rigid", baseline=Baseline(running(tone(1, 5)), RATE_HZ)
    )
    assert (found.finding, found.iso_zone) == (None, "D")
    assert found.advice == "Have the machine inspected as soon as it can be stopped."


def test_a_broken_baseline_is_set_aside():
    found = diagnose(running(impacts(3.585)), RATE_HZ, PUMP, baseline=Baseline(np.ones((9000, 1)), RATE_HZ))
    assert found.bearing_fault == "outer_race" and "baseline is not used" in found.limits[0]


@pytest.mark.parametrize("fault", ["imbalance", "looseness", "outer_race", "inner_race", None])
@pytest.mark.parametrize("rpm", [560, 1000, 1450])
def test_finds_a_drives_speed(fault, rpm):
    motor = Motor(3200, seed=rpm, build=rpm)
    samples = motor.run(Conditions(rpm=rpm, **({fault: 0.7} if fault else {})), 8)
    assert find_speed(samples, 3200, Machine(rpm=1500, min_rpm=450)) == pytest.approx(motor.rpm, rel=0.01)


def test_says_so_where_a_drives_speed_does_not_show():
    samples, drive = running(-tone(1, 0.8), -tone(2, 0.2), impacts(3.585)), PUMP.model_copy(update={"min_rpm": 600})
    found = diagnose(samples, RATE_HZ, drive)
    assert (found.rpm, found.bearing_fault, find_speed(samples, RATE_HZ, drive)) == (None, "none", None)
    assert found.summary.startswith("Cannot tell. No one speed")
    assert diagnose(samples, RATE_HZ, drive, speed_rpm=60 * SHAFT_HZ).bearing_fault == "outer_race"


@pytest.mark.parametrize(("rpm", "fault"), [(1000, "inner_race"), (2240, "outer_race"), (750, "inner_race")])
def test_a_wrong_nameplate_speed_names_no_part(rpm, fault):
    motor = Motor(3200)
    found = diagnose(motor.run(Conditions(rpm=rpm, **{fault: 1}), 8), 3200, PUMP.model_copy(update={"rpm": 1485}))
    assert (found.bearing_damage, found.bearing_fault, found.rpm) == (True, "none", None)
    assert "race" not in found.summary
    assert int(re.search(r"fits (\d+) rpm, not 1485", found.summary)[1]) == pytest.approx(motor.rpm, rel=0.01)


@pytest.mark.parametrize("shaft_hz", [49.98, 59.97])
def test_a_shaft_at_the_mains_frequency_is_still_a_shaft(shaft_hz):
    lines = (tone(order * shaft_hz / SHAFT_HZ, mm_s) for order, mm_s in ((0.5, 0.3), (1, 9), (2, 2), (3, 1)))
    found = diagnose(running(-tone(1, 0.8), -tone(2, 0.2), *lines), RATE_HZ, Machine(rpm=round(shaft_hz) * 60))
    assert (found.rpm, found.shaft_fault) == (pytest.approx(60 * shaft_hz, abs=1), "imbalance")


def test_a_second_shaft_does_not_cast_doubt_on_the_first():
    fan = (tone(0.62 * order, 3 / order) for order in (1, 2, 3))
    assert diagnose(running(*fan, tone(2, 0.2), impacts(3.585)), RATE_HZ, PUMP).bearing_fault == "outer_race"


@pytest.mark.parametrize(("fault", "to_rpm"), [("outer_race", 1500), ("inner_race", 600)])
def test_order_tracking_follows_a_sweep(fault, to_rpm):
    motor = Motor(3200, seed=3)
    motor.run(Conditions(rpm=1050), 1)
    first_rpm, samples = motor.rpm, motor.run(Conditions(rpm=to_rpm, ramp_rpm_s=20, **{fault: 1}), 12)
    found = diagnose(samples, 3200, PUMP.model_copy(update={"min_rpm": 600}))
    assert found.bearing_fault == fault
    assert found.drift_rpm == pytest.approx(sorted([first_rpm, motor.rpm]), rel=0.015)


def test_below_600_rpm_velocity_counts_from_2_hz():
    found = diagnose(tone(7 / SHAFT_HZ, 12)[:, None], RATE_HZ, Machine(rpm=420), "medium-rigid")
    assert (found.velocity_mm_s, found.iso_zone) == (pytest.approx(12, rel=0.02), "D")


def test_the_velocity_spectrum_peaks_at_a_tones_rms_where_its_marker_is():
    samples = np.column_stack([running(tone(3, 2)), running(tone(1, 4))]) + 1
    spectrum, markers = velocity_spectrum(samples, RATE_HZ), diagnose(samples, RATE_HZ, PUMP).markers
    marked_hz = {marker.label: marker.hz for marker in markers}
    assert spectrum.mm_s.max(axis=1) == pytest.approx([2, 4.8], rel=0.05)
    assert spectrum.hz[spectrum.mm_s.argmax(axis=1)] == pytest.approx([marked_hz["3×"], marked_hz["1×"]], abs=0.15)
    assert marked_hz["outer race"] == pytest.approx(3.585 * SHAFT_HZ, rel=0.002)


def test_says_what_rate_and_length_it_needs():
    faulty = running(impacts(3.585))
    slow = diagnose(running(tone(1, 2))[::24], RATE_HZ / 24, PUMP)
    assert any("outer race" in limit and "sample rate" in limit for limit in slow.limits)
    assert "outer race" not in slow.summary
    assert any("10–250 Hz" in limit for limit in slow.limits)
    assert "needs 0.24 s of data" in diagnose(faulty[:1200], RATE_HZ, PUMP).summary


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda g: 0 * g + 1, "never change"),
        (lambda g: g[:10], "10 readable"),
        (lambda g: np.where(g > 0.05, np.nan, g), "lost or garbled"),
        (lambda g: g.clip(-0.03, 0.03), "clipping"),
        (lambda g: 9.81 * np.hstack([g, g, g + 1]), "wrong unit"),
    ],
)
def test_a_broken_sensor_is_no_healthy_machine(damage, cause):
    found = diagnose(damage(running()), RATE_HZ, PUMP, "large-rigid")
    assert found.summary.startswith("Cannot tell")
    assert cause in found.summary
    assert found.iso_zone is None


def test_stays_light_enough_for_the_daemon():
    code = "import sys, vibmon.analysis.diagnosis, vibmon.analysis.outlook; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.signal", "scipy.stats", "numba", "sklearn", "matplotlib"} & set(loaded)
