"""What the running daemon hands out over its socket, and what it counts across restarts."""

import json
import socket
from itertools import islice

import numpy as np
import pytest

from running import RATE_HZ, WINDOW_S, Daemon, Sensor, write_config
from vibmon.daemon.live import live_samples, live_waveform, socket_address
from vibmon.errors import VibmonError
from vibmon.sensors.simulator import NOMINAL_RPM


def reading(daemon):
    return daemon.snapshots()["machine"]["reading"] or {}


def test_waveforms_and_samples_come_from_the_running_daemon(tmp_path, model):
    folder, played = tmp_path / "data", []
    with Sensor(tmp_path / "port") as sensor, Daemon(folder, "--port", sensor.port, "--model", model) as daemon:
        sensor.spoil_samples = lambda samples: played.append(samples) or samples
        daemon.wait_for(lambda: reading(daemon).get("state") == "ok" and len(played) > 10)
        with socket.socket(socket.AF_UNIX) as mute, socket.socket(socket.AF_UNIX) as garbled:
            with socket_address(folder) as address:
                mute.connect(address)
                garbled.connect(address)
            garbled.sendall(b"[1]\n")
            waveform = live_waveform(folder, "machine")
        assert (waveform.rate_hz, waveform.axes, waveform.model) == (RATE_HZ, 3, 1)
        with pytest.raises(VibmonError, match="It has: machine"):
            live_waveform(folder, "fan")
        with live_samples(folder, "machine") as (rate_hz, chunks):
            heard = np.concatenate(list(islice(chunks, 4)))
            sensor.unplug()
            with pytest.raises(VibmonError, match="port"):
                list(chunks)
        with pytest.raises(VibmonError, match="no waveform just now"):
            live_waveform(folder, "machine")
        daemon.stop()
    with pytest.raises(VibmonError, match="No daemon answers"):
        live_waveform(folder, "machine")
    assert rate_hz == RATE_HZ
    sent = np.concatenate(played)
    for part in (heard, np.frombuffer(waveform.samples, "<f4").reshape(-1, 3)[-200:]):
        start = np.abs(sent - part[0]).sum(axis=1).argmin()
        np.testing.assert_allclose(part, sent[start : start + len(part)], atol=1e-3)


def test_run_time_and_starts_outlast_a_restart(tmp_path, model):
    with (
        Sensor(tmp_path / "port") as sensor,
        Daemon(tmp_path / "data", "--port", sensor.port, "--model", model) as daemon,
    ):
        for rpm, state in ((NOMINAL_RPM, "ok"), (0, "stopped")) * 2:
            sensor.change(rpm=rpm)
            daemon.wait_for(lambda state=state: reading(daemon).get("state") == state)
        daemon.stop()
        sensor.change(rpm=NOMINAL_RPM)
        daemon.start().wait_for(lambda: reading(daemon).get("state") == "ok")
        daemon.stop()
    ((saved,),) = daemon.query("SELECT value FROM state WHERE name = 'snapshot'")
    running = [each for each in daemon.stored("history") if each["state"] not in ("stopped", "sensor_fault")]
    assert json.loads(saved)["starts"] == 2
    assert json.loads(saved)["run_h"] == pytest.approx(len(running) * WINDOW_S / 3600, abs=1e-4)


def test_a_given_speed_wins_while_it_is_fresh_and_then_the_found_one_takes_over(tmp_path, model, broker):
    machine = {"rpm": 1800, "min_rpm": 900, "speed_topic": "plc/speed", "speed_fresh_s": 2}
    sensor = {"port": tmp_path / "port", "model": model, "machine": machine}
    config = write_config(tmp_path / "vibmon.toml", sensor, mqtt={"broker": broker.address})
    with Sensor(sensor["port"]), Daemon(tmp_path / "data", "--config", config) as daemon:
        daemon.wait_for(lambda: [broker.publish("plc/speed", "1499.5")] and reading(daemon).get("speed_rpm") == 1499.5)
        found_rpm = daemon.wait_for(lambda: (rpm := reading(daemon)["speed_rpm"]) != 1499.5 and rpm)
        assert found_rpm == pytest.approx(NOMINAL_RPM, rel=0.02)
        assert daemon.snapshots()["machine"]["speed_fault"]
        daemon.stop()
