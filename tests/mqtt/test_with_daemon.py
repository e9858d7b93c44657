"""The viewers, a drive and commands, against the real daemon."""

import json

from broker import wait_for
from running import Daemon, Sensor, write_config
from vibmon.daemon.warmup import pretrained_model
from vibmon.monitor.model import Model


def test_watch_and_fleet_show_a_real_daemon_and_then_its_death(tmp_path, broker, heard, vibmon):
    port, data = tmp_path / "port", tmp_path / "data"
    options = ("--port", port, "--model", pretrained_model(), "--broker", broker.address, "--node", "pi")

    def states():
        return [
            row["state"] for row in json.loads(vibmon("fleet", "--broker", broker.address, "--format", "json").stdout)
        ]

    with Sensor(port, rate_hz=Model.load(pretrained_model()).settings.rate_hz), Daemon(data, *options) as daemon:
        daemon.wait_for(lambda: states() == ["ok"])
        for source in (("--data-dir", data), ("--broker", broker.address)):
            daemon.wait_for(lambda source=source: " OK " in vibmon("watch", *source).stdout)
            screen = vibmon("watch", *source).stdout
            assert all(label in screen for label in ("health", "indexes", "z axis", "garbled")), screen
        assert "No sensor is called 'fan'" in vibmon("watch", "--data-dir", data, "--sensor", "fan").stdout
    wait_for(lambda: "offline" in heard.texts("vibmon/pi/status"))
    assert states() == ["offline"]


def test_a_real_daemon_takes_a_drives_speed_and_its_machines_commands(tmp_path, broker, heard, vibmon):
    port, data = tmp_path / "port", tmp_path / "data"
    machine = {"name": "Feed", "speed_topic": "plc/feed", "speed_field": "rpm", "speed_fresh_s": 5}
    sensor = {"name": "front", "port": port, "model": pretrained_model(), "machine": machine}
    config = write_config(
        tmp_path / "vibmon.toml", sensor, node="pi", mqtt={"broker": broker.address, "commands": True}
    )

    def last(leaf):
        return (heard.json(f"vibmon/pi/+/{leaf}") or [{}])[-1]

    def told(kind):
        return [event["reason"] for event in heard.json("vibmon/pi/front/event") if event["kind"] == kind]

    rate_hz = Model.load(pretrained_model()).settings.rate_hz
    with Sensor(port, rate_hz=rate_hz) as motor, Daemon(data, "--config", config) as daemon:
        daemon.wait_for(lambda: last("machine").get("running"))
        broker.publish("plc/feed", '{"rpm": 1481.5}')
        daemon.wait_for(lambda: 1481.5 in [reading["speed_rpm"] for reading in heard.json("vibmon/pi/front/reading")])
        daemon.wait_for(lambda: last("reading")["speed_rpm"] is None and last("detail")["speed_fault"])
        assert "nothing new for 5 s" in " ".join(vibmon("status", "--data-dir", data).stdout.split())
        motor.change(imbalance=1)
        daemon.wait_for(lambda: last("machine")["condition"] == "alarm" and last("machine")["advice"])
        motor.change(imbalance=0, rpm=0, ramp_rpm_s=1e6)
        daemon.wait_for(lambda: last("machine")["running"] is False)
        broker.publish("vibmon/pi/Feed/command", '{"action": "resolve", "note": "Balanced"}')
        daemon.wait_for(lambda: told("resolved") and last("machine")["condition"] != "alarm")
        daemon.stop()
    assert "Balanced" in told("resolved")[0] and last("machine")["run_h"] > 0
