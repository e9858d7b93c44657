"""Arrays, WAV and JSON; units; and the installed `vibmon info`."""

import gzip
import io
import json
import subprocess
import sys
import tracemalloc
import wave

import numpy as np
import polars as pl
import pytest
from scipy.io import wavfile

from vibmon.errors import VibmonError
from vibmon.sensors.files import ReadOptions, open_recording, read_table
from vibmon.units import Unit, wrong_unit


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def edge_impulse(values, units="m/s2"):
    sensors = [{"name": name, "units": units} for name in ("accZ", "accY", "accX")]
    return json.dumps({"protected": {}, "payload": {"interval_ms": 16, "sensors": sensors, "values": values}}, indent=1)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, np.transpose, lambda array: array.astype(">f4")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_npy(read, signal, store, pack):
    long = np.tile(signal, (200, 1))
    _, samples = read(pack(npy(store(long))), rate_hz=100)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, long, atol=1e-6)


def test_npy_columns_and_counts(read, signal):
    counts = np.column_stack([np.arange(400), 1000 * signal]).round().astype(np.int16)
    np.testing.assert_allclose(read(npy(counts), rate_hz=50, counts_per_g=1000, columns="2,3,4")[1], signal, atol=1e-6)
    with pytest.raises(VibmonError, match="4 columns"):
        read(npy(counts), rate_hz=50)
    with pytest.raises(VibmonError, match="as time does"):
        read(npy(counts[:, :3]), rate_hz=50)


@pytest.mark.parametrize("unit", [Unit.MG, Unit.M_S2, Unit.MM_S2])
def test_gravity_shows_a_wrong_unit(read, signal, caplog, unit):
    content = npy(signal * unit.per_g)
    np.testing.assert_allclose(read(content, rate_hz=100, unit=unit)[1], signal, atol=1e-6)
    assert not caplog.text
    with pytest.raises(VibmonError, match=f"wrong unit.*look like {unit}"):
        read(content, rate_hz=100)
    read(content, rate_hz=100, unit=Unit.G)
    read(npy(signal), rate_hz=100, unit=unit)
    assert "wrong unit" in caplog.messages[0] and f"in g, not {unit}" in caplog.messages[1]


def test_no_gravity_or_an_offset_is_no_wrong_unit():
    assert [wrong_unit(mean) for mean in ([0, 0, 0], [0.3, 0.3, 1.6], [float("nan")])] == [None] * 3
    assert "about 256" in wrong_unit([0, 0, -256])


@pytest.mark.parametrize(("scale", "words"), [(1, "read as g."), (1000, "gravity bears out")])
def test_gravity_decides_between_header_and_option(read, signal, caplog, scale, words):
    text = "x (g),y (g),z (g)\n" + "".join(f"{x},{y},{z}\n" for x, y, z in signal * scale)
    np.testing.assert_allclose(read(text, rate_hz=100, unit=Unit.MG)[1], signal, atol=1e-6)
    assert words in caplog.text


@pytest.mark.parametrize("width", [2, 3, 4])
def test_wav_counts(read, signal, width):
    counts = (1000 * signal).round().astype("<i4")
    with wave.open(stream := io.BytesIO(), "wb") as file:
        file.setparams((3, width, 8000, 0, "NONE", ""))
        file.writeframes(counts.view("u1").reshape(-1, 4)[:, :width].tobytes())
    recording, samples = read(stream.getvalue(), counts_per_g=1000)
    np.testing.assert_allclose(samples, signal, atol=1e-6)
    assert recording.rate_hz == 8000
    with pytest.raises(VibmonError, match="--counts-per-g"):
        read(stream.getvalue(), unit=Unit.G)


def test_wav_floats(read, signal):
    wavfile.write(stream := io.BytesIO(), 8000, 3 * signal)
    np.testing.assert_allclose(read(stream.getvalue(), unit=Unit.G)[1], 3 * signal, atol=1e-6)


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_edge_impulse(read, signal, bom):
    recording, samples = read(bom + edge_impulse((9.80665 * signal[:, ::-1]).tolist()))
    np.testing.assert_allclose(samples, signal, atol=1e-6)
    assert recording.rate_hz == 62.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.ones((100, 3)))[:-8], "not a whole .npy"),
        (npy(np.ones((100, 3)))[:20], "not a whole .npy"),
        (npy(np.array([{}])), "not a whole .npy"),
        (npy(np.ones((4, 4, 3))), "a sample a row"),
        (npy(np.full((9, 3), np.nan)), "no samples"),
        (b"RIFF....WAVE", "WAV"),
        (edge_impulse([[1, 2, 3]] * 9)[:-20], "cut short"),
        (edge_impulse([[1, 2, 3], [1, 2]]), "must hold 3 numbers"),
        (edge_impulse([]), "no samples"),
        ('[{"x": 1}]', "not Edge Impulse"),
    ],
    ids=range(10),
)
def test_damaged_files_name_the_cause(read, content, message):
    with pytest.raises(VibmonError, match=message):
        read(content, rate_hz=62.5)


