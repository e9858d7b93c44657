import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from vibmon.sensors.lines import scanner
from vibmon.sensors.wires.text import TextParser

VALUES = (np.random.default_rng(0).normal(0, 0.2, (200, 3)) + np.array([0, 0, 1])).round(4)
BOOT = b"ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\n\xff\xfe\x00\r\nMPU6050 found\r\nx,y,z\r\n"
TOKEN = re.compile(
    rb"(?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|ovf)(?![a-z])))|[a-z][a-z0-9_^]*", re.IGNORECASE
)


def printed(pattern, values=VALUES):
    return [
        pattern.format(x=x, y=y, z=z, n=n, s=n / 3200, b=(n + 240) % 256).encode() for n, (x, y, z) in enumerate(values)
    ]


def parse(rows, **options):
    parser = TextParser(1.0, **options)
    return parser, parser.feed(b"".join(row + b"\n" for row in rows))


def numbers(line):
    return scanner.scan_lines(scanner.padded(line + b"\n"), scanner.POINT, 0)[1]


def naive_numbers(line):
    found = (match["number"] for match in TOKEN.finditer(line) if match["number"])
    return [np.nan if text[-1:].isalpha() else float(text) for text in found]


@pytest.mark.parametrize(
    "pattern",
    [
        "{x},{y},{z}",
        "{x} {y} {z}\r",
        "{x:8.4f}\t{y:+.4f}\t{z:.4e}",
        "{x};{y};{z};",
        "({x}, {y}, {z})",
        "{n},{x},{y},{z}",
        "{b},{x},{y},{z}",
        "{s:.6f},{n},{x},{y},{z},24.5",
        "1798000000,{x},{y},{z}",
        "12:00:{s:06.3f} {x} {y} {z}",
        "2027-01-02T12:00:{s:06.3f}Z,{x},{y},{z}",
        "{x},{y},{z},{n},5,6,OK",
        "a/g:\t{x}\t{y}\t{z}\t1\t2\t3",
        "t={n} {x},{y},{z}",
        "{x},{y},{z} temp=24.5",
        "acc: {x} {y} {z} gyro: 1 2 3",
        "{x}g {y}g {z}g",
        "X: {x}  Y: {y}  Z: {z} m/s^2",
        "{x} m/s² {y} m/s² {z} m/s²",
        "z={z} t={n} x={x} y={y}",
        "gX = 5 | gY = 6 | gZ = 7 | tmp = 24.06 | aX = {x} | aY = {y} | aZ = {z}",
        "Gyro X: 1 Y: 2 Z: 3 Accel X: {x} Y: {y} Z: {z}",
        "gyro: 1 2 3 acc: {x} {y} {z}",
        "Temperature:24.5,AccelX:{x},AccelY:{y},AccelZ:{z}",
        "ax (m/s2): {x}, ay (m/s2): {y}, az (m/s2): {z}",
        '{{"t":{n},"acc_x":{x},"acc_y":{y},"acc_z":{z}}}',
        "Rotation X: 1, Y: 2, Z: 3 rad/s\nAcceleration X: {x}, Y: {y}, Z: {z} m/s^2\nTemperature: 24.1 degC\n",
    ],
)
def test_the_axes_are_found_in_what_sketches_print(pattern):
    parser, samples = parse([BOOT, *printed(pattern)])
    np.testing.assert_array_equal(samples, VALUES.astype(np.float32))
    assert parser.garbled == 0
    assert parser.chatter >= 5


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [("{z}", [2]), ("{n},{z}", [2]), ("{n} {x} {y}", [0, 1]), ("vib={z}", [2]), ("z={z} temp=2", [2])],
)
def test_fewer_axes(pattern, kept):
    np.testing.assert_array_equal(parse(printed(pattern))[1], VALUES[:, kept].astype(np.float32))


def test_a_rising_axis_is_no_stamp_when_every_column_is_needed():
    assert parse(printed("{s},{y},{z}"), axes=3)[1].shape == (200, 3)


@pytest.mark.parametrize("columns", [("c", "A"), ("3", "1")])
def test_columns_are_chosen_by_label_or_number(columns):
    samples = parse(printed("a:{x} b:{y} c:{z}"), columns=columns)[1]
    np.testing.assert_array_equal(samples, VALUES[:, [2, 0]].astype(np.float32))


