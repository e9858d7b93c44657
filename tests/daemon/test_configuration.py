"""Options over the file, the exit status for a wrong configuration, reloading, and the reference page."""

import os
import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from running import RATE_HZ, Daemon, Sensor, write_config
from vibmon import config as configuration
from vibmon.daemon.settings import Settings
from vibmon.errors import VibmonError


def test_options_override_the_file_and_its_paths_start_from_its_folder(tmp_path):
    sensor = {"port": "/dev/ttyA", "unit": "mg", "baud": 9600, "model": "pump.npz"}
    file = write_config(tmp_path / "vibmon.toml", sensor, mqtt={"broker": "a", "tls": True}, data_dir="data")
    options = {"port": "/dev/ttyB", "counts_per_g": 256, "baud": None}
    config = Settings(file, top={"data_dir": Path("here")}, mqtt={"broker": "b"}, sensor=options).load()
    (sensor,) = config.sensor
    assert (sensor.port, sensor.unit, sensor.counts_per_g, sensor.baud) == ("/dev/ttyB", None, 256, 9600)
    assert (config.mqtt.broker, config.mqtt.tls) == ("b", True)
    assert (sensor.model, config.data_dir) == (tmp_path / "pump.npz", Path.cwd() / "here")


def test_among_several_sensors_the_options_need_a_name(tmp_path):
    file = write_config(tmp_path / "vibmon.toml", {"name": "a", "port": "1"}, {"name": "b", "port": "2"})
    config = Settings(file, sensor={"name": "b", "rate_hz": 800}).load()
    assert [sensor.rate_hz for sensor in config.sensor] == [None, 800]
    with pytest.raises(VibmonError, match="--sensor"):
        Settings(file, sensor={"rate_hz": 800}).load()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[[sensor]]\nport = "port"\nrate = 800', "`rate`"),
        ("mqtt = 3\n[sensor]", "`mqtt`.*`sensor`"),
        ("", "no sensor"),
        ('[[sensor]]\nport = "port"', "--rate"),
        ('[[sensor]]\nport = "port"\nmodel = "missing.npz"', "missing.npz"),
        ('[[sensor]]\nport = "port"\nmodel = "{model}"\nrate_hz = 3200', "1,?000 Hz.*3,?200 Hz|3,?200 Hz.*1,?000 Hz"),
        ('[[sensor]]\nport = "port"\nmodel = "{model}"\nwindow_s = 2', "window"),
        ('[mqtt]\nbroker = "127.0.0.1:x"\n[[sensor]]\nport = "port"\nrate_hz = 800', "HOST:PORT"),
    ],
)
def test_a_wrong_configuration_is_named_and_exits_78(tmp_path, vibmon, model, text, named):
    (tmp_path / "vibmon.toml").write_text(text.format(model=model))
    done = vibmon("run", "--config", tmp_path / "vibmon.toml", "--data-dir", tmp_path / "data", fails=True)
    assert done.returncode == os.EX_CONFIG and re.search(named, done.stderr), done.stderr


def test_sighup_follows_the_file_and_a_wrong_one_changes_nothing(tmp_path, model, broker, heard):
    pump = {"name": "pump", "port": tmp_path / "pump", "model": model}
    fan = {"name": "fan", "port": tmp_path / "fan", "rate_hz": RATE_HZ}
    file, mqtt = write_config(tmp_path / "vibmon.toml", pump), {"broker": broker.address}

    def published(name):
        return [reading["state"] for reading in heard.json(f"vibmon/+/{name}/reading")]

    with Sensor(pump["port"]), Sensor(fan["port"]), Daemon(tmp_path / "data", "--config", file) as daemon:
        counted = daemon.wait_for(lambda: daemon.snapshots()["pump"]["link"]["samples"])
        write_config(file, pump | {"alerts": {"alarm_mm_s": 0.01}}, fan, mqtt=mqtt)
        daemon.reload()
        assert daemon.snapshots()["pump"]["link"]["samples"] >= counted
        daemon.wait_for(lambda: "alarm" in published("pump") and "learning" in published("fan"))

        wrong_files = [
            ([pump | {"baud": "fast"}], {}, "baud"),
            ([pump | {"rate_hz": 3200}], {}, "Hz"),
            ([pump], {"mqtt": mqtt | {"username": "pi", "password_file": "missing"}}, "password_file"),
        ]
        for sensors, settings, named in wrong_files:
            write_config(file, *sensors, **settings)
            daemon.reload()
            daemon.wait_for(lambda named=named: re.search(f"stays as it was.*{named}", daemon.log))
            assert list(daemon.snapshots()) == ["pump", "fan"]
        seen = len(published("pump"))
        daemon.wait_for(lambda: "alarm" in published("pump")[seen:])

        write_config(file, fan)
        daemon.reload()
        assert [(name, each["broker"]) for name, each in daemon.snapshots().items()] == [("fan", None)]
        daemon.stop()


def test_the_reference_page_has_every_key_with_its_default():
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    documented = set(re.findall(r"^\| `(\w+)` \| *(.*?) *\|", page, re.MULTILINE))
    declared = set()
    for section in configuration.Section.__subclasses__():
        for name, field in section.model_fields.items():
            is_table = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
            if not is_table and name != "sensor":
                declared.add((name, "required" if field.is_required() else as_documented(field.default)))
    assert documented == declared


def as_documented(default):
    if default in (None, ()):
        return ""
    return f'`"{default}"`' if isinstance(default, str) else f"`{default}`".lower().replace(".0`", "`")
