"""What sensor programs print is read rightly or refused with its cause, and alike on a wire and in a file."""

import re

import numpy as np
import pytest

from vibmon.errors import VibmonError
from vibmon.sensors.scale import find_scale
from vibmon.sensors.wires.text import TextParser

COUNT = 720
SCALES = {"g": 1, "mg": 1000, "ms2": 9.80665, "cm": 980.665, "inch": 386.0886, "raw": 16384, "adxl": 256}


def machine(seed, up=2):
    """Three tones and some noise, at 200 Hz, with gravity on the axis `up`."""
    random = np.random.default_rng(seed)
    tones = np.sin(2 * np.pi * np.outer(np.arange(COUNT) / 200, random.uniform(12, 30, 3)) + random.uniform(0, 6, 3))
    return (
        np.roll([0.02, -0.03, 1], up - 2) + tones * random.uniform(0.03, 0.08, 3) + random.normal(0, 0.004, (COUNT, 3))
    )


def printed(template, truth, seed=0):
    """`{g}` is three values, parted by commas or as in `{g ;}`. `{g0}` is one, and `{g+}` moves on a sample."""
    random = np.random.default_rng(seed + 100)
    series = {name: truth * per_g for name, per_g in SCALES.items()}
    series |= {
        "other": machine(seed + 50) * [1, 1, 0.9] + [0.3, 0, 0],
        "twin": machine(seed + 50),
        "shake": truth - truth.mean(axis=0),
        "dps": random.normal([0.5, -1.2, 0.3], 0.4, truth.shape),
        "rad": random.normal([0.01, -0.02, 0], 0.01, truth.shape),
        "spin": random.normal([-310, 140, 85], 25, truth.shape),
        "ut": random.normal([21, -8, 43], 0.5, truth.shape),
        "heat": random.normal(24.5, 0.03, truth.shape),
        "rawheat": random.normal(-2100, 15, truth.shape),
    }
    places = {"raw": 0, "adxl": 0, "spin": 0, "rawheat": 0, "mg": 2, "cm": 2, "inch": 2, "dps": 2, "ut": 2, "heat": 2}
    n = 0

    def fill(found):
        nonlocal n
        name, axis, onward, between = found.groups()
        stamps = {"n": n, "ms": 1200 + 5 * n, "byte": (n + 240) % 256, "s": f"{n / 200:06.3f}", "sec": n // 200}
        stamps |= {"us": n % 200 * 5000, "sum": f"{n * 37 % 256:02X}", "state": ["OK", "MOVING"][n // 7 % 2]}
        if name in stamps:
            return str(stamps[name])
        values = [f"{value:.{places.get(name, 4)}f}" for value in series[name][n]]
        n += bool(onward)
        return values[int(axis)] if axis else (between or ",").join(values)

    text = []
    while n < COUNT:
        text.append(re.sub(r"\{(ms2|[a-z]+)(\d?)(\+?)(?: ([^}]+))?\}", fill, template) + "\r\n")
        n += "+" not in template.replace("+0", "")
    return "".join(text)


READ = {
    "an axis a line": "AccX = {g0}\r\nAccY = {g1}\r\nAccZ = {g2}",
    "an axis a line, z first": "z: {g2}\ny: {g1}\nx: {g0}\n",
    "an axis a line, no colons": "X {mg0}\nY {mg1}\nZ {mg2}\n-----",
    "an axis a line, in cells": "x,{g0}\ny,{g1}\nz,{g2}",
    "an axis a line, in sentences": "Acceleration in X-Axis : {adxl0}\nAcceleration in Y-Axis : {adxl1}\n"
    "Acceleration in Z-Axis : {adxl2}\nX-Axis of Rotation : {spin0}\nY-Axis of Rotation : {spin1}",
    "an axis a line, for a plotter": ">gx:{dps0}\n>gy:{dps1}\n>gz:{dps2}\n>ax:{g0}\n>ay:{g1}\n>az:{g2}",
    "an axis a line, with units": "X: {ms20} m/s^2\nY: {ms21} m/s^2\nZ: {ms22} m/s^2\n"
    "X: {ut0} uT\nY: {ut1} uT\nZ: {ut2} uT",
    "an axis a line, stamped": "10:00:{s} -> AX={g0}\n10:00:{s} -> AY={g1}\n10:00:{s} -> AZ={g2}\n10:00:{s} -> ",
    "an axis a line, after the time": "time: {ms}\nax: {g0}\nay: {g1}\naz: {g2}",
    "headings": "\nAccelerometer:\n X = {g0}\n Y = {g1}\n Z = {g2}\n\n"
    "Gyroscope:\n X = {dps0}\n Y = {dps1}\n Z = {dps2}",
    "headings, gyroscope first": "Gyroscope:\n X1 = {dps0}\n Y1 = {dps1}\n Z1 = {dps2}\nAccelerometer:\n X1 = {g0}\n"
    " Y1 = {g1}\n Z1 = {g2}\nThermometer:\n Degrees C = {heat0}",
    "headings over rows": "Gyroscope data in degrees/s:\n{dps  }\nAcceleration in g (x,y,z):\n{g  }\n*******",
    "headings on the first axis": "Gyro X: {dps0}\nY: {dps1}\nZ: {dps2}\nAccel X: {g0}\nY: {g1}\nZ: {g2}",
    "headings in a log": "I ({ms}) imu: Gyro:\nI ({ms}) imu: x={dps0} y={dps1} z={dps2}\nI ({ms}) imu: Accel:\n"
    "I ({ms}) imu: x={g0} y={g1} z={g2}",
    "a line a sensor": "Gyro\t{dps \t}\nAcc\t{ms2 \t}\nAngle\t{ut \t}\n ",
    "a line a sensor, in cells": "GYR,{ms},{dps}\nACC,{ms},{g}",
    "a line a sensor, one letter": "G,{dps}\nA,{g}\nM,{ut}",
    "a line a sensor, by unit": "X: {ut0}  Y: {ut1}  Z: {ut2}  uT\nX: {ms20}  Y: {ms21}  Z: {ms22}  m/s^2 ",
    "a temperature between": "{g  }\nTemp: {heat0}",
    "counts and m/s2": "X:  {raw0}  \tY:  {raw1}  \tZ:  {raw2}\t\tX: {ms20} \tY: {ms21} \tZ: {ms22} m/s^2 \r\n",
    "counts and g, a line each": " Xraw = {adxl0} Yraw = {adxl1} Zraw = {adxl2}\n Xg = {g0} Yg = {g1} Zg = {g2}",
    "colours": "\x1b[0;32mI ({ms}) imu: acce_x:{g0}, acce_y:{g1}, acce_z:{g2}\x1b[0m",
    "colours around values": "\x1b[2K\x1b[31m{g0}\x1b[0m \x1b[32m{g1}\x1b[0m \x1b[1;34m{g2}\x1b[0m",
    "a kernel log": "[00:00:{s},000] \x1b[0m<inf> mpu6050: accel {ms2  } m/s/s gyro {rad  } rad/s\x1b[0m",
    "a tag like a name": "I ({ms}) ACCEL_TASK: gx={dps0} gy={dps1} gz={dps2} ax={g0} ay={g1} az={g2}",
    "date and time first": "01/01/2000,00:00:{s},{mg},{dps},24.50,",
    "date and time first, counts": "2024-05-01 10:00:{s} {raw  } {spin  }",
    "a dotted date first": "31.12.2024;10:00:{s};{g ;}",
    "date and time in parts": "2024,5,1,10,30,{sec},{us},{g}",
    "date in parts, counts": "2024,5,1,{raw}",
    "a node first": "1,{g}",
    "a node first, counts": "7,{raw}",
    "a node and a stamp first": "0,{ms},{adxl}",
    "a node, and no gravity": "3,{shake}",
    "a battery first": "3.70,{g}",
    "a temperature first": "{heat0},{ms2}",
    "a temperature last": "{mg},{heat0}",
    "a wrapping counter last": "{g},{byte}",
    "gyroscope first": "{dps},{g}",
    "gyroscope first, counts": "{ms}\t{spin \t}\t{raw \t}",
    "gyroscope first, SI": "{rad},{ms2},{ut}",
    "gyroscope last": "a/g:\t{raw \t}\t{spin \t}",
    "gyroscope last, after a temperature": "{raw},{rawheat0},{spin}",
    "gyroscope first, one label": "gx,gy,gz = {dps} | ax,ay,az = {g}",
    "angles first": "roll={dps0} pitch={dps1} yaw={ut2} x={g0} y={g1} z={g2}",
    "a checksum": "$ACC,{g}*{sum}",
    "a status": "{g},{state}",
    "parted by colons": "{adxl :}",
    "labels against counts": "X{adxl0}Y{adxl1}Z{adxl2}",
    "cm/s2": "x={cm0} y={cm1} z={cm2} cm/s²",
    "in/s2": "Accel (in/s^2): {inch , }",
    "nested JSON": '{"id":"esp32","gyro":[{dps}],"accel":[{g}],"t":{ms}}',
    "two samples a line": "{g+},{g+}",
    "four samples a line": "{raw+};{raw+};{raw+};{raw+}",
    "five samples a line, stamped": "{ms},{g+},{g+},{g+},{g+},{g+}",
    "twenty samples a line": " ".join(["{mg+  }"] * 20),
    "samples in a list": '{"acc":[[{g+}],[{g+}],[{g+}],[{g+}]]}',
    "labelled samples": " | ".join(["x:{g0} y:{g1} z:{g2+}"] * 4),
}

REFUSED = {
    "two sensors, labelled": ("S1:,{g}\nS2:,{other}", "--columns"),
    "two sensors, named": ("left x={g0} y={g1} z={g2}\nright x={twin0} y={twin1} z={twin2}", "--columns"),
    "two sensors, under headings": ("Motor:\nx={g0} y={g1} z={g2}\nPump:\nx={twin0} y={twin1} z={twin2}", "--columns"),
    "two sensors, numbered": ("0,{g}\n1,{twin}", "take turns"),
    "two sensors, numbered in words": ("Sensor 1: {g}\nSensor 2: {twin}", "take turns|--columns"),
    "three sensors, by address": ("{ms},104,{raw}\n{ms},105,{raw}\n{ms},106,{raw}", "take turns"),
    "two sensors, by id": (
        '{"id":1,"x":{g0},"y":{g1},"z":{g2}}\n{"id":2,"x":{twin0},"y":{twin1},"z":{twin2}}',
        "take turns",
    ),
    "two sensors, bare": ("{g}\n{other}", "alternate"),
    "a gyroscope in turn, bare": ("{g}\n{dps}", "alternate"),
    "an axis a line, bare": ("{g0}\n{g1}\n{g2}", "alternate"),
    "two sensors side by side": ("{g},{other}", "--columns"),
    "two sensors side by side, at one level": ("{g},{twin}", "--columns"),
    "two sensors side by side, named": ("ax1={g0} ay1={g1} az1={g2} ax2={twin0} ay2={twin1} az2={twin2}", "--columns"),
    "a node or a dead axis": ("1,{raw0},{raw1}", "--columns"),
    "a gyroscope alone": ("Gyro: {dps}", "--columns"),
    "angles alone": ("Roll: {dps0} Pitch: {dps1} Yaw: {ut0}", "--columns"),
}


def on_a_wire(text, **options):
    """The samples in g, with no more help than `init` has."""
    parser = TextParser(1.0, **options)
    data = text.encode()
    parts = [part for at in range(0, len(data), 997) if len(part := parser.feed(data[at : at + 997]))]
    if not parts:
        raise VibmonError(parser.refusal)
    samples = np.concatenate(parts)
    assert parser.garbled == 0
    return find_scale(samples, "text", 200, parser.stated).to_g(samples)


def scale_of(template):
    return next((per_g for name, per_g in SCALES.items() if name != "g" and "{" + name in template), 1)


@pytest.mark.parametrize("name", READ)
@pytest.mark.parametrize("up", [2, 0])
def test_read_alike(read, name, up):
    template, truth = READ[name], machine(up, up)
    text = printed(template, truth)
    truth = truth - truth.mean(axis=0) * ("shake" in template)
    per_g = {"counts and m/s2": 9.80665, "counts and g, a line each": 1}.get(name) or scale_of(template)
    np.testing.assert_allclose(read(text, counts_per_g=per_g, rate_hz=200)[1], truth, atol=0.0021)
    heard = on_a_wire("ets Jun  8 2016\r\nMPU6050 found at 0x68\r\n" + text)
    assert len(heard) >= COUNT - 1  # its heading may have come before the layout was known
    np.testing.assert_allclose(heard, truth[-len(heard) :], atol=0.0021)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_alike(read, name):
    template, cause = REFUSED[name]
    text = printed(template, machine(1))
    with pytest.raises(VibmonError, match=cause):
        read(text, counts_per_g=scale_of(template), rate_hz=200)
    with pytest.raises(VibmonError, match=cause):
        on_a_wire(text)


@pytest.mark.parametrize(("lag", "gain"), [(0, 1), (-0.8, 1), (2, 1), (np.pi, 1), (1, 5)])
@pytest.mark.parametrize("tone_hz", [5, 24])
def test_two_sensors_on_one_machine_are_never_one(read, lag, gain, tone_hz):
    """They share a level and a tone, so one's values seem to follow on from the other's."""
    phases = 2 * np.pi * tone_hz * np.arange(COUNT)[:, None] / 200 + [0, 1, 2]
    shaking = 0.05 * np.hstack([np.sin(phases), gain * np.sin(phases + lag)])
    rows = np.tile([0.02, -0.03, 1], 2) + shaking + np.random.default_rng(0).normal(0, 0.004, shaking.shape)
    text = "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in rows)
    with pytest.raises(VibmonError, match="--columns"):
        read(text, counts_per_g=1, rate_hz=200)
    with pytest.raises(VibmonError, match="--columns"):
        on_a_wire(text)


@pytest.mark.parametrize("name", ["an axis a line", "headings, gyroscope first", "a line a sensor, in cells"])
def test_a_wire_may_be_joined_at_any_byte(name):
    text = printed(READ[name], truth := machine(3))
    for start in range(0, 150, 7):
        heard = on_a_wire(text[start:12_000])
        skipped = int(np.argmin(abs(truth[:9] - heard[0]).sum(axis=1)))
        np.testing.assert_allclose(heard, truth[skipped : skipped + len(heard)], atol=1e-4)


def test_one_of_two_sensors_is_chosen_by_its_label_whichever_comes_first():
    text = printed(REFUSED["two sensors, labelled"][0], truth := machine(4))
    for columns in (["S1"], ["1", "2", "3"]):
        for start in (0, text.index("S2")):
            np.testing.assert_allclose(on_a_wire(text[start:], columns=columns)[-700:], truth[-700:], atol=1e-4)


@pytest.mark.parametrize("damage", [("Gyroscope:", "Gyrosc#pe:"), ("Accelerometer:", "Acce"), (" Y1 = ", "")])
def test_a_damaged_line_never_lets_a_gyroscope_in(damage):
    text = printed(READ["headings, gyroscope first"], truth := machine(5))
    middle = text.index("Accel", len(text) // 2)
    parser = TextParser(1.0)
    samples = parser.feed((text[:middle] + text[middle:].replace(*damage, 1)).encode())
    sound = samples[np.isfinite(samples[:, 0])]
    assert len(sound) >= COUNT - 2
    assert abs(sound[:, None] - truth).max(axis=2).min(axis=1).max() < 1e-4


def test_a_printed_unit_serves_when_none_is_set():
    text = printed(READ["in/s2"], truth := machine(6)).encode()
    np.testing.assert_allclose(TextParser(None).feed(text), truth, atol=1e-4)


def test_a_choice_by_gravity_can_be_fixed_for_a_machine_that_shakes_too_hard_to_show_it():
    parser = TextParser(1.0)
    parser.feed(printed(READ["gyroscope first"], machine(7)).encode())
    violent = machine(7) + np.random.default_rng(0).normal(0, 3, (COUNT, 3))
    heard = TextParser(1.0, parser.columns).feed(printed(READ["gyroscope first"], violent).encode())
    np.testing.assert_allclose(heard, violent, atol=1e-4)


@pytest.mark.parametrize("line", ["0.00,0.00,1.00", "0,0,256", "0.00,0.00,9.81,{dps}", "0.0000,{g1},{g2}"])
def test_a_still_or_frozen_axis_is_kept_for_the_monitor_to_judge(line):
    samples = TextParser(1.0).feed(printed(line, machine(8)).encode())
    assert samples.shape == (COUNT, 3) and not samples[:, 0].any()


def test_decimal_commas(read):
    text = printed("X: {g0} Y: {g1} Z: {g2}", truth := machine(9)).replace(".", ",")
    np.testing.assert_allclose(read(text, counts_per_g=1, rate_hz=200)[1], truth, atol=1e-4)
    np.testing.assert_allclose(on_a_wire(printed("{g ;}", truth).replace(".", ",")), truth, atol=1e-4)


@pytest.mark.parametrize("columns", [None, "1"])
def test_one_axis_wrapped_over_six_columns(read, columns):
    truth = machine(10)[:, :1]
    text = "".join(" ".join(f"{value:12.5E}" for value in row) + "\n" for row in truth.reshape(-1, 6))
    np.testing.assert_allclose(read(text, counts_per_g=1, rate_hz=200, columns=columns)[1], truth, atol=1e-5)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("", "9,39,{sec},{us},{g}"),
        ("hour,minute,second,microsecond,x,y,z\n", "9,39,{sec},{us},{g}"),
        ("stamp.sec,stamp.usec,x,y,z\n", "170000000{sec},{us},{g}"),
        ("", READ["an axis a line, after the time"]),
        ("", READ["an axis a line, stamped"]),
        ("", READ["five samples a line, stamped"]),
    ],
)
def test_the_rate_from_a_clock_in_parts_or_apart(read, header, template):
    recording, samples = read(header + printed(template, machine(11)), counts_per_g=1)
    assert (recording.rate_hz, len(samples)) == (pytest.approx(200), COUNT)