@pytest.mark.parametrize(
    ("pattern", "columns", "words"),
    [
        ("a:{x} b:{y}", ("q",), "There are: 1 'a', 2 'b'"),
        ("{x},{y}", ("3",), "no column is called '3'"),
        ("Calibrating {n}", (), "cannot tell which columns"),
        ("Gyro X: {x} Y: {y} Z: {z}", (), "cannot tell which columns"),
        ("Temperature: {x}", (), "cannot tell which columns"),
        ("No sensor found", (), "No sensor found"),
    ],
)
def test_what_cannot_be_read_is_refused_with_a_reason(pattern, columns, words):
    parser, samples = parse(printed(pattern), columns=columns)
    assert len(samples) == 0
    assert words in parser.refusal


@pytest.mark.parametrize(
    "line",
    [
        b"0.1,0.2",
        b"0.1,0.",
        b"0.1,0.2,0.30.1,0.2,0.3",
        b"0.1,0.2.3",
        b"0.1,\xff2,0.3",
        b"#.1,0.2,0.3",
        b"0.1,0.2,1x",
        b"0.1,garbage,0.3",
        b"0.1,nan,0.3",
        b"ovf,0.2,-inf",
        b"0.1,1e99,0.3",
    ],
)
def test_a_damaged_sample_keeps_its_row(line):
    rows = printed("{x},{y},{z}")
    rows[100] = line
    parser, samples = parse(rows)
    expected = VALUES.astype(np.float32)
    expected[100] = np.nan
    np.testing.assert_array_equal(samples, expected)
    assert (parser.garbled, parser.chatter) == (1, 0)


@pytest.mark.parametrize(
    "line", [b"Ready", b"T=24.5", b"# rate 3200 Hz, range 16 g, v2", b"1 device found", b"1," * 900]
)
def test_chatter_takes_no_row(line):
    rows = printed("{x},{y},{z}")
    parser, samples = parse([*rows[:100], line, *rows[100:]])
    np.testing.assert_array_equal(samples, VALUES.astype(np.float32))
    assert (parser.garbled, parser.chatter) == (0, 1)


@pytest.mark.parametrize("cut", [b"1234,0.1,1.0", b",0.1,1.0", b"1.0"])
def test_a_line_cut_by_opening_the_port_is_no_sample(cut):
    np.testing.assert_array_equal(parse([cut, *printed("{x},{y},{z}")])[1], VALUES.astype(np.float32))


def test_garbage_that_repeats_is_no_layout():
    for size in range(400, 600):
        parser = TextParser(1.0)
        assert len(parser.feed(np.random.default_rng(size).bytes(size) * 70)) == 0
        assert parser.refusal is None


def test_a_new_layout_is_learned():
    parser, _ = parse(printed("{x},{y},{z}"))
    samples = parser.feed(b"\n".join(printed("z={z} y={y} x={x}")) + b"\n")
    np.testing.assert_array_equal(samples[-100:], VALUES[-100:].astype(np.float32))


@given(st.floats(-1e6, 1e6), st.sampled_from(["{:.2f}", "{:.6f}", "{:.9g}", "{:.4e}", "{:+.12f}", "{:.0f}"]))
def test_decimals_round_as_python_rounds_them(value, style):
    text = style.format(value)
    assert np.float32(numbers(text.encode())[0]) == np.float32(float(text))


def test_a_float32_survives_being_printed_in_full():
    values = np.random.default_rng(1).normal(size=(3000, 3)).astype(np.float32)
    for pattern in ("{x!r},{y!r},{z!r}", "{x:.9g},{y:.9g},{z:.9g}", "{x:.18e},{y:.18e},{z:.18e}"):
        np.testing.assert_array_equal(parse(printed(pattern, values.tolist()))[1], values)


@given(st.lists(st.sampled_from(["1", "07", ".", "-", "+", "e-1", "q=", ",", " ", "nan", "OVF", "\x00"]), max_size=16))
def test_the_numbers_on_a_line_match_a_regular_expression(pieces):
    line = "".join(pieces).encode()
    assume(not re.search(rb"[a-zA-Z]\d+\.\d", line))  # as in `ax0.25`, where the digits are not the word's
    np.testing.assert_allclose(numbers(line), naive_numbers(line), rtol=1e-14, atol=1e-90)


@given(st.lists(st.sampled_from([b"1", b"2.5", b",", b"a", b"\n", b"\r"]), max_size=40))
def test_lines_are_listed_as_splitlines_lists_them(pieces):
    data = b"".join(pieces) + b"\n"
    listed = scanner.scan_lines(scanner.padded(data), scanner.POINT, 0)[0]
    assert [data[start:end] for start, end, *_ in listed] == [line for line in data.splitlines() if line]
