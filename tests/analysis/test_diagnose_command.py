import json
import re
from contextlib import closing

import numpy as np
import pytest

from vibmon.config import StorageConfig
from vibmon.sensors.files import ReadOptions, open_recording
from vibmon.sensors.simulator import BPFI, BPFO, Conditions, Motor
from vibmon.store.database import NODE
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.writer import Writer
from vibmon.units import Unit

RATE_HZ = 3200
CONFIG = f"""
[[sensor]]
name = "pump"
port = "unused"
rate_hz = {RATE_HZ}
alerts.iso_class = "medium-rigid"
machine = {{ rpm = 1500, bpfo = {BPFO}, bpfi = {BPFI} }}
"""


def worn(part):
    return Motor(RATE_HZ).run(Conditions(**{part: 0.8}), 4)


@pytest.fixture
def recording(tmp_path):
    np.save(tmp_path / "pump.npy", worn("outer_race"))
    (tmp_path / "vibmon.toml").write_text(CONFIG)
    return tmp_path / "pump.npy"


def test_from_geometry(vibmon, recording):
    geometry = ("--balls", 9, "--ball-diameter-mm", 7.94, "--pitch-diameter-mm", 39.04)
    text = vibmon("diagnose", recording, "--rate", RATE_HZ, "--rpm", 1500, *geometry).stdout
    assert text.startswith("Found: bearing defect (outer race")
    assert "Evidence" in text


def test_a_fault_late_in_a_long_recording_is_found_and_placed(vibmon, tmp_path):
    motor = Motor(RATE_HZ)
    np.save(tmp_path / "long.npy", np.vstack([motor.run(Conditions(), 40), motor.run(Conditions(outer_race=0.8), 25)]))
    done = vibmon("diagnose", tmp_path / "long.npy", "--rate", RATE_HZ, "--rpm", 1500, "--bpfo", BPFO)
    assert done.stdout.startswith("Found: bearing defect (outer race")
    start_s, end_s = map(float, re.search(r"Seconds (\S+) to (\S+)", done.stderr).groups())
    assert start_s > 30 and end_s - start_s == pytest.approx(20, abs=1)


def test_options_override_the_configuration(vibmon, recording):
    words = ("diagnose", recording, "--config", recording.with_name("vibmon.toml"), "--format", "json")
    found = json.loads(vibmon(*words).stdout)
    assert (found["bearing_fault"], found["iso_zone"]) == ("outer_race", "A")
    assert json.loads(vibmon(*words, "--bpfo", 2.4, "--bpfi", BPFO).stdout)["bearing_fault"] == "inner_race"


@pytest.mark.parametrize(
    ("words", "advice"),
    [(("--rpm", 1500, "--balls", 9), "pitch diameter"), (("--bpfo", 3.5), "rpm"), (("--iso-class", "big"), "rigid")],
)
def test_refuses_half_a_description(vibmon, recording, words, advice):
    assert advice in vibmon("diagnose", recording, "--rate", RATE_HZ, *words, fails=True).stderr


def test_a_drive_without_geometry_and_a_baseline_file(vibmon, tmp_path):
    for name, rpm, severity in (("then", 1100, 0.7), ("now", 1100, 0.7), ("new", 800, 0)):
        np.save(
            tmp_path / f"{name}.npy", Motor(RATE_HZ, seed=len(name)).run(Conditions(rpm=rpm, inner_race=severity), 6)
        )
    words = ("diagnose", tmp_path / "now.npy", "--rate", RATE_HZ, "--rpm", 1500, "--min-rpm", 600, "--format", "json")
    found = json.loads(vibmon(*words, "--baseline", tmp_path / "new.npy").stdout)
    assert (found["bearing_damage"], found["likelier_race"]) == (True, "inner_race")
    assert (found["rpm"], found["baseline_rpm"]) == pytest.approx((1089, 792), rel=0.01)
    assert json.loads(vibmon(*words, "--baseline", tmp_path / "then.npy").stdout)["bearing_damage"] is False


