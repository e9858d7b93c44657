import json

from hypothesis import given
from hypothesis import strategies as st

from vibmon.config import LearningConfig
from vibmon.learning.progress import Attempt, Progress

PLAN = LearningConfig()


def training_hours(running, hours):
    """The hours at which training falls due, for a machine that runs in those for which `running` is true."""
    progress, due = Progress(), []
    for hour in range(1, hours + 1):
        progress.watched_s += 3600
        progress.running_s += 3600 * running(hour)
        if progress.training_due(PLAN):
            due.append(hour)
            progress.record(Attempt(progress.watched_s, progress.running_s, hour, len(due)), None)
        progress = Progress(**json.loads(json.dumps(vars(progress))))  # as over a restart
    return due, progress


def test_a_machine_that_always_runs_is_trained_after_an_hour_and_then_daily():
    due, progress = training_hours(lambda hour: True, 168)
    assert due == [1, 2, 4, 8, 16, 24, 48, 72, 96, 120, 144, 168]
    assert progress.long_enough(PLAN)
    assert not training_hours(lambda hour: True, 167)[1].long_enough(PLAN)


def test_a_machine_that_never_runs_is_never_trained():
    due, progress = training_hours(lambda hour: False, 1000)
    assert due == []
    assert progress.waiting_for(PLAN) == [
        "60 min of running until provisional verdicts",
        "24.0 h of running until the baseline",
    ]


def test_a_machine_that_runs_an_hour_a_day_takes_24_days():
    assert not training_hours(lambda hour: hour % 24 == 0, 24 * 24 - 1)[1].long_enough(PLAN)
    due, progress = training_hours(lambda hour: hour % 24 == 0, 24 * 24)
    assert progress.long_enough(PLAN)
    assert due[-1] == 24 * 24


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_whatever_the_duty_the_end_is_not_missed_and_training_is_rare(duty):
    due, progress = training_hours(lambda hour: duty[hour % len(duty)], 400)
    assert len(due) <= 400 // 24 + 10
    assert progress.long_enough(PLAN) == (progress.running_s >= 24 * 3600)
    if progress.long_enough(PLAN):
        assert progress.attempts[-1].running_s >= 24 * 3600
        assert not progress.training_due(PLAN)
