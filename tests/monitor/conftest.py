import numpy as np
import pytest

from vibmon.config import Alerts
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings
from vibmon.monitor.pipeline import Pipeline
from vibmon.monitor.training import train
from vibmon.sensors.simulator import Conditions, Motor

SETTINGS = FeatureSettings(1600, 1.0, 3)


class Rig:
    """A simulated motor feeding a pipeline."""

    def __init__(self, model, machine=None, **alerts):
        self.model = model
        self.motor = Motor(SETTINGS.rate_hz, seed=7)
        self.pipeline = Pipeline(model.settings if model else SETTINGS, model, Alerts(**alerts), machine=machine)
        self.readings, self.events = [], []

    def run(self, seconds, spoil=lambda samples: samples, **conditions):
        """The states of so many seconds."""
        steps = self.pipeline.feed(spoil(self.motor.run(Conditions(**conditions), seconds)))
        self.readings += [step.reading for step in steps]
        self.events += [step.event for step in steps if step.event]
        return [step.reading.state for step in steps]

    @property
    def told(self):
        return [event.state for event in self.events if event.kind != "worsened"]

    @property
    def last(self):
        return self.readings[-1]


@pytest.fixture(scope="session")
def rig():
    return Rig


@pytest.fixture(scope="session")
def scaled():
    def spoiler(factor):
        return lambda samples: (samples - samples.mean(axis=0)) * np.float32(factor) + samples.mean(axis=0)

    return spoiler


@pytest.fixture(scope="session")
def learn():
    def model(*stretches, spoil=lambda samples: samples, settings=SETTINGS, **options):
        motor = Motor(SETTINGS.rate_hz, seed=1)
        samples = np.concatenate([motor.run(Conditions(**conditions), seconds) for seconds, conditions in stretches])
        features = np.array([window.features for window in Extractor(settings).feed(spoil(samples))])
        return train([features], settings, **options)

    return model


@pytest.fixture(scope="session")
def one_speed(learn):
    return learn((200, {}))


@pytest.fixture(scope="session")
def two_speeds(learn):
    return learn((150, {"rpm": 1050}), (150, {"rpm": 1500}))


@pytest.fixture(scope="session")
def drive(learn):
    return learn(*((64, {"rpm": rpm}) for rpm in range(900, 1501, 100)))
