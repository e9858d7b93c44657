"""Learning on recordings of two real fans."""

import numpy as np
import pytest

from taught import DAY_S, Rig
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings
from vibmon.learning import progress
from vibmon.monitor.training import train
from vibmon.reading import FLAGGED, State

RATE_HZ = 200


def recording(shared, name):
    with np.load(shared / "recordings" / f"{name}.npz") as file:
        return (file["counts"] * file["g_per_count"]).astype(np.float32)


@pytest.fixture
def fan(host, shared):
    """Plays the next seconds of a recording, and starts it again at its end."""
    rig, played = Rig(host, FeatureSettings(RATE_HZ, 1.0, 3)), {}

    def play(name, seconds):
        samples = recording(shared, name)
        start = played.get(name, 0)
        played[name] = start + round(seconds) * RATE_HZ
        return rig.play(samples.take(range(start, played[name]), axis=0, mode="wrap"))

    play.rig = rig
    yield play
    rig.stop()


def share(readings, *states):
    return np.mean([reading.state in states for reading in readings[10:]])


@pytest.mark.parametrize("low_s", range(40, 400, 80))
def test_a_ceiling_fans_lowest_speed_is_never_taken_for_a_neighbour(shared, low_s):
    settings = FeatureSettings(RATE_HZ, 1.0, 3)
    high, low = (recording(shared, f"ceiling-fan/{speed}")[RATE_HZ // 2 :] for speed in ("high", "low"))
    parts = high[: 300 * RATE_HZ], low[: low_s * RATE_HZ]
    model = train([np.array([one.features for one in Extractor(settings).feed(part)]) for part in parts], settings)
    assert [model.levels[0].rms_g, model.levels[-1].rms_g] == pytest.approx([0.0125, 0.057], rel=0.1)


@pytest.mark.parametrize("speeds", [("low", "high"), ("high", "low")])
def test_a_ceiling_fans_second_speed_is_learned(fan, week, speeds):
    fan.rig.start(**week)
    readings = fan(f"ceiling-fan/{speeds[0]}", 1.5 * DAY_S)
    for _ in range(6):
        for speed in (speeds[1], speeds[0]):
            readings += fan(f"ceiling-fan/{speed}", 0.6 * DAY_S)
    assert not {reading.condition for reading in readings} & set(FLAGGED)
    assert fan.rig.teacher.learning is None
    assert "new way of running" in fan.rig.reasons("learning")
    assert min(share(fan(f"ceiling-fan/{speed}", 100), State.OK) for speed in speeds) > 0.95
    assert share(fan("ceiling-fan/off", 60), State.STOPPED) == 1
    for speed in speeds:  # at first it may pass for a coast-down, and at the high speed it is barely past the limit
        assert sum(reading.state in FLAGGED for reading in fan(f"ceiling-fan/{speed}-coin", 300)[150:]) > 50


@pytest.mark.parametrize("speeds", [("low", "high"), ("high", "low")])
def test_a_speed_that_comes_after_learning_can_be_accepted(fan, tell, speeds):
    fan.rig.start(provisional_h=0.05, days=0, running_h=0.05)
    assert not fan(f"ceiling-fan/{speeds[0]}", 420)[-1].provisional
    since = fan.rig.now()
    fan(f"ceiling-fan/{speeds[1]}", 200)
    tell("accept", "--since", since, "--yes")
    assert min(share(fan(f"ceiling-fan/{speed}", 100), State.OK) for speed in speeds) > 0.95


@pytest.mark.parametrize("fault", ["clog", "friction"])
def test_a_small_fans_fault_during_learning_is_a_warning_and_is_not_learned(fan, week, tell, monkeypatch, fault):
    day_s = 360  # its speed wanders for the whole 5 minutes of the recording, which the first model must see
    monkeypatch.setattr(progress, "DAY_S", day_s)
    fan.rig.start(provisional_h=day_s / 3600, running_h=day_s / 3600, days=4)
    assert fan("small-fan/1-vd3-on", 2.5 * day_s)[-1].condition is State.OK
    assert fan(f"small-fan/1-vd3-{fault}", 2 * day_s)[-1].condition in FLAGGED
    tell("accept", fails=True)
    fan("small-fan/1-vd3-on", 20)
    tell("resolve")
    assert fan("small-fan/1-vd3-on", 2.5 * day_s)[-1].state is State.OK
    assert fan.rig.teacher.learning is None
    assert share(fan(f"small-fan/1-vd3-{fault}", 100), State.OK) == 0
