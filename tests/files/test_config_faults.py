"""A mistake in the configuration is named, with its remedy."""

import os

import pytest

from vibmon import config
from vibmon.errors import VibmonError

SENSOR = '[[sensor]]\nport = "/dev/ttyACM0"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SENSOR + "rate = 400", "`rate` in [[sensor]] of sensor 1 is not a setting. Did you mean `rate_hz`?"),
        (SENSOR * 2 + "[sensor.alerts]\nSensitivty = 2", "of sensor 2 is not a setting. Did you mean `sensitivity`?"),
        (SENSOR + "rpm = 1480", "It belongs under [sensor.machine]."),
        ('[mqtt]\nnode = "a"', "It belongs above the first section."),
        ("[alerts]\nsensitivity = 2", "Its header is [sensor.alerts]."),
        ("[storage]\ncolour = 1", "The settings there are max_mb, whole_days"),
        ('[sensor]\nport = "a"', "begin it with the line [[sensor]]."),
        ('mqtt = "host"', "begin it with the line [mqtt]."),
        ("[[sensor]]\nbaud = 9600", "`port` in [[sensor]] of sensor 1 is missing."),
        (SENSOR + "rate_hz = 5", "cannot be 5: should be greater than or equal to 50."),
        (SENSOR + 'unit = "m/s^2"', 'cannot be "m/s^2": did you mean "m/s2"?'),
        ("[mqtt]\nprotocol = 5", 'cannot be 5: did you mean "5"?'),
        (SENSOR + "name = 7", "should be text, in quotes."),
        (SENSOR + 'columns = "x,y"', "should be a list"),
        (SENSOR + 'unit = "g"\ncounts_per_g = 256', "[[sensor]] of sensor 1: give `unit` or `counts_per_g`, not both."),
        (SENSOR * 2, ": each [[sensor]] needs its own `name`."),
        (SENSOR * 33, "there are 33 sensors, and one host takes at most 32. Move the rest"),
        (SENSOR + "zero = [1, 2, 3, 4]", "at most 3"),
        (SENSOR + "[sensor.machine]\nmin_rpm = 600", "needs a higher one as its rpm"),
        (SENSOR + '[sensor.machine]\nspeed_topic = "plc/#"', "one topic"),
        ("a." * 30_000 + "a = 1", "at most 16 parts"),
        ("[" + "'a' . \"b\"." * 9_000 + "a]", "at most 16 parts"),
        ('[[sensor]]\nport = "tcp://esp32:4000"', "reads socket://HOST:PORT"),
        ('[[sensor]]\nport = "socket://esp32"', "reads socket://HOST:PORT"),
        ('data_dir = "a\\u0000b"', "cannot hold that character"),
        (SENSOR + "name = pump", "line 3"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ('node = "é"'.encode("cp1252"), "Save it as UTF-8."),
        ("#" * 200_001, "at most 200,000 bytes"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_named(save, text, message):
    with pytest.raises(VibmonError) as raised:
        config.load(save(text))
    assert message in str(raised.value)


def test_a_misplaced_password_is_not_echoed(save):
    with pytest.raises(VibmonError, match="password_file") as raised:
        config.load(save('[mqtt]\npassword = "hunter2"'))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("port", "said"), [("none", "pomp?: port"), ("n\u00e9", "Set LC_ALL=C.UTF-8")])
def test_doctor_copes_with_an_accent_in_an_ascii_locale(tmp_path, vibmon, port, said):
    config = tmp_path / "vibmon.toml"
    config.write_text(f'[[sensor]]\nname = "pomp\u00e9"\nport = "{tmp_path}/{port}"\nrate_hz = 800\n', "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = vibmon("doctor", "--config", config, "--data-dir", tmp_path, fails=True, env=ascii_only)
    assert said in done.stdout + done.stderr


def test_a_deeply_nested_key_stops_the_daemon_with_status_78(tmp_path, vibmon):
    (tmp_path / "vibmon.toml").write_text("a." * 30_000 + "a = 1")
    done = vibmon("run", "--config", tmp_path / "vibmon.toml", fails=True)
    assert done.returncode == os.EX_CONFIG and "at most 16 parts" in done.stderr
