"""A plant under the real daemon, its page, and Chromium."""

import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from running import RATE_HZ, WINDOW_S, Daemon, Sensor, write_config
from serving import serving
from vibmon.sensors.simulator import NOMINAL_RPM, Conditions, Motor

ODD_NAME = "<i>Pump</i> & co/1"
QUIET_CHROMIUM = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def model(tmp_path_factory, vibmon):
    folder = tmp_path_factory.mktemp("model")
    np.save(folder / "healthy.npy", Motor(RATE_HZ, 1).run(Conditions(), 120))
    vibmon("train", folder / "healthy.npy", "--rate", RATE_HZ, "--window", WINDOW_S, "--out", folder / "model.npz")
    return folder / "model.npz"


@pytest.fixture(scope="module")
def plant(tmp_path_factory, model):
    """A healthy fan, and a pump with two points, of which one is in alarm."""
    folder, machines = tmp_path_factory.mktemp("plant"), {"fan": None, "drive end": ODD_NAME, "free end": ODD_NAME}
    with ExitStack() as stack:
        sensors = {name: stack.enter_context(Sensor(folder / name.replace(" ", "-"))) for name in machines}
        described = [
            {"name": name, "port": sensor.port, "model": model, "alerts": {"iso_class": "medium-rigid"}}
            | {"machine": {"rpm": NOMINAL_RPM} | ({"name": machines[name]} if machines[name] else {})}
            for name, sensor in sensors.items()
        ]
        config = write_config(folder / "vibmon.toml", *described)
        daemon = stack.enter_context(Daemon(folder / "data", "--config", config))
        api = stack.enter_context(serving("--data-dir", daemon.data_dir))

        def point(name):
            machines = api.get("/api/machines").json()
            return next(each for machine in machines for each in machine["points"] if each["sensor"] == name)

        def waveforms():
            return api.get("/api/waveforms", params={"sensor": "drive end"}).json()

        daemon.wait_for(lambda: waveforms()[1:], 120)
        sensors["drive end"].change(imbalance=1.0)
        daemon.wait_for(lambda: waveforms()[0]["kind"] == "alarm" and point("drive end")["condition"] == "alarm", 120)
        yield SimpleNamespace(api=api, daemon=daemon, sensors=sensors, point=point, pump=ODD_NAME)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM) as it,
    ):
        yield it


@pytest.fixture
def page(browser):
    """It may ask only its own server, and no script may fail."""
    with browser.new_context() as context:
        page, faults, hosts = context.new_page(), [], set()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2].partition(":")[0]))
        yield page
    assert not faults
    assert hosts == {"127.0.0.1"}
