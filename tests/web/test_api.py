"""The JSON API of the installed `vibmon serve`, beside the real daemon."""

import time
from pathlib import Path

import numpy as np
import pytest

from broker import wait_for
from running import Daemon, Sensor
from serving import serving
from stored import Host
from vibmon.sensors.simulator import NOMINAL_RPM


def titled(plots):
    return {plot["title"]: plot for plot in plots}


def test_machines_come_worst_first_with_their_points(plant):
    pump, fan = plant.api.get("/api/machines").json()
    assert [(each["name"], each["condition"]) for each in (pump, fan)] == [(plant.pump, "alarm"), ("fan", "ok")]
    assert [point["sensor"] for point in pump["points"]] == ["drive end", "free end"]
    assert pump["points"][0]["zone"] in "CD"
    assert pump["todo"] in plant.api.get("/api/overview").json()["headline"]


def test_a_waveform_shows_the_imbalance_over_the_healthy_spectrum(plant):
    newest = plant.api.get("/api/waveforms", params={"sensor": "drive end"}).json()[0]
    assert newest["kind"] == "alarm"
    spectrum = titled(plant.api.get("/api/waveform", params={"id": newest["id"]}).json()["plots"])["Velocity spectrum"]
    healthy, now = spectrum["series"]
    assert now["x"][np.argmax(now["y"])] == pytest.approx(NOMINAL_RPM / 60, rel=0.02)
    assert max(now["y"]) > 2 * max(healthy["y"])
    marked = {mark["label"]: mark["at"] for mark in spectrum["marks"]}
    assert marked["2×"] == pytest.approx(2 * NOMINAL_RPM / 60, rel=0.02)


def test_the_live_spectrum_has_the_baseline_behind_it(plant):
    plots = plant.api.get("/api/spectrum", params={"sensor": "fan"}).json()
    assert [[series["label"] for series in plot["series"]] for plot in plots] == [["baseline", "now"]] * 3


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("trends", "sensor"),
        ("trends?sensor=nobody", "no sensor called"),
        ("trends?sensor=fan&length_s=nan", "length_s"),
        ("trends?sensor=fan&until_s=1e300", "until_s"),
        ("waveform?id=99999999999999999999", "no waveform"),
        ("waterfall?sensor=fan&axis=w", "axis"),
        ("report?machine=nothing", "no machine called"),
        ("report?since=soon", "give a time"),
    ],
)
def test_a_wrong_question_is_explained(plant, path, words):
    answer = plant.api.get(f"/api/{path}")
    assert answer.status_code == 400
    assert words in answer.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("note", b'{"machine": "fan"}', 400),
        ("note", b'{"machine": "fan", "note": 3}', 400),
        ("note", b'{"machine": "fan", "note": "\xff"}', 400),
        ("note", b'{"machine": "fan", "note": "%b"}' % (b"x" * 1001), 400),
        ("note", b'{"other": %b}' % (b"[" * 15_000), 400),
        ("note", b" " * 100_000, 413),
        ("acknowledge", b'{"machine": "fan"}', 400),
        ("maintenance", b'{"machine": "fan", "length": "90d"}', 400),
    ],
    ids=["empty", "number", "not UTF-8", "long", "deep", "huge", "no alarm", "too long a pause"],
)
def test_a_wrong_order_changes_nothing(plant, path, body, status):
    before = plant.point("fan")["last_event"]
    assert plant.api.post(f"/api/{path}", content=body).status_code == status
    assert plant.point("fan")["last_event"] == before


def test_accepting_an_alarm_needs_its_confirmation(plant):
    answer = plant.api.post("/api/accept", json={"machine": plant.pump, "since": "1h"})
    assert answer.status_code == 400
    assert "confirmation" in answer.json()["error"]


def test_the_server_keeps_no_heavy_library(plant):
    for path in ("trends?sensor=fan&indexes=true", "waveform?id=1", "waterfall?sensor=fan", "report?machine=fan"):
        plant.api.get(f"/api/{path}").raise_for_status()
    loaded = Path(f"/proc/{plant.api.process.pid}/maps").read_text()
    assert "numpy" in loaded
    assert not [name for name in ("llvmlite", "sklearn", "matplotlib") if name in loaded]


def test_a_trend_zooms_from_months_to_single_readings(tmp_path):
    with Host(tmp_path, wall_s=time.time() - 105 * 86_400) as host:
        host.start()
        host.run(1000, every_s=8900, velocity_mm_s=1.0)
        host.run(150, every_s=900, velocity_mm_s=1.0)
        host.run(60, velocity_mm_s=5.0)
    with serving("--data-dir", tmp_path) as api:

        def velocity(**period):
            plots = api.get("/api/trends", params={"sensor": "pump"} | period).json()["plots"]
            return [value for value in titled(plots)["Velocity"]["series"][0]["y"] if value]

        assert 100 < len(velocity(length_s=365 * 86_400)) <= 401
        assert 300 < len(velocity(length_s=90 * 86_400)) <= 401
        assert velocity(length_s=60, until_s=host.wall_s + 0.5) == [5.0] * 60
        assert velocity(length_s=3600, until_s=host.wall_s - 86_400) == [1.0] * 4
        overview = api.get("/api/overview").json()
    assert [(each["verdict"], each["condition"]) for each in overview["machines"]] == [("offline", None)]
    assert "daemon is not running" in overview["notices"][0]


def test_before_there_is_any_data(tmp_path):
    with serving("--data-dir", tmp_path) as api:
        assert api.get("/api/machines").json() == []
        assert "holds no vibmon data" in api.get("/api/overview").json()["notices"][0]
    assert not list(tmp_path.iterdir())


def test_the_fleet_is_listed_with_each_machine_once(tmp_path, broker, model):
    options = ("--model", model, "--broker", broker.address, "--node", "shed", "--sensor", "saw")
    with (
        Sensor(tmp_path / "port") as sensor,
        Daemon(tmp_path / "shed", "--port", sensor.port, *options) as daemon,
        serving("--data-dir", tmp_path / "office", "--broker", broker.address) as office,
        serving("--data-dir", daemon.data_dir, "--broker", broker.address) as shed,
    ):

        def listed(api):
            return [(each["node"], each["name"], each["condition"]) for each in api.get("/api/machines").json()]

        daemon.wait_for(lambda: listed(office) == [("shed", "saw", "ok")])
        daemon.wait_for(lambda: not shed.get("/api/overview").json()["notices"] and listed(shed) == [("", "saw", "ok")])
        broker.stop()
        wait_for(lambda: listed(office) == [("shed", "saw", None)])
        wait_for(lambda: "no news of the fleet" in str(office.get("/api/overview").json()["notices"]))
