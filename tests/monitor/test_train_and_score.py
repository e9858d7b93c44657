"""The model file, and the two commands that write and use it."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.errors import VibmonError
from vibmon.monitor.model import Model, NewerModelError
from vibmon.sensors.simulator import Conditions, Motor


@pytest.fixture(scope="module")
def saved(one_speed, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    one_speed.save(path)
    return path


def record(path, seconds, rate_hz=1600, **conditions):
    np.save(path, Motor(rate_hz, seed=len(path.name)).run(Conditions(**conditions), seconds))
    return path


def test_a_loaded_model_judges_as_the_trained_one_did(rig, one_speed, saved):
    machines = [rig(model) for model in (one_speed, Model.load(saved), Model.load(saved, with_runs=False))]
    for machine in machines:
        machine.run(20)
        machine.run(20, looseness=0.5)
    assert machines[0].readings == machines[1].readings == machines[2].readings
    np.testing.assert_allclose(np.concatenate(Model.load(saved).runs), np.concatenate(one_speed.runs), atol=0.04)


def test_a_model_of_the_first_format_still_opens_and_judges(rig):
    """Never rebuild this file: it stands for the models that users have stored."""
    machine = rig(Model.load(Path(__file__).with_name("format-1.npz")))
    assert machine.run(30)[-1] == "ok"
    assert machine.run(10, imbalance=1)[-1] == "alarm"
    assert sum(map(len, machine.model.runs)) > 30


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"format": 3}, NewerModelError, "newer vibmon"),
        ({"modes/spread": np.ones((1, 3))}, VibmonError, "damaged"),
        ({"signal/confidence": np.array({}, object)}, VibmonError, "damaged"),
    ],
)
def test_a_foreign_model_is_refused(saved, tmp_path, change, error, words):
    np.savez(tmp_path / "other.npz", **dict(np.load(saved)) | change)
    with pytest.raises(error, match=words):
        Model.load(tmp_path / "other.npz")


@given(st.floats(0, 0.999))
def test_a_truncated_model_is_refused(saved, share):
    cut = saved.with_name("cut.npz")
    cut.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(VibmonError, match="damaged"):
        Model.load(cut)


def test_an_oversized_model_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("format.npy", bytes(100_000_001))
    with pytest.raises(VibmonError, match="at most 100,000,000 bytes"):
        Model.load(tmp_path / "big.npz")


def test_the_least_data_trains_and_each_file_is_a_fresh_stream(vibmon, tmp_path):
    slow, fast = (
        record(tmp_path / "slow.npy", 15 * 1.28, 50, rpm=700),
        record(tmp_path / "fast.npy", 35 * 1.28, 50, rpm=1100),
    )
    vibmon("train", slow, fast, "--rate", 50, "--window", 1.28, "--out", tmp_path / "model")
    good = record(tmp_path / "healthy.npy", 20.5 * 1.28, 50, rpm=700)
    bad = record(tmp_path / "bad.npy", 20 * 1.28, 50, rpm=1100, imbalance=2)
    done = vibmon("score", good, bad, good, "--model", tmp_path / "model", "--format", "jsonl")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["offset_s"] for row in rows] == pytest.approx(np.tile(np.arange(20) * 1.28, 3))
    assert rows[:20] == rows[40:]
    assert {row["state"] for row in rows[:20]} == {"ok"}
    assert (rows[39]["file"], rows[39]["state"]) == (str(bad), "alarm")
    assert "axis up" in done.stderr


def test_a_model_that_does_not_fit_is_refused_with_both_sides(vibmon, saved, tmp_path):
    np.save(tmp_path / "one.npy", np.random.default_rng(0).normal(size=(9000, 1)))
    message = vibmon("score", tmp_path / "one.npy", "--rate", 3200, "--model", saved, fails=True).stderr
    assert "3 axes at 1600 Hz" in message and "1 axis at 3200 Hz" in message


def test_too_little_data_is_refused_and_leaves_the_old_model(vibmon, saved, tmp_path):
    (old := tmp_path / "model.npz").write_bytes(saved.read_bytes())
    short = record(tmp_path / "short.npy", 10)
    assert "10 usable windows" in vibmon("train", short, "--rate", 1600, "--out", old, fails=True).stderr
    assert "one of the recordings" in vibmon("train", short, "--rate", 1600, "--out", short, fails=True).stderr
    assert old.read_bytes() == saved.read_bytes()


def test_the_public_recordings_benchmark(vibmon, shared):
    command = [sys.executable, "-B", shared / "bench" / "detection.py", "--vibmon", vibmon.path, "--ratio", "0.6"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
