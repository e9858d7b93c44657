"""From a pty to Mosquitto and SQLite, through the installed command."""

import json
import os
import pty
import subprocess
import time
import tty
from pathlib import Path

import numpy as np

from broker import wait_for
from running import RATE_HZ, WINDOW_S, Daemon, Sensor, write_config
from vibmon.daemon.warmup import pretrained_model
from vibmon.sensors.simulator import BPFI, BPFO, NOMINAL_RPM, Conditions, Motor
from vibmon.sensors.simulator.player import Player
from vibmon.sensors.wires import ENCODERS
from vibmon.sensors.wires.frames import SIMULATOR_COUNTS_PER_G

READINGS, EVENTS = "vibmon/+/+/reading", "vibmon/+/+/event"


def test_a_real_bearing_fault_reaches_mosquitto_sub(tmp_path, shared, vibmon, broker, heard):
    def recording(name):
        with np.load(shared / "recordings/uestc" / f"{name}-1000.npz") as file:
            return (file["counts"] * file["g_per_count"]).astype(np.float32)

    rate_hz, window, healthy_windows = 3200, 1024, 20
    healthy, model = recording("normal"), tmp_path / "model.npz"
    np.save(tmp_path / "normal.npy", healthy)
    vibmon("train", tmp_path / "normal.npy", "--rate", rate_hz, "--window", window / rate_hz, "--out", model)
    fed = [healthy[: healthy_windows * window], recording("outer_race")[: 12 * window]]
    subscribe = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(broker.port), "-t", READINGS, "-C", "30", "-W", "700"]
    with subprocess.Popen(subscribe, stdout=subprocess.PIPE) as subscriber, Player() as player:
        try:
            options = ["--port", player.port, "--wire", "text", "--rate", rate_hz, "--model", model]
            with Daemon(tmp_path / "data", *options, "--broker", broker.address) as daemon:
                daemon.wait_for_port(player.port)
                player.play(fed, rate_hz)
                states = [json.loads(line)["state"] for line in subscriber.communicate(timeout=60)[0].splitlines()]
                daemon.stop()
        finally:
            subscriber.kill()
    assert states[healthy_windows - 1] == "ok"
    assert not {"warning", "alarm"} & set(states[:healthy_windows])
    assert {"warning", "alarm"} & set(states[healthy_windows:])
    wait_for(lambda: heard.texts("vibmon/+/status")[-1] == "offline")
    assert heard.json(READINGS) == daemon.stored("history")


def test_the_daemon_and_score_agree_however_the_bytes_are_split_and_after_a_restart(tmp_path, vibmon, model):
    """Each run is a file to `score`. Only the clusterer's IDs and running means carry over from one to the next."""
    motor, rng = Motor(RATE_HZ, seed=5), np.random.default_rng(0)
    samples = np.concatenate([motor.run(Conditions(), 4), motor.run(Conditions(imbalance=1), 2)])
    lines = b"".join(ENCODERS["text"]([samples])).splitlines(keepends=True)
    runs = {tmp_path / "first.npy": lines[: 3 * RATE_HZ], tmp_path / "second.npy": lines[3 * RATE_HZ :]}
    for path, run in runs.items():
        np.save(path, np.loadtxt(run, delimiter=",", dtype=np.float32))
    scored = vibmon("score", *runs, "--model", model, "--rate", RATE_HZ, "--format", "jsonl")
    scored = [json.loads(line) for line in scored.stdout.splitlines()]

    near, far = pty.openpty()
    tty.setraw(far)
    for run in runs.values():
        with Daemon(tmp_path / "data", "--port", os.ttyname(far), "--model", model) as daemon:
            daemon.wait_for_port(os.ttyname(far))
            data, started, sent = b"".join(run), time.monotonic(), 0
            while sent < len(data):
                sent += os.write(near, data[sent : sent + rng.choice([1, 7, 100, 2000])])
                time.sleep(max(started + sent / len(data) * len(run) / RATE_HZ - time.monotonic(), 0))
            daemon.wait_for(lambda run=run: daemon.snapshots()["machine"]["link"]["samples"] == len(run))
            daemon.stop()
    os.close(near)
    os.close(far)

    live = [reading for reading in daemon.stored("history") if reading["rms_g"]]
    assert len(scored) == 6 / WINDOW_S and {"ok", "alarm"} <= {reading["state"] for reading in scored}
    for reading, replayed in zip(live, scored, strict=True):
        shared_names = reading.keys() - {"time", "sensor", "model", "clock_unset"}
        if replayed["file"].endswith("second.npy"):
            shared_names -= {"cluster_id", "om", "si", "ns"}
        assert {name: reading[name] for name in shared_names} == {name: replayed[name] for name in shared_names}


