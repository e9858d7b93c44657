from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.monitor.decide import Change, Condition, Cusum, VelocityLimits
from vibmon.monitor.explain import Explanation
from vibmon.monitor.measure import Measurement
from vibmon.reading import Cause, State

CHANGED = Explanation(cause=Cause.CHANGED, mode=0, speed_ratio=1, noisier=False, louder=False, impacts=False)


def states(severities, why=CHANGED):
    cusum, found = Cusum(), []
    for severity in severities:
        logit = 8 * (1 - severity**2)
        seen = Measurement(severity, logit, logit, logit, 0, None, 0.03, 100, 1)
        found.append(cusum.update(seen, why if severity >= cusum.level(State.WARNING) else None).state)
    return found


@pytest.mark.parametrize(("severity", "windows"), [(1.02, 24), (1.1, 5), (1.5, 3), (100, 3)])
def test_a_smaller_change_takes_more_windows(severity, windows):
    assert states([0.3] + [severity] * 40).count("unfamiliar") == windows - 1


def test_a_raised_state_stands_until_severity_is_well_below_its_level():
    assert states([3, 3, 3, 1.7, 1.5, 0.85, 0.75, 0.85])[2:] == ["alarm", "alarm", "warning", "warning", "ok", "ok"]


def test_tones_that_only_moved_are_no_alarm():
    assert states([5] * 5, replace(CHANGED, speed_ratio=0.8))[-1] == "warning"


@given(st.lists(st.floats(0, 50)), st.sampled_from([Cause.NEW_SPEED, Cause.NEW_LOAD, Cause.STARTING]))
def test_an_explained_change_is_never_flagged(severities, cause):
    assert set(states(severities, replace(CHANGED, cause=cause))) <= {"ok", "unfamiliar"}


def test_the_condition_closes_after_as_much_health_as_it_was_flagged():
    condition = Condition(State.OK)
    assert [condition.flag(State.WARNING, None, None, 100) for _ in range(6)] == [Change.RAISED] + [None] * 5
    assert not any(condition.relieve(State.UNFAMILIAR, 0, 100) for _ in range(100))
    assert [condition.relieve(State.OK, 1, 100) for _ in range(6)] == [None] * 5 + [Change.CLEARED]


def test_health_does_not_close_what_learning_opened():
    condition = Condition(State.WARNING, held=True)
    assert not any(condition.relieve(State.OK, 1, 1000) for _ in range(100))


def test_each_doubling_is_told_once():
    condition = Condition(State.ALARM)
    told = [severity for severity in (2.5, 4, 5, 6, 3, 9, 10, 19) if condition.flag(State.ALARM, None, severity, 1)]
    assert told == [5, 10]


def test_a_velocity_limit_takes_ten_seconds():
    limits = VelocityLimits()
    assert [limits.update(5, (2.8, 4.5), 1) for _ in range(10)] == [None] * 9 + ["alarm"]
