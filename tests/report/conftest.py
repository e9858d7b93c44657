"""A simulated pump's model and recordings, and stores filled by the real pipeline."""

from types import SimpleNamespace

import numpy as np
import pytest

from stored import Host
from vibmon.config import Alerts, SensorConfig
from vibmon.daemon.waveform import Recorder
from vibmon.features.settings import FeatureSettings
from vibmon.learning.blocks import BlockKeeper
from vibmon.learning.models import starting_model
from vibmon.monitor.pipeline import Pipeline
from vibmon.reading import FLAGGED, iso_time
from vibmon.sensors.simulator import BPFI, BPFO, Conditions, Motor

SETTINGS = FeatureSettings(3200, 0.5, 3)
HEALTHY, SLOW, WORN, STOPPED = Conditions(), Conditions(rpm=1000), Conditions(outer_race=0.8), Conditions(rpm=0)
ODD_NAME = "_<i>$\\fan{$ & co"


def samples(seed, *spells):
    motor = Motor(SETTINGS.rate_hz, seed)
    return np.concatenate([motor.run(conditions, seconds) for conditions, seconds in spells])


@pytest.fixture(scope="session")
def pump(tmp_path_factory, vibmon):
    folder = tmp_path_factory.mktemp("pump")
    pump = SimpleNamespace(
        **{name: folder / f"{name}.npy" for name in ("learned", "well", "worn", "still")},
        model=folder / "model.npz",
        config=folder / "vibmon.toml",
    )
    np.save(pump.learned, samples(1, (HEALTHY, 60), (SLOW, 60)))
    np.save(pump.well, samples(2, (HEALTHY, 20)))
    np.save(pump.worn, samples(3, (HEALTHY, 10), (WORN, 20)))
    np.save(pump.still, samples(4, (STOPPED, 10)))
    machine = f"{{rpm = 1500, bpfo = {BPFO}, bpfi = {BPFI}}}"
    pump.config.write_text(f'[[sensor]]\nname = "pump"\nport = "-"\nmachine = {machine}\n')
    vibmon("train", pump.learned, "--rate", SETTINGS.rate_hz, "--window", SETTINGS.window_s, "--out", pump.model)
    return pump


@pytest.fixture(scope="session")
def site(tmp_path_factory, pump):
    """Four sensors: one oddly named and healthy, one that wore out and stopped, one learning, one never heard."""
    lives = {
        ODD_NAME: (pump.model, samples(5, (HEALTHY, 20))),
        "new": (None, samples(6, (HEALTHY, 20))),
        "pump": (pump.model, samples(7, (HEALTHY, 30), (WORN, 30), (STOPPED, 20))),
    }
    with Host(tmp_path_factory.mktemp("site")) as host:
        writer = host.start([*lives, "silent"])
        writer.save_state("", "config_path", str(pump.config))
        for name, (path, life) in lives.items():
            number, model = starting_model(writer, SensorConfig(name=name, port="-", model=path))
            keeper, recorder = BlockKeeper(writer, name, SETTINGS, 0), Recorder(writer, SETTINGS)
            before_wear = iso_time(host.wall_s + 25)
            for step in Pipeline(SETTINGS, model, Alerts(), name, number).feed(life):
                host.wait(SETTINGS.window_s)
                keeper.add(step, reading := writer.add_reading(step.reading))
                if step.running:
                    recorder.add(step.samples, reading, step.suspect)
                else:
                    recorder.cut()
                if step.event and (event := writer.add_event(step.event)).state in FLAGGED:
                    recorder.keep_around(event)
    return SimpleNamespace(folder=host.folder, odd_name=ODD_NAME, before_wear=before_wear)
