"""The sensor's program under real MicroPython, on models of each board and chip."""

import os
import shutil
import socket
import subprocess
import sys
import time
import tty
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from broker import free_port
from running import Daemon
from vibmon.config import load
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.sensors.wires.frames import FramesParser

MICROPYTHON = shutil.which("micropython", path=f"{os.environ['PATH']}:{sys.prefix}/micropython/bin")
BOARD = Path(__file__).with_name("pico") / "board.py"
PROGRAM = Path(__file__).parents[2] / "config/pico/main.py"
RATES_HZ = {("rp2", "ADXL345"): 3200, ("esp32", "ADXL345"): 1600, ("rp2", "MPU6050"): 1000, ("esp32", "MPU6050"): 1000}
COUNTS_PER_G = {"ADXL345": 256, "MPU6050": 2048, "none": 1}

pytestmark = pytest.mark.skipif(not MICROPYTHON, reason="MicroPython is not installed: make micropython")
every_build = pytest.mark.parametrize(("board", "chip"), RATES_HZ)


def built(tmp_path, board, chip, seconds, *troubles, offset_g=0):
    """The command that runs it, and what the chip feels, in steps that both chips can give."""
    felt = Motor(RATES_HZ.get((board, chip), 1000)).run(Conditions(outer_race=1), seconds) + np.array([0, 0, offset_g])
    counts = 16 * (felt * 128).round().astype("<i2")
    counts[5] = (-32768, 32752, 0x0A50)  # the ends of the range, and a byte that a text stream would change
    counts.tofile(tmp_path / "counts")
    return [MICROPYTHON, BOARD, PROGRAM, tmp_path / "counts", board, chip, *map(str, troubles)], counts / 2048


def run(tmp_path, board, chip, *troubles):
    command, felt = built(tmp_path, board, chip, 2, *troubles)
    sent = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    parser = FramesParser(COUNTS_PER_G[chip])
    return parser, parser.feed(sent), felt, sent


@contextmanager
def powered(command, stdout):
    with subprocess.Popen(command, stdout=stdout) as process:
        try:
            yield process
        finally:
            process.terminate()


def assert_all_are_true(samples, felt):
    assert {*map(tuple, samples[np.isfinite(samples[:, 0])].tolist())} <= {*map(tuple, felt.tolist())}


@every_build
def test_every_sample_is_sent_as_measured_with_its_scale(tmp_path, board, chip):
    parser, samples, felt, _ = run(tmp_path, board, chip)
    assert len(samples) >= len(felt) - 64
    np.testing.assert_array_equal(samples, felt[: len(samples)])
    assert (parser.garbled, parser.lost, parser.stated.counts_per_g) == (0, 0, COUNTS_PER_G[chip])


@every_build
def test_an_overrun_of_the_fifo_is_counted_as_lost(tmp_path, board, chip):
    parser, samples, felt, _ = run(tmp_path, board, chip, "stall")
    overwritten = 400 if chip == "MPU6050" else 0.05 * RATES_HZ[board, chip] - 32
    assert parser.lost == pytest.approx(overwritten + 16, abs=40)
    assert len(samples) == pytest.approx(len(felt), abs=64)
    assert_all_are_true(samples, felt)


@every_build
def test_a_chip_that_lost_power_is_started_again(tmp_path, board, chip):
    parser, samples, felt, _ = run(tmp_path, board, chip, "brownout")
    assert parser.restarts == 1
    assert len(samples) > len(felt) - 100


def test_a_missing_chip_sends_no_samples(tmp_path):
    _, samples, _, sent = run(tmp_path, "rp2", "none")
    assert len(samples) == 0
    assert b"check the wiring" in sent


def test_wifi_outlasts_a_pause_and_a_client_that_died(tmp_path):
    port = free_port()
    command, felt = built(tmp_path, "rp2", "ADXL345", 60, "paced", "tcp", port)
    with powered(command, subprocess.PIPE) as board, socket.socket() as dead, socket.socket() as client:
        assert b"Joining workshop" in board.stdout.readline()
        assert b"vibmon init --port socket://127.0.0.1:" in board.stdout.readline()
        dead.connect(("127.0.0.1", port))
        assert dead.recv(1)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        client.connect(("127.0.0.1", port))
        time.sleep(1.5)
        parser = FramesParser(256)
        samples = parser.feed(client.makefile("rb").read(100_000))
    assert (parser.garbled, parser.lost) == (0, 0)
    assert len(samples) > 15_000
    assert_all_are_true(samples, felt)


@pytest.mark.parametrize(("board", "chip", "wifi"), [("rp2", "ADXL345", False), ("esp32", "MPU6050", True)])
def test_through_init_into_the_daemon(vibmon, tmp_path, board, chip, wifi):
    """The chip rests at 2 g, so gravity would give half the true scale."""
    port = free_port()
    command, felt = built(tmp_path, board, chip, 300, "paced", *(("tcp", port) * wifi), offset_g=1)
    near, far = os.openpty()
    tty.setraw(far)
    with ExitStack() as stack:
        stack.callback(os.close, near)
        stack.callback(os.close, far)
        process = stack.enter_context(powered(command, subprocess.PIPE if wifi else near))
        if wifi:
            process.stdout.readline()
        name = f"socket://127.0.0.1:{port}" if wifi else os.ttyname(far)
        vibmon("init", "--yes", "--port", name, "--config", tmp_path / "vibmon.toml")
        (sensor,) = load(tmp_path / "vibmon.toml").sensor
        assert (sensor.wire, sensor.counts_per_g) == ("frames", COUNTS_PER_G[chip])
        daemon = stack.enter_context(Daemon(tmp_path / "data", "--config", tmp_path / "vibmon.toml"))
        rms_g = daemon.wait_for(lambda: (reading := daemon.snapshots()["machine"]["reading"]) and reading["rms_g"])
    assert rms_g == pytest.approx(np.linalg.norm(felt[100:].std(axis=0)), rel=0.15)