def test_an_alarm_names_the_part_keeps_its_waveform_and_outlives_a_restart(tmp_path, vibmon, broker, heard):
    machine = {"rpm": NOMINAL_RPM, "bpfo": BPFO, "bpfi": BPFI}
    pump = {"name": "pump", "port": tmp_path / "port", "model": pretrained_model(), "machine": machine}
    config = write_config(tmp_path / "vibmon.toml", pump, mqtt={"broker": broker.address, "commands": True}, node="pi")
    daemon = Daemon(tmp_path / "data", "--config", config, environment={"WATCHDOG_USEC": "1500000"})
    with Sensor(pump["port"], rate_hz=3200) as sensor, daemon:
        daemon.wait_for(lambda: "ok" in [reading["state"] for reading in heard.json(READINGS)])
        daemon.wait_for(lambda: daemon.snapshots()["pump"]["forecast"])
        sensor.change(outer_race=0.8)
        (alarm,) = daemon.wait_for(lambda: [event for event in heard.json(EVENTS) if event["state"] == "alarm"])
        assert "outer" in alarm["finding"] and alarm["bands"]

        broker.publish("vibmon/pi/pump/command", '{"action": "acknowledge"}')
        daemon.wait_for(lambda: daemon.snapshots()["pump"]["acknowledgement"])
        assert "already running" in vibmon("run", "--config", config, "--data-dir", daemon.data_dir, fails=True).stderr
        assert "alarm" in vibmon("status", "--data-dir", daemon.data_dir).stdout
        snapshot = daemon.snapshots()["pump"]
        assert snapshot["forecast"] is None  # the alarm has overtaken it
        assert np.shape(snapshot["spectrum"]["db"]) == np.shape(snapshot["spectrum"]["baseline_db"])
        assert heard.json("vibmon/pi/pump/detail")[-1]["reading"]["state"] == "alarm"

        loaded = Path(f"/proc/{daemon.process.pid}/maps").read_text()
        assert "/numba/" in loaded and "/sklearn/" not in loaded and "/matplotlib/" not in loaded
        kept = f"SELECT rate_hz, axes, length(samples) FROM waveforms WHERE time = '{alarm['time']}' AND kind = 'alarm'"
        ((rate_hz, axes, size),) = daemon.wait_for(lambda: daemon.query(kept))
        assert (rate_hz, axes) == (3200, 3) and 5 <= size / 4 / axes / rate_hz <= 12
        daemon.stop()
        assert daemon.told[0] == "READY=1" and daemon.told[-1] == "STOPPING=1" and "WATCHDOG=1" in daemon.told

        wait_for(lambda: heard.texts("vibmon/pi/status")[-1] == "offline")
        before = daemon.stored("history")
        assert heard.json(READINGS) == before
        daemon.start().wait_for(lambda: len(heard.json(READINGS)) >= len(before) + 4)
        daemon.stop()
    assert {reading["condition"] for reading in daemon.stored("history")[len(before) :]} == {"alarm"}
    assert [event["time"] for event in daemon.stored("events") if event["kind"] == "condition"][-1] == alarm["time"]


def test_without_a_model_or_a_broker_it_learns_and_can_relearn_with_other_axes(tmp_path, vibmon):
    learning = {"provisional_h": 10 / 3600}
    sensor = {"port": tmp_path / "port", "rate_hz": RATE_HZ, "window_s": 0.1}
    config = write_config(tmp_path / "vibmon.toml", sensor, learning=learning)
    with Sensor(sensor["port"]) as played:
        played.spoil_samples = lambda samples: samples[:, :1]
        with Daemon(tmp_path / "data", "--config", config) as daemon:
            daemon.wait_for(lambda: (daemon.snapshots()["machine"]["reading"] or {}).get("state") == "ok", 600)
            played.mend()
            daemon.wait_for(lambda: "axes" in (daemon.snapshots()["machine"]["link"]["fault"] or ""))
            vibmon("relearn", "--data-dir", daemon.data_dir, input="y\n")
            daemon.wait_for(lambda: len((daemon.snapshots()["machine"]["spectrum"] or {}).get("db", ())) == 3)
            daemon.stop()
    readings = daemon.stored("history")
    assert readings[0]["state"] == readings[-1]["state"] == "learning"
    assert {reading["provisional"] for reading in readings if reading["state"] == "ok"} == {True}
    assert len({reading["time"] for reading in readings}) == len(readings)


def test_samples_that_still_wait_for_their_rate_are_judged_on_stopping(tmp_path, model):
    """They come in one piece, which says nothing against their rate."""
    near, far = pty.openpty()
    tty.setraw(far)
    data = b"".join(ENCODERS["frames"]([Motor(RATE_HZ).run(Conditions(), 1.2 * WINDOW_S)]))
    options = "--port", os.ttyname(far), "--wire", "frames", "--counts-per-g", SIMULATOR_COUNTS_PER_G, "--model", model
    with Daemon(tmp_path / "data", *options) as daemon:
        daemon.wait_for_port(os.ttyname(far))
        assert os.write(near, data) == len(data)
        daemon.wait_for(lambda: daemon.snapshots()["machine"]["link"]["samples"] >= RATE_HZ * WINDOW_S)
        daemon.stop()
    os.close(near)
    os.close(far)
    assert len([reading for reading in daemon.stored("history") if reading["rms_g"]]) == 1


def test_an_alarm_that_worsens_is_told_again_with_its_finding_and_advice(tmp_path, broker, heard):
    machine = {"rpm": NOMINAL_RPM, "bpfo": BPFO, "bpfi": BPFI}
    pump = {"port": tmp_path / "port", "model": pretrained_model(), "machine": machine, "alerts": {"alarm_mm_s": 5}}
    config = write_config(tmp_path / "vibmon.toml", pump, mqtt={"broker": broker.address})

    def told(kind):
        return [event for event in heard.json(EVENTS) if (event["kind"], event["state"]) == (kind, "alarm")]

    with Sensor(pump["port"], rate_hz=3200) as sensor, Daemon(tmp_path / "data", "--config", config) as daemon:
        sensor.change(outer_race=0.8)
        daemon.wait_for(lambda: told("condition"))
        sensor.change(imbalance=1)
        (worse,) = daemon.wait_for(lambda: [event for event in told("worsened") if event["cause"] == "velocity"])
        daemon.stop()
    assert "outer" in worse["finding"] and worse["advice"]
