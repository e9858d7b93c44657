from dataclasses import replace

import numpy as np
import pytest

from vibmon.features.extract import Extractor
from vibmon.monitor.assessment import assess
from vibmon.monitor.explain import Circumstances, explain
from vibmon.monitor.measure import RobustEwma
from vibmon.sensors.simulator import Conditions, Motor


def features(model, spoil=lambda samples: samples, **conditions):
    samples = spoil(Motor(1600, seed=5).run(Conditions(**conditions), 16))
    return np.array([window.features for window in Extractor(model.settings).feed(samples)])


def explained(model, windows, **known):
    average = RobustEwma(model)
    *_, seen = (average.add(window, 1.0) for window in windows)
    assert seen.severity > 1
    return explain(model, seen, Circumstances(**{"variable_speed": False} | known))


@pytest.mark.parametrize(
    ("conditions", "known", "cause"),
    [
        ({"rpm": 1455}, {}, "new_speed"),
        ({"rpm": 1300}, {}, "changed"),
        ({"rpm": 1300}, {"may_ramp": True}, "starting"),
        ({"rpm": 1300}, {"variable_speed": True}, "new_speed"),
        ({"rpm": 1700}, {"variable_speed": True}, "new_speed"),
        ({"rpm": 1400, "outer_race": 0.6}, {"variable_speed": True, "may_ramp": True}, "changed"),
        ({"rpm": 1455, "imbalance": 1}, {"variable_speed": True, "may_ramp": True}, "changed"),
        ({"imbalance": 0.3}, {"variable_speed": True, "may_ramp": True}, "changed"),
    ],
)
def test_the_cause(one_speed, conditions, known, cause):
    assert explained(one_speed, features(one_speed, **conditions), **known).cause == cause


@pytest.mark.parametrize("rpm", [1200, 1380, 1650])
def test_the_tones_tell_the_speed(one_speed, rpm):
    assert explained(one_speed, features(one_speed, rpm=rpm)).speed_ratio == pytest.approx(rpm / 1500, rel=0.02)


def test_a_change_that_tells_nothing_is_not_harmless(drive):
    def toneless(samples):
        return np.float32(samples.mean(axis=0) + np.random.default_rng(0).normal(0, 0.015, samples.shape))

    why = explained(drive, features(drive, toneless), variable_speed=True)
    assert (why.cause, why.speed_ratio, why.damage) == ("changed", None, False)


def test_only_a_provisional_model_takes_an_even_rise_for_a_load(one_speed, scaled):
    louder, provisional = features(one_speed, scaled(3)), replace(one_speed, provisional=True)
    assert [assess(model, louder).cause for model in (one_speed, provisional)] == ["changed", "new_load"]
    assert assess(one_speed, features(one_speed)).cause is None


@pytest.mark.parametrize("fault", ["imbalance", "looseness", "outer_race", "inner_race"])
def test_a_provisional_model_takes_no_severe_fault_for_a_load(one_speed, fault):
    assert assess(replace(one_speed, provisional=True), features(one_speed, **{fault: 1})).cause == "changed"
