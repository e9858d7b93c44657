import re
import tomllib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.commissioning import config_file
from vibmon.commissioning.config_file import Secrets
from vibmon.commissioning.ports import FoundPort, stable_name
from vibmon.commissioning.sensor import completed, require_scale
from vibmon.commissioning.sensor_checks import bandwidth, capacity
from vibmon.config import Config, Machine, load, validate
from vibmon.errors import VibmonError
from vibmon.sensors.links.probe import Heard
from vibmon.sensors.links.rate import punctual_slope

EXAMPLE = Path(__file__).parents[2] / "config/vibmon.toml"
IN_G = np.random.default_rng(0).normal([0.1, -0.2, 0.97], 0.05, (500, 3))


def heard(samples, wire="text", rate_hz=100.0):
    return Heard(baud=115_200, wire=wire, rate_hz=rate_hz, bytes_per_s=1000, samples=samples)


def test_a_zero_leaves_gravity_to_show_the_scale_and_an_offset_does_not():
    analog = heard((2048 + 256 * IN_G).round())
    with pytest.raises(VibmonError, match="--zero"):
        require_scale(completed({"port": "port"}, analog), analog)
    with pytest.raises(VibmonError, match="zero"):
        require_scale(completed({"port": "port", "counts_per_g": 256}, analog), analog)
    assert completed({"port": "port", "zero": [2048]}, analog)["counts_per_g"] == 256


@given(st.integers(0, 1000))
def test_bursts_do_not_sway_the_measured_rate(seed):
    """Each burst of up to 2 s arrives in pieces, a few milliseconds apart."""
    ends_s = np.random.default_rng(seed).uniform(0.02, 2, 100).cumsum()
    points = [
        (end_s + 0.002 * piece, round(1000 * (start_s + (end_s - start_s) * (piece + 1) / 4)))
        for start_s, end_s in pairwise([0, *ends_s[ends_s < 7]])
        for piece in range(4)
    ]
    assert punctual_slope(points) == pytest.approx(1000, rel=0.005)


@pytest.mark.parametrize(
    ("rate_hz", "machine", "result", "fix"),
    [
        (100, {"rpm": 2950}, "problem", "197 Hz"),
        (200, {"rpm": 3000}, "advice", "1000 Hz"),
        (990, {"rpm": 3000}, "ok", ""),
        (1000, {"rpm": 1500, "gear_teeth": 30}, "advice", "1500 Hz"),
    ],
)
def test_the_rate_must_suit_the_speed(rate_hz, machine, result, fix):
    (finding,) = bandwidth(rate_hz, Machine(**machine))
    assert finding.result == result
    assert fix in finding.finding


def test_rates_are_rounded_and_checked():
    assert [heard(IN_G, rate_hz=rate).round_rate_hz for rate in (799.1, 3131.4, 49.9)] == [800, 3130, 50]
    with pytest.raises(VibmonError, match=r"too slow.*needs 50 or more"):
        completed({"port": "port"}, heard(IN_G, rate_hz=10))
    with pytest.raises(VibmonError, match="sends 100 Hz"):
        completed({"port": "port", "rate_hz": 200}, heard(IN_G))


@pytest.mark.parametrize(
    ("numbers", "folder"),
    [
        (("E6614103E7452D2F", None), "by-id"),
        ((None, None), "by-path"),
        (("0001", "E6614103E7452D2F"), "by-path"),
        (("A50285BI", None), "by-path"),
        (("AB12CD34", "AB12CD34"), "by-path"),
    ],
)
def test_an_adapter_without_a_number_of_its_own_is_named_by_its_socket(tmp_path, numbers, folder):
    ports = [FoundPort(str(tmp_path / f"ttyUSB{n}"), "adapter", True, number) for n, number in enumerate(numbers)]
    for kind in ("by-id", "by-path"):
        (tmp_path / kind).mkdir()
        for name, port in zip("ba", ports, strict=True):
            (tmp_path / kind / name).symlink_to(port.device)
    for given_name in (ports[0].device, str(tmp_path / "by-id/b")):
        assert stable_name(given_name, ports, tmp_path) == str(tmp_path / folder / "b")


@pytest.mark.parametrize(
    ("port", "bytes_per_s", "result", "words"),
    [
        ("/dev/ttyUSB7", 11_000, "advice", "95%"),
        ("/dev/ttyUSB7", 5000, "ok", "43%"),
        ("/dev/ttyACM7", 11_760, "advice", "Uno"),
        ("/dev/ttyACM7", 80_000, "ok", "no limit"),
        ("socket://tty:7000", 11_000, "ok", "no limit"),
    ],
)
def test_capacity_is_advice_wherever_the_baud_rate_may_be_real(port, bytes_per_s, result, words):
    finding = capacity(port, 115_200, bytes_per_s)
    assert finding.result == result
    assert words in finding.finding


@given(st.text(min_size=1, max_size=20))
def test_any_name_stays_text(name):
    text = config_file.render(Config, {"sensor": [{"name": name, "port": name, "columns": [name]}]})
    assert tomllib.loads(text)["sensor"] == [
        {"name": name, "port": name, "columns": [name], "alerts": {}, "machine": {}}
    ]


def test_init_again_adds_or_updates_and_keeps_the_rest(tmp_path):
    path = tmp_path / "vibmon.toml"
    config_file.write(path, {"port": "/a", "unit": "g"}, {"broker": "one", "username": "me"}, Secrets("secret"))
    path.write_text(path.read_text().replace("# rpm = ...", "rpm = 1480  # from the plate"))
    config_file.write(path, {"port": "/b"}, {}, Secrets())
    assert load(path).mqtt.password_file.read_text() == "secret\n"
    config_file.write(path, {"name": "machine", "port": "/c", "counts_per_g": 256.0}, {"broker": "two"}, Secrets())
    config_file.write(path, {"port": "/c", "counts_per_g": 256.0, "machine": {"min_rpm": 600}}, {}, Secrets())
    for url in ("ntfy://a", "ntfy://b", "ntfy://a"):
        config_file.write(path, None, {}, Secrets(notification_url=url))
    assert load(path).notify.urls_file.read_text() == "ntfy://a\nntfy://b\n"
    assert load(path).sensor[0].machine.min_rpm == 600
    config = load(path)
    assert [(each.name, each.port, each.unit, each.counts_per_g, each.machine.rpm) for each in config.sensor] == [
        ("machine", "/c", None, 256, 1480),
        ("machine-2", "/b", None, None, None),
    ]
    assert (config.mqtt.broker, config.mqtt.username, config.mqtt.password_file) == ("two", None, None)
    assert "# from the plate" in (before := path.read_text())
    with pytest.raises(VibmonError, match="rate_hz"):
        config_file.write(path, {"port": "/d", "rate_hz": 1}, {}, Secrets())
    assert path.read_text() == before


def test_the_example_shows_every_key_and_the_true_defaults():
    sensor = tomllib.loads(text := EXAMPLE.read_text())["sensor"][0]
    settings = {key: value for key, value in sensor.items() if value}
    assert text == config_file.HEADING + config_file.render(Config, {"sensor": [settings]})
    uncommented = re.sub(r"^# (\w+ = (?!\.\.\.))", r"\1", text, flags=re.MULTILINE)
    assert validate(tomllib.loads(uncommented), "uncommented").model_dump() == load(EXAMPLE).model_dump()
