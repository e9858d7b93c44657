"""A mistake in the configuration is named, with its remedy."""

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
