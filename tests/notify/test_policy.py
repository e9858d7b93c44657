"""What people are told, and what they are spared, over days of a sensor's life."""

import random
from dataclasses import replace

import pytest

from vibmon.notify.notice import Notice, Tone, digest
from vibmon.notify.policy import DAY_S, NoticePolicy, Told
from vibmon.reading import FLAGGED, Event, EventKind, Reading, State, epoch_s, iso_time
from vibmon.snapshot import Acknowledgement, LinkQuality, Maintenance, OpenAlarm, Snapshot

HOUR_S = 3600


class Story:
    """Feeds `NoticePolicy` as the daemon does: each event, then a snapshot."""

    def __init__(self):
        self.now_s, self.notices = epoch_s("2027-01-02T03:04Z"), []
        self.policy = NoticePolicy("Pump", Told())
        self.snapshot = Snapshot(sensor="pump", time=iso_time(self.now_s), reading=Reading(state=State.OK))

    def happen(self, state, kind=EventKind.CONDITION, **words):
        event = Event(time=iso_time(self.now_s), kind=kind, state=state, **{"reason": f"At {self.now_s}."} | words)
        self.policy.event(event)
        alarm = OpenAlarm(event=event) if state in FLAGGED else None
        if kind is EventKind.WORSENED:
            alarm = replace(self.snapshot.alarm, worsened=event)
        return self.show(reading=Reading(state=state, condition=state), event=event, alarm=alarm)

    def become(self, state, **parts):
        return self.show(reading=replace(self.snapshot.reading, state=state), **parts)

    def show(self, **parts):
        self.snapshot = replace(self.snapshot, **parts)
        self.policy.snapshot(self.snapshot)
        return self.wait(5)

    def wait(self, seconds):
        """The titles that were sent meanwhile, without the name."""
        before = len(self.notices)
        for _ in range(int(seconds) // 5):
            self.now_s += 5
            self.notices += self.policy.owed(self.now_s)
        return [notice.title.removeprefix("Pump: ") for notice in self.notices[before:]]

    def restart(self):
        self.policy = NoticePolicy("Pump", self.policy.told)
        return self.wait(10) + self.show()


@pytest.fixture
def story():
    return Story()


def test_each_step_of_a_fault_is_told_once_also_across_restarts(story):
    steps = [
        (State.OK, EventKind.CONDITION, []),
        (State.WARNING, EventKind.CONDITION, ["warning"]),
        (State.ALARM, EventKind.CONDITION, ["alarm"]),
        (State.ALARM, EventKind.WORSENED, ["alarm, getting worse"]),
        (State.OK, EventKind.CONDITION, ["the alarm is over"]),
    ]
    for state, kind, told in steps:
        assert story.happen(state, kind) == told
        assert story.become(State.STOPPED) + story.restart() + story.wait(HOUR_S) == []


def test_a_notice_has_the_reason_the_finding_and_the_advice_on_lines_of_their_own(story):
    story.happen(State.ALARM, reason="Louder\x1b[2J\non x.", finding="Outer race", advice="Replace it this week.")
    story.happen(State.ALARM, EventKind.WORSENED, reason="Doubled.")
    rest = "Finding: Outer race.\nAdvice: Replace it this week."
    assert story.notices[0] == Notice(Tone.FAILURE, "Pump: alarm", f"Louder [2J on x.\n{rest}", "2027-01-02 03:04 UTC")
    assert story.notices[1].body == f"Doubled.\n{rest}"


def test_an_alarm_is_repeated_daily_until_it_is_acknowledged(story):
    story.happen(State.WARNING)
    assert story.wait(DAY_S + HOUR_S) == []
    story.show(acknowledgement=Acknowledgement(condition=State.WARNING))
    story.happen(State.ALARM)
    assert story.wait(DAY_S - HOUR_S) + story.restart() == []
    assert story.wait(DAY_S + 2 * HOUR_S) == ["alarm, still not acknowledged"] * 2
    assert story.show(acknowledgement=Acknowledgement(condition=State.ALARM)) + story.wait(DAY_S) == []


def test_a_clock_that_goes_back_a_year_does_not_stop_the_reminders(story):
    story.happen(State.ALARM)
    story.now_s -= 365 * DAY_S
    assert story.wait(DAY_S + HOUR_S) == ["alarm, still not acknowledged"]


def test_an_alarm_whose_event_was_lost_is_told_all_the_same(story):
    assert story.show(reading=Reading(state=State.ALARM, condition=State.ALARM)) == []
    assert story.wait(HOUR_S) == ["alarm"]


def test_an_alarm_that_a_command_closed_ends_with_its_words(story):
    story.happen(State.ALARM)
    relearned = Event(kind=EventKind.LEARNING, reason="Learning anew.")
    assert story.show(reading=Reading(), alarm=None, event=relearned) == ["the alarm is over"]
    assert story.notices[-1].body == "Learning anew."


def test_maintenance_is_silent_and_what_outlasts_it_is_told(story):
    story.happen(State.ALARM)
    story.become(State.SENSOR_FAULT, maintenance=Maintenance(until="2027-02-01T00:00:00.000Z"))
    assert story.wait(DAY_S + HOUR_S) == []
    assert story.show(maintenance=None) + story.wait(90) == ["alarm, still not acknowledged", "sensor fault"]


def test_only_a_lasting_sensor_fault_is_told(story):
    assert story.become(State.SENSOR_FAULT) + story.wait(30) + story.become(State.OK) + story.wait(HOUR_S) == []
    story.become(State.SENSOR_FAULT, link=LinkQuality(fault="It is unplugged."))
    assert story.wait(60) + story.restart() + story.wait(DAY_S) == ["sensor fault"]
    assert story.notices[0].body.startswith("It is unplugged.")
    assert story.become(State.OK) + story.wait(HOUR_S) == ["the sensor works again"]


@pytest.mark.parametrize(("down_s", "up_s", "most"), [(10, 10, 1), (120, 900, 9)])
def test_a_loose_cable_is_told_but_floods_nobody(story, down_s, up_s, most):
    for _ in range(int(DAY_S) // (down_s + up_s + 10)):
        story.become(State.SENSOR_FAULT), story.wait(down_s), story.become(State.OK), story.wait(up_s)
    assert 1 <= len(story.notices) <= most


@pytest.mark.parametrize("seed", range(3))
def test_a_flapping_machine_floods_nobody_and_is_never_worse_than_people_were_told(story, seed):
    chance, until_s, grades = random.Random(seed), story.now_s + DAY_S, (None, State.WARNING, State.ALARM)
    while story.now_s < until_s:
        state = chance.choice((State.OK, *FLAGGED))
        story.happen(state)
        assert state is State.OK or grades.index(story.policy.told.condition) >= grades.index(state)
        story.wait(chance.randrange(300))
    assert len(story.notices) <= 18
    story.happen(State.OK), story.wait(6 * HOUR_S)
    assert story.notices[-1].title.endswith("is over")


def test_a_resolved_alarm_that_returns_is_news_however_it_has_flapped(story):
    for state in (State.ALARM, State.OK) * 5 + (State.ALARM,):
        story.happen(state)
    assert story.happen(State.OK, EventKind.RESOLVED) + story.happen(State.ALARM) == ["the alarm is over", "alarm"]


def test_a_digest_is_short_and_keeps_the_alarms():
    notices = [Notice(Tone.FAILURE, "Pump: alarm", "", "1"), *[Notice(Tone.WARNING, "Fan: warning", "", "2")] * 99]
    one = digest(notices)
    lines = one.body.splitlines()
    assert (one.tone, one.title, lines[0], len(lines)) == (
        Tone.FAILURE,
        "vibmon: 100 notifications",
        "1 Pump: alarm",
        21,
    )
    assert lines[-1].startswith("And 80 more.")
