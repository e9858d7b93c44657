"""Text as loggers, apps and spreadsheets save it gives back the signal that went in."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.errors import VibmonError
from vibmon.sensors.files import rows as text_rows
from vibmon.units import Unit

G = {"unit": Unit.G}
G_100 = {"unit": Unit.G, "rate_hz": 100}


def text_of(signal, header, row, footer=""):
    """`row` may use the axes in g (x, y, z) or mg (X, Y, Z), and times at 100 Hz."""
    rows = []
    for i, (x, y, z) in enumerate(signal.tolist()):
        times = {"i": i, "s": i / 100, "ms": 10 * i + 517, "clock": f"09:15:{i / 100:06.3f}"}
        times |= {"unix_ms": 1_700_000_000_000 + 10 * i, "us": 1_200_000_000 + 10_000 * i, "spin": i * 37 % 11 - 5}
        rows.append(row.format(x=x, y=y, z=z, X=round(1000 * x), Y=round(1000 * y), Z=round(1000 * z), **times))
    return header + "\n".join(rows) + "\n" + footer


LAYOUTS = {
    "plain": ("time (s),x (g),y (g),z (g)\n", "{s},{x},{y},{z}", {}),
    "any order and case": ("Z_G;T/ms;X_G;Y_G\n", "{z};{ms};{x};{y}", {}),
    "no header": ("", "{x} {y} {z}", G_100),
    "no header, padded": ("", "  {x:8.3f}\t{y:8.3f}  {z:8.3f} ", G_100),
    "no header, stamps": ("", "{ms},{x},{y},{z}", G),
    "no header, counter": ("", "{i},{x},{y},{z}", G_100),
    "no header, date and time": ("", "2024-05-01 {clock} {x} {y} {z}", G),
    "no header, tag": ("", "ACC,{unix_ms},{x},{y},{z};", G),
    "boot chatter": ("\0\xff rst:0x1 (POWERON_RESET)\nload:0x3fff,len:1344\nMPU6050 found!\n", "{x},{y},{z}", G_100),
    "row numbers without a name": ('"z" "y" "x"\n', '"{i}" {z} {y} {x}', G_100),
    "numbered header": (",0,1,2\n", "{i},{x},{y},{z}", G_100),
    "spaces in names": ("Time (s)   Accel Z (g)   Accel Y (g)   Accel X (g)\n", "{s} {z} {y} {x}", {}),
    "comment header": ("# logger 2\n# t, az, ay, ax\n", "{s} {z} {y} {x}", G),
    "gauss beside g": (
        "Timestamp (us),Magnetometer X (G),Magnetometer Y (G),Accelerometer X (g),Accelerometer Y (g),"
        "Accelerometer Z (g),Gyroscope X (deg/s),Gyroscope Y (deg/s)\n",
        "{us},{spin},{spin},{x},{y},{z},{spin},{spin}",
        {},
    ),
    "square brackets": ("T [ms],AccX [mg],AccY [mg],AccZ [mg],T [°C]\n", "{ms},{X},{Y},{Z},21.{i}", {}),
    "date apart from time": (
        "rtcDate,rtcTime,aX,aY,aZ,gX,gY,gZ,imu_degC,output_Hz,\n",
        "01/02/2000,{clock},{X},{Y},{Z},{spin},{spin},{spin},20.1,99.8,",
        {"unit": Unit.MG},
    ),
    "raw beside derived": (
        "loggingTime(txt),motionUserAccelerationX(G),motionUserAccelerationY(G),motionGravityX(G),motionGravityY(G),"
        "accelerometerAccelerationX(G),accelerometerAccelerationY(G),accelerometerAccelerationZ(G)\n",
        "2021-03-04 {clock} +0100,{y},{x},0,0,{x},{y},{z}",
        {},
    ),
    "units below the names": (
        '"sep=\t"\nNode_40_Timestamp_CAL\tNode_40_Accel_LN_X_CAL\tNode_40_Accel_LN_Y_CAL\tNode_40_Accel_LN_Z_CAL\t\n'
        "ms\tg\tg\tg\t\n",
        "{unix_ms}\t{x}\t{y}\t{z}\t",
        {},
    ),
    "groups above the names": (
        ",Gyroscope (deg/s),,,Acceleration (mg),,\ntime,x,y,z,x,y,z\n",
        "{s},{spin},{spin},{spin},{X},{Y},{Z}",
        {},
    ),
    "line break in a name": ('"Time\n(s)","X\n(g)","Y\n(g)","Z\n(g)",note\n', '{s},{x},{y},{z},"a,\nb"', {}),
    "rate in the title block": (
        "# Config: data_rate = 100.0 Hz, filter = 48 Hz, range = 4 g\n# unit: g\ncount,a_x,a_y,a_z,g_x,g_y,g_z\n",
        "{i},{x},{y},{z},{spin},{spin},{spin}",
        {},
    ),
    "numbers in the title block": (
        "Samples\t400\t400\t400\nY_Unit_Label\tg\tg\tg\nDelta_X\t0.01\t0.01\t0.01\n***End***\t\t\t\n"
        "X_Value\tch 0\tch 1\tch 2\tComment\n",
        "\t{x}\t{y}\t{z}",
        {},
    ),
    "empty time column": ("// Rate\nPacketCounter,SampleTimeFine,Acc_X,Acc_Y,Acc_Z\n", "{i},,{x},{y},{z}", G_100),
    "other languages": (
        "时间,角速度X(°/s),角速度Y(°/s),加速度X(g),加速度Y(g),加速度Z(g)\n",
        " {clock},1,2,{x},{y},{z}",
        {},
    ),
    "rows of other sensors between": ("time,ax,ay,az,lux\n", "{s},{x},{y},{z},\n{s},,,,{i}\n{s},,,,{i}", G),
    "twelve-hour clock": ("Time,X,Y,Z\n", "5/1/2024 {clock} PM,{x},{y},{z}", G),
    "epoch": ("timestamp,UTC time,accuracy,x,y,z\n", "{unix_ms},2023-11-14T{clock},unknown,{x},{y},{z}", G),
    "labels": ("ready\n", "aZ = {z} | aY = {y} | aX = {x:6} | tmp = 24.06 | gX = {spin} | gY = {spin}", G_100),
    "plotter labels": ("", "X:{x},Y:{y},Z:{z}", G_100),
    "labels with units": ("", "t={ms}ms x={X}mg y={Y}mg z={Z}mg", {}),
    "monitor stamps": ("09:14:59.000 -> ADXL345 starting\n", "{clock} -> {x}, {y}, {z}", G),
    "a line for each sensor": (
        "Adafruit MPU6050 test!\nFilter bandwidth set to: 21 Hz\n\n",
        "Rotation X: {spin}, Y: 0.01, Z: 0.02 rad/s\nAcceleration X: {x}, Y: {y}, Z: {z} g\nTemperature: 25.1 degC\n",
        {"rate_hz": 100},
    ),
    "one label for three": ("", "Gyro: {spin}, 1, 2  Accel (g): {x}, {y}, {z}", {"rate_hz": 100}),
    "labels without colons": ("", "Z {z} Y {y} X {x}", G_100),
    "labels against values": ("", "z{z:.3f} y{y:.3f} x{x:.3f}", G_100),
    "labels before brackets": (
        "",
        "Scaled. Acc (mg) [ {X:09.2f}, {Y}, {Z} ], Gyr (DPS) [ 1.2, 1, 2 ]",
        {"rate_hz": 100},
    ),
    "a label before the stamp": ("", "Accel: {ms}, {x}, {y}, {z}", G),
    "terminal stamps": ("", "[{clock}] {x},{y},{z}", G),
    "short labels": ("", "GyX = 1 | GyY = {spin} | GyZ = 3 | AcX = {x} | AcY = {y} | AcZ = {z} | Tmp = 25.1", G_100),
    "tuples": ("", "({x}, {y}, {z})", G_100),
    "JSON lines": ("", '{{"ts": {unix_ms}, "accel": {{"x": {x}, "y": {y}, "z": {z}}}, "id": "esp32"}}', G),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(read, signal, name):
    header, row, options = LAYOUTS[name]
    recording, samples = read(text_of(signal, header, row), **options)
    np.testing.assert_allclose(samples, signal, atol=1e-6)
    assert recording.rate_hz == pytest.approx(100)


@given(
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "|"]),
    decimal_comma=st.booleans(),
    quote=st.sampled_from(["", '"']),
    order=st.permutations(range(5)),
    title=st.sampled_from(["", "Pump 3, 1480 rpm\n\n", "# a\n# b 12\n", "Exported;2024-01-31\nRows;400\n"]),
    footer=st.sampled_from(["", "\n\n", "end of log\n", "# 400 rows\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    bom=st.sampled_from(["", "\ufeff"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_dialect(read, signal, separator, decimal_comma, quote, order, title, footer, line_end, bom, pack):
    names = ["time(s)", "ax(g)", "ay(g)", "az(g)", "gyro_x"]
    rows = [[f"{value:.3f}" for value in (i / 100, *row, i % 7)] for i, row in enumerate(signal[:60])]
    if decimal_comma and (quote or "," not in separator):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    body = "".join(separator.join(quote + row[at] + quote for at in order) + "\n" for row in [names, *rows])
    recording, samples = read(pack((bom + title + body + footer).replace("\n", line_end).encode()))
    np.testing.assert_allclose(samples, signal[:60], atol=1e-6)
    assert recording.rate_hz == pytest.approx(100)


@pytest.mark.parametrize("name", ["plain", "line break in a name", "a line for each sensor"])
def test_blocks_may_end_anywhere(read, signal, monkeypatch, name):
    monkeypatch.setattr(text_rows, "BLOCK_CHARS", 1777)
    header, row, options = LAYOUTS[name]
    np.testing.assert_allclose(read(text_of(signal, header, row), **options)[1], signal, atol=1e-6)


@pytest.mark.parametrize("header", ["", "vibration\n"])
@pytest.mark.parametrize("mark", ".,")
def test_one_axis(read, signal, header, mark):
    _, samples = read(text_of(signal, header, "{x:.3f}").replace(".", mark), **G_100)
    np.testing.assert_allclose(samples, signal[:, :1], atol=1e-6)


def test_two_integers_are_not_one_decimal(read, signal):
    _, samples = read(text_of(signal, "", "{X},{Z}"), unit=Unit.MG, rate_hz=100)
    np.testing.assert_allclose(samples, signal[:, ::2], atol=1e-6)


@pytest.mark.parametrize("columns", ["c,a", "3,1", " C , A (g)"])
def test_columns_by_name_or_number(read, signal, columns):
    _, samples = read(text_of(signal, "a (g),b,c\n", "{x},{y},{z}"), columns=columns, rate_hz=100)
    np.testing.assert_allclose(samples, signal[:, [2, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("row", "garbled"),
    [
        ("{x},{y},{z}", bad)
        for bad in ("0.1,0.2", "0.1,0.20.1,0.2,0.9", "0.1,,0.9", "ovf,ovf,ovf", "1,2,3,4", "1,1e99,1")
    ]
    + [("x={x} y={y} z={z}", bad) for bad in ("x=0.1 y=0.", "x=0.1 y=nan z=1.0")],
)
def test_a_garbled_row_holds_its_place(read, signal, row, garbled):
    rows = text_of(signal, "", row).splitlines()
    rows[200] = garbled
    expected = signal.copy()
    expected[200] = np.nan
    np.testing.assert_allclose(read("\n".join(rows), **G_100)[1], expected, atol=1e-6)


def test_a_warning_quotes_the_garbled_line(read, signal, caplog):
    read(text_of(signal, "title\n\nx,y,z\n", "{x},{y},{z}", "0.1,?,0.2\n"), **G_100)
    assert "line 404: '0.1,?,0.2'" in caplog.text


def test_totals_and_repeated_headers_are_no_samples(read, signal):
    text = text_of(signal[:200], "note,x,y,z\n", ",{x},{y},{z}")
    text += text_of(signal[200:], "note,x,y,z\n", ",{x},{y},{z}", "Total,40,-80,388\n")
    np.testing.assert_allclose(read(text, **G_100)[1], signal, atol=1e-6)


@pytest.mark.parametrize(
    ("header", "row", "options", "message"),
    [
        ("time,x,y,z\n", "{s},{x},{y},{z}", {}, "give --unit g"),
        ("time,x,y,z\n", "{s},{X},{Y},{Z}", {}, "give --unit mg"),
        ("time,x,y,z\n", "{s},0,{spin},256", {}, "about 256 counts"),
        ("time,x (g),y (g),z (g)\n", "{s},{X},{Y},{Z}", {}, "wrong unit.*mg"),
        ("x,y,z\n", "{x},{y},{z}", G, "Give --rate"),
        ("", "{x},{y},{z},{y},{z},{x}", G_100, "--columns"),
        ("acc1_x,acc1_y,acc2_x,acc2_y\n", "{x},{y},{x},{y}", G_100, "--columns"),
        ("axial (g),y (g),z (g)\n", "{x},{y},{z}", G_100, "'axial .*--columns"),
        ("current,pressure\n", "{x},{y}", G_100, "--columns"),
        ("gyro_x,gyro_y,gyro_z\n", "{x},{y},{z}", G_100, "--columns"),
        ("x,y,z\n", "{x},{y},{z}", G_100 | {"columns": "x,w"}, "no column is called 'w'.*3 'z'"),
        ("x,y,z\n", "{x},{y},{z}", G_100 | {"columns": "x,x"}, "each once"),
        ("x,y,z\n", "{x},{y},{z} g", G_100, "line 2"),
        ("x\ty\tz\n", "{X}\t{Y}\t{Z:,}", G_100, "thousands"),
        ("sensor,x,y,z\n", "acc,{x},{y},{z}\ngyro,{y},{x},0", G_100, "several sensors"),
        ("", "{x}," * 3000, G_100, "limit is 2,048"),
    ],
)
def test_doubt_is_refused_with_its_remedy(read, signal, header, row, options, message):
    with pytest.raises(VibmonError, match=message):
        read(text_of(signal[:100], header, row), **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"x,y,z\n", "no rows of numbers"),
        ("x,y,z\n1,2,3\n".encode("utf-16"), "UTF-8"),
        (b"1,2,3\n" + b"1" * 200_000, "line 2 is longer than 100,000"),
        (gzip.compress(b"1,2,3\n" * 1000)[:-12], "cut short"),
        (b"PK\x03\x04", "xlsx"),
    ],
    ids=range(6),
)
def test_unreadable_files_name_the_cause(read, content, message):
    with pytest.raises(VibmonError, match=message):
        read(content, **G_100)


@given(
    name=st.sampled_from(list(LAYOUTS)),
    damage=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.text('019.,;:-e" \t\n#x(=', max_size=6))),
)
def test_damage_gives_samples_or_a_message(read, signal, name, damage):
    header, row, options = LAYOUTS[name]
    text = text_of(signal[:30], header, row)
    for place, cut, added in damage:
        at = int(place * len(text))
        text = text[:at] + added + text[at + cut :]
    with suppress(VibmonError):
        recording, samples = read(text, **options)
        assert samples.shape[1] == recording.axes and recording.rate_hz > 0
        assert (np.isfinite(samples).all(axis=1) | np.isnan(samples).all(axis=1)).all()
