"""Controls and learning in progress, as the first release stored them."""

import tarfile
from pathlib import Path

import pytest

from taught import Rig
from vibmon.features.settings import FeatureSettings
from vibmon.reading import FLAGGED, State
from vibmon.sensors.simulator import Motor

RELEASE = Path(__file__).parents[1] / "store/release-0.1.0.tar.xz"


@pytest.fixture
def stored(host):
    with tarfile.open(RELEASE) as archive:
        archive.extractall(host.folder.parent, filter="data")
    rigs = {name: Rig(host, FeatureSettings(1000, 0.25, 3), name) for name in ("pump", "fan")}
    yield rigs
    for rig in rigs.values():
        rig.stop()


def test_learning_goes_on_from_where_it_was(stored):
    rig = stored["fan"].start(provisional_h=0.006, days=0, running_h=0.02)
    assert (rig.teacher.model_id, rig.teacher.learning.running_h) == (3, round(40 / 3600, 3))
    rig.motor = Motor(1000, seed=3)
    readings = rig.run(120)
    assert not {reading.condition for reading in readings} & set(FLAGGED)
    assert (readings[-1].state, readings[-1].provisional) == (State.OK, False)
    assert "model 4 is in use: learned from 48 s" in rig.reasons("learning")


def test_an_acknowledged_alarm_stays_so_and_can_be_resolved(stored, tell):
    rig = stored["pump"].start()
    assert rig.run(2, rpm=0)[-1].condition is State.ALARM
    assert rig.teacher.controls.acknowledgement.condition is State.ALARM
    tell("resolve", "--sensor", "pump")
    assert rig.run(2, rpm=0)[-1].condition not in FLAGGED