@pytest.mark.parametrize("options", [{"rate_hz": 0}, {"rate_hz": float("nan")}, {"counts_per_g": -1}])
def test_senseless_options(read, signal, options):
    with pytest.raises(VibmonError, match="positive"):
        read(npy(signal), **options)


@pytest.mark.parametrize("make", [lambda rows: npy(np.zeros((rows, 3))), lambda rows: "0.012,-0.345,0.987\n" * rows])
def test_memory_does_not_grow_with_length(save, make):
    def peak(rows):
        path = save(make(rows))
        tracemalloc.start()
        try:
            assert sum(len(chunk.samples) for chunk in open_recording(path, ReadOptions(100, Unit.G)).chunks()) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200_000) * 1.5 > peak(1_000_000)


def test_npy_loads_no_table_library(save, signal):
    code = (
        "import pathlib, sys; from vibmon.sensors.files import *;"
        "list(open_recording(pathlib.Path(sys.argv[1]), ReadOptions(100)).chunks()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, save(npy(signal))], text=True).split()
    assert not {"polars", "soundfile", "ijson", "numba"} & set(loaded)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_info_from_a_pipe(vibmon, signal, name):
    times_s = np.arange(400) / 100 + 10 * (np.arange(400) >= 300)
    rows = [f"{time_s:.2f},{x},{y},{z}\n" for time_s, (x, y, z) in zip(times_s, signal, strict=True)]
    del rows[50]
    got = json.loads(vibmon("info", name, "--unit", "g", "--format", "json", input="".join(rows)).stdout)
    assert [got[key] for key in ("samples", "lost_samples", "gaps", "rate_hz", "duration_s")] == [399, 1, 1, 100, 14]
    np.testing.assert_allclose(got["mean_g"], np.delete(signal, 50, 0).mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(got["std_g"], np.delete(signal, 50, 0).std(axis=0), rtol=1e-5)


def test_info_names_a_missing_file(vibmon, tmp_path):
    assert "absent.csv: No such file" in vibmon("info", tmp_path / "absent.csv", fails=True).stderr


def test_real_loggers_files(vibmon, shared):
    done = subprocess.run([sys.executable, shared / "bench/logs.py", "--vibmon", vibmon.path], capture_output=True)
    assert done.returncode == 0, done.stdout


def parquet(columns):
    pl.DataFrame(columns).write_parquet(stream := io.BytesIO(), row_group_size=150)
    return stream.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet(read, save, signal, monkeypatch, pack):
    monkeypatch.setattr("vibmon.sensors.files.parquet.READ_ROWS", 170)
    times = np.datetime64("2024-03-05T10:00:00", "ms") + 10 * np.arange(400)
    x, y, z = signal.T * 9.80665
    content = parquet(
        {"at": times, "note": ["a"] * 400, "z (m/s2)": z, "y (m/s2)": y, "x (m/s2)": x, "^.*$": [[1]] * 400}
    )
    recording, samples = read(pack(content))
    np.testing.assert_allclose(samples, signal, atol=1e-6)
    assert (recording.rate_hz, recording.start_s) == (pytest.approx(100, rel=1e-4), 1_709_632_800)
    names, values = read_table(save(pack(content)), "x,3")
    assert (names, values.tolist()) == (["x (m/s2)", "z (m/s2)"], np.column_stack([x, z]).tolist())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet({"x": [1.0] * 99})[:-30], "Parquet file is damaged"),
        (parquet({"x": np.empty(0), "y": np.empty(0)}), "no samples"),
        (parquet({"id": [0, 1] * 50, "x": [0.1, 0.2] * 50, "y": [1.0] * 100}), "take turns"),
        (np.random.default_rng(0).bytes(9000), "binary file of a kind that is not supported"),
        (np.random.default_rng(0).normal(size=3000).astype("<f4").tobytes(), "binary file"),
        (np.random.default_rng(0).integers(-900, 900, 3000).astype("<i2").tobytes(), "binary file"),
        (b"\x89HDF\r\n\x1a\n" + bytes(500), "HDF5 file, which is not supported"),
        (b"    -1\r\n    58\r\nBearing 1\r\n", "UFF"),
        (
            "freq,psd_x,psd_y,psd_z\n" + "".join(f"{1.5 * n},{n % 7}e2,{n % 5}e1,{n % 3}\n" for n in range(99)),
            "spectrum",
        ),
        ("Frequency [Hz];Amplitude (g)\n" + "".join(f"{n},5;0,0{n % 7}\n" for n in range(99)), "spectrum"),
        ("".join(f"{n / 2} {1e-3 + 1 / (1 + (n - 50) ** 2):.5f}\n" for n in range(400)), "spectrum"),
    ],
    ids=range(11),
)
def test_what_holds_no_samples_is_called_what_it_is(read, content, message):
    with pytest.raises(VibmonError, match=message):
        read(content, rate_hz=100, unit=Unit.G)