@pytest.fixture
def folder(recording):
    """A drive that was learned with a worn bearing, and has since lost its balance."""
    recording.with_name("vibmon.toml").write_text(CONFIG.replace("rpm = 1500", "rpm = 1500, min_rpm = 600"))
    with closing(Writer(recording.with_name("data"), StorageConfig(), ["pump"], publishing=False)) as writer:
        writer.save_state(NODE, "config_path", str(recording.with_name("vibmon.toml")))
        for day, kind, imbalance in ((1, WaveformKind.BASELINE, 0), (2, WaveformKind.ALARM, 0.3)):
            samples = Motor(RATE_HZ, day).run(Conditions(rpm=900, outer_race=1, imbalance=imbalance), 6)
            time = f"2026-06-0{day}T00:00:00.000Z"
            writer.add_waveform(Waveform(time, "pump", RATE_HZ, 3, samples.tobytes(), kind, 891.0, 1, 1))
    return recording.with_name("data")


def test_a_stored_alarm_is_judged_against_the_stored_baseline(vibmon, folder):
    alarm = json.loads(vibmon("diagnose", "--data-dir", folder, "--format", "json").stdout)
    assert (alarm["shaft_fault"], alarm["bearing_damage"]) == ("imbalance", False)
    assert vibmon("diagnose", "--data-dir", folder, "--waveform", 1).stdout.startswith("Found: bearing defect (outer")


@pytest.mark.parametrize("suffix", [".csv", ".wav", ".npy"])
def test_waveforms_are_listed_and_exported(vibmon, folder, suffix):
    listed = json.loads(vibmon("waveforms", "--data-dir", folder, "--format", "json").stdout)
    assert [(one["kind"], one["seconds"], one["speed_rpm"]) for one in listed] == [
        ("baseline", 6, 891),
        ("alarm", 6, 891),
    ]
    out = folder.with_name("export").with_suffix(suffix)
    vibmon("waveforms", listed[1]["id"], "--out", out, "--data-dir", folder)
    read = open_recording(out, ReadOptions(RATE_HZ if suffix == ".npy" else None, Unit.G if suffix == ".wav" else None))
    samples = Motor(RATE_HZ, 2).run(Conditions(rpm=900, outer_race=1, imbalance=0.3), 6)
    assert read.rate_hz == pytest.approx(RATE_HZ)
    np.testing.assert_allclose(np.concatenate([chunk.samples for chunk in read.chunks()]), samples, atol=1e-6)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (("waveforms", 9, "--out", "a.csv"), "no waveform 9"),
        (("waveforms", 1), "--out"),
        (("waveforms", 1, "--out", "a.mp3"), ".wav"),
        (("waveforms", 1, "--out", "pump.npy"), "exists already"),
        (("diagnose", "--now"), "daemon"),
        (("diagnose", "pump.npy", "--now"), "one of"),
    ],
)
def test_mistakes_about_waveforms(vibmon, folder, words, advice):
    assert advice in vibmon(*words, "--data-dir", folder, fails=True, cwd=folder.parent).stderr


def test_stored_alarms_with_the_daemons_configuration(vibmon, recording):
    folder = recording.with_name("data")
    with closing(Writer(folder, StorageConfig(), ["pump"], publishing=False)) as writer:
        writer.save_state(NODE, "config_path", str(recording.with_name("vibmon.toml")))
        for day, part in (("01", "inner_race"), ("03", "outer_race")):
            writer.add_waveform(Waveform(f"2026-06-{day}T00:00:00.000Z", "pump", RATE_HZ, 3, worn(part).tobytes()))
    words = ("diagnose", "--data-dir", folder, "--format", "json")
    assert json.loads(vibmon(*words).stdout)["bearing_fault"] == "outer_race"
    assert json.loads(vibmon(*words, "--until", "2026-06-02").stdout)["bearing_fault"] == "inner_race"
    assert "no stored alarm" in vibmon(*words, "--since", "2026-06-05", fails=True).stderr


@pytest.mark.parametrize(
    ("name", "fault"),
    [("normal-0hp", "none"), ("inner_race-014-0hp-169", "inner_race"), ("outer_race-021-0hp-246", "outer_race")],
)
def test_real_bearings(vibmon, shared, tmp_path, name, fault):
    with np.load(shared / "recordings" / "cwru" / f"{name}.npz") as file:
        np.save(tmp_path / "motor.npy", file["counts"] * file["g_per_count"])
    words = ("--rate", 12_000, "--rpm", 1750, "--bpfo", BPFO, "--bpfi", BPFI, "--format", "json")
    found = json.loads(vibmon("diagnose", tmp_path / "motor.npy", *words).stdout)
    assert (found["bearing_fault"], found["rpm"]) == (fault, pytest.approx(1797, abs=4))
