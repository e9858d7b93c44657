import msgspec
from hypothesis import given
from hypothesis import strategies as st

from vibmon.config import LearningConfig
from vibmon.learning.progress import Progress, long_enough, overdue

PLAN = LearningConfig()


def training_hours(running, hours):
    """The hours at which training falls due, for a machine that runs for the share `running(hour)` of each."""
    progress, due = Progress(), []
    for hour in range(1, hours + 1):
        progress.watch(3600)
        if running(hour):
            progress.ran(3600 * running(hour), novel=False)
        if progress.training_due(PLAN):
            due.append(hour)
            progress.record(progress.attempt(hour, len(due)))
        progress = msgspec.json.decode(msgspec.json.encode(progress), type=Progress)  # as over a restart
    return due, progress


def test_a_machine_that_always_runs_is_trained_after_an_hour_and_then_daily():
    due, progress = training_hours(lambda hour: 1, 168)
    assert due == [1, 2, 4, 8, 16, 32, 56, 80, 104, 128, 152, 168]
    assert (long_enough(progress, PLAN), progress.share(PLAN)) == (True, 1)
    assert not long_enough(training_hours(lambda hour: 1, 167)[1], PLAN)


def test_a_machine_that_never_runs_is_never_trained():
    due, progress = training_hours(lambda hour: 0, 1000)
    assert (due, progress.share(PLAN)) == ([], 0)
    assert progress.waiting_for(PLAN) == [
        "60 min of running until provisional verdicts",
        "24.0 h of running until the baseline",
    ]


@given(st.sampled_from([1, 0.5, 15 * 8 / 3600]))
def test_a_machine_that_seldom_runs_takes_two_weeks(hours_a_day):
    def running(hour):
        return hours_a_day * (hour % 24 == 8)

    assert not overdue(training_hours(running, 14 * 24 - 1)[1], PLAN)
    assert "or 7.0 days at the latest" in training_hours(running, 7 * 24)[1].waiting_for(PLAN)[-1]
    due, progress = training_hours(running, 14 * 24)
    assert (due[0] < 3 * 24, due[-1], overdue(progress, PLAN), progress.share(PLAN)) == (True, 14 * 24, True, 1)


@given(st.lists(st.booleans(), min_size=1, max_size=30))
def test_whatever_the_duty_the_end_is_not_missed_and_training_is_rare(duty):
    due, progress = training_hours(lambda hour: duty[hour % len(duty)], 400)
    assert len(due) <= 400 // 24 + 10
    assert not progress.training_due(PLAN)
    assert any(overdue(attempt, PLAN) for attempt in progress.attempts) == any(duty)
