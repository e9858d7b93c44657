import numpy as np
import pytest

from vibmon.features.extract import Extractor
from vibmon.monitor.measure import RobustEwma
from vibmon.sensors.simulator import Conditions, Motor


@pytest.fixture(scope="module")
def windows(one_speed):
    def features(seconds, knock_g=0, seed=5, **conditions):
        motor = Motor(1600, seed=seed)
        motor.run(Conditions(**conditions), 1)
        motor.knock(knock_g)
        return [
            window.features
            for window in Extractor(one_speed.settings).feed(motor.run(Conditions(**conditions), seconds))
        ]

    return features


def measured(model, features):
    average = RobustEwma(model)
    return [average.add(window, 1.0) for window in features]


def test_health_depends_on_the_recent_signal_alone(one_speed, windows):
    recent = windows(150, outer_race=0.1)
    rising, falling = (measured(one_speed, windows(40, outer_race=before) + recent)[-1] for before in (0, 0.5))
    assert (rising.severity, rising.logit) == pytest.approx((falling.severity, falling.logit), abs=0.01)


def test_a_knock_is_dropped_and_three_strange_windows_restart_the_average(one_speed, windows):
    seen = measured(one_speed, windows(30) + windows(10, knock_g=6, seed=6) + windows(3, outer_race=1))
    assert [each.new_windows for each in seen[29:32]] == [1, 0, 1]
    assert max(each.severity for each in seen[:-1]) < 1 and seen[-1].severity > 2
    assert (seen[-1].windows, seen[-1].new_windows) == (3, 3)


@pytest.mark.parametrize(("every", "flagged"), [(6, True), (30, False)])
def test_bursts_count_once_they_keep_coming(one_speed, windows, every, flagged):
    features = np.array(windows(400))
    features[20::every] = windows(len(features[20::every]), outer_race=1)
    assert (measured(one_speed, features)[-1].severity > 1) is flagged


def test_bursts_from_before_a_jump_are_no_part_of_what_follows(one_speed, windows):
    before, after = np.array(windows(400)), np.array(windows(30, imbalance=0.3))
    before[20:380:4] = windows(90, outer_race=1)
    assert measured(one_speed, before)[-1].severity > 1
    alone, following = (measured(one_speed, each)[-1] for each in (after, np.concatenate([before, after])))
    assert following.severity == pytest.approx(alone.severity, rel=0.1)


def test_severity_is_in_proportion_to_sensitivity(one_speed, windows):
    (window,) = windows(1, imbalance=1)
    plain, keen = (RobustEwma(one_speed).add(window, sensitivity).severity for sensitivity in (1, 2))
    assert keen == pytest.approx(2 * plain)
