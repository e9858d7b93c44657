"""The snapshot as it is read, and the order and words in which machines are listed."""

import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.overview import Point, by_machine, headline
from vibmon.reading import Event, EventKind, Reading, State, iso_time
from vibmon.report.rows import fleet_row
from vibmon.report.status import point_lines
from vibmon.snapshot import Acknowledgement, Forecast, LinkQuality, OpenAlarm, Snapshot
from vibmon.store.standing import standing
from vibmon.wording import duration

FIRST_RELEASE = Path(__file__).with_name("snapshot-0.1.json").read_text()
VERDICTS = (State.OK, State.WARNING, State.ALARM)
NOW_S = time.time()


@pytest.fixture(autouse=True)
def _time_stands_still(monkeypatch):
    """Points that are made while the tests are collected would be stale by the time they run."""
    monkeypatch.setattr(time, "time", lambda: NOW_S)


def point(sensor, state=State.OK, machine=None, node="", online=True, condition=None, severity=0.2, **parts):
    condition = condition or (state if state in VERDICTS else None)
    reading = Reading(sensor=sensor, state=state, condition=condition, severity=severity, velocity_mm_s=4.5)
    snapshot = Snapshot(sensor=sensor, time=iso_time(NOW_S), machine=machine, reading=reading, **parts)
    return Point(node, sensor, snapshot, NOW_S, online)


def test_the_first_releases_snapshot_opens_and_is_written_back_whole():
    snapshot, old = Snapshot.from_json(FIRST_RELEASE), json.loads(FIRST_RELEASE)
    assert Snapshot.from_plain(old) == snapshot == Snapshot.from_json(json.dumps(snapshot.to_plain()))
    assert snapshot.machine_name == "motor" and snapshot.reading.state is State.ALARM
    written = json.loads(json.dumps(snapshot.to_plain()))
    for part in ("reading", "event", "spectrum", "link", "forecast", "broker", "disk"):
        assert written[part].items() >= old[part].items()


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        FIRST_RELEASE.replace("3.8863", "NaN"),
        FIRST_RELEASE.replace("3.8863", "1e999"),
        FIRST_RELEASE.replace("05.250Z", "05.250"),
        FIRST_RELEASE.replace("[-69.3, -63.2, -61.4]", "[]"),
        '{"unknown": ' + "[" * 100_000,
        b'{"sensor": "\xff", "time": "2027-01-01T00:00Z"}',
    ],
    ids=["list", "nan", "infinite", "no zone", "no bands", "nested", "not utf-8"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError):
        Snapshot.from_json(text)


@given(st.data())
def test_a_snapshot_with_any_value_in_any_field_is_refused_or_can_be_shown(data):
    plain = Snapshot.from_json(FIRST_RELEASE).to_plain()
    part = data.draw(st.sampled_from([plain, plain["reading"], plain["link"]]))
    part[data.draw(st.sampled_from(list(part)))] = data.draw(
        st.none() | st.text() | st.integers() | st.floats() | st.just({})
    )
    try:
        snapshot = Snapshot.from_json(json.dumps(plain))
    except ValueError:
        snapshot = None
    shown = Point("pi", "motor", snapshot, NOW_S, online=True)
    assert dict(point_lines(shown))["state"].startswith(fleet_row(shown)["state"])


def test_machines_come_worst_first_and_are_as_bad_as_their_worst_point():
    seen = Acknowledgement(condition=State.ALARM)
    machines = by_machine(
        [
            point("well"),
            point("free end", machine="pump"),
            point("drive end", State.STOPPED, machine="pump", condition=State.WARNING),
            point("top", machine="mill"),
            point("bottom", State.SENSOR_FAULT, machine="mill", condition=State.OK),
            point("seen", State.ALARM, severity=9, acknowledgement=seen),
            point("unseen", State.ALARM, severity=3),
            point("free end", machine="pump", node="elsewhere", online=False),
        ]
    )
    assert [(one.name, one.verdict, one.condition, [each.sensor for each in one.points]) for one in machines] == [
        ("unseen", "alarm", "alarm", ["unseen"]),
        ("seen", "alarm", "alarm", ["seen"]),
        ("pump", "warning", "warning", ["drive end", "free end"]),
        ("mill", "sensor_fault", None, ["bottom", "top"]),
        ("pump", "offline", None, ["free end"]),
        ("well", "ok", "ok", ["well"]),
    ]


def test_a_warning_that_was_acknowledged_is_news_again_as_an_alarm():
    seen = Acknowledgement(condition=State.WARNING)
    acknowledged = [point("a", state, acknowledgement=seen).acknowledgement for state in VERDICTS]
    assert acknowledged == [None, seen, None]


def test_only_a_running_machine_with_a_class_and_current_news_has_a_zone():
    zones = [
        point("a", iso_class="medium-rigid").zone,
        point("a", iso_class="large-flexible").zone,
        point("a").zone,
        point("a", State.STOPPED, iso_class="medium-rigid").zone,
        point("a", online=False, iso_class="medium-rigid").zone,
    ]
    assert zones == ["D", "B", None, None, None]


def test_a_note_stands_for_a_week():
    def shown(days_ago):
        note = Event(kind=EventKind.NOTE, time=iso_time(time.time() - days_ago * 86_400))
        return standing(point("a").known, [note], None).note == note

    assert [shown(6.9), shown(7.1)] == [True, False]


def test_a_forecast_is_dropped_once_the_verdict_has_overtaken_it():
    def kept(forecast):
        return [bool(standing(point("a", state, forecast=forecast).known, [], None).forecast) for state in VERDICTS]

    assert kept(Forecast("No trend.")) == [True, False, False]
    assert kept(Forecast("In 2 days.", 24, 48, 96)) == [True, True, False]


ADVISED = OpenAlarm(event=Event(advice="Plan a change."), worsened=Event(advice="Stop it."))


@pytest.mark.parametrize(
    ("points", "line"),
    [
        ([], "No machine is watched yet."),
        ([point("a")], "Nothing needs doing."),
        ([point("a"), point("b", State.LEARNING)], "Nothing needs doing. No verdict yet on 1 of 2."),
        ([point("a", State.SENSOR_FAULT, link=LinkQuality(fault="Plug it in."))], "a (sensor fault): Plug it in."),
        ([point("a", online=False)], "a (offline): Nothing watches it: start vibmon on its host."),
        (
            [point("a", State.ALARM, online=False)],
            "a (alarm): Inspect it now. Nothing watches it: start vibmon on its host.",
        ),
        (
            [point("a", State.WARNING), point("b", State.ALARM, alarm=ADVISED)],
            "b (alarm): Stop it. 1 more machine needs attention.",
        ),
    ],
)
def test_one_line_says_what_needs_doing(points, line):
    assert headline(by_machine(points)) == line


def test_a_duration_takes_the_unit_that_suits_it():
    assert [duration(seconds) for seconds in (45, 720, 12_600, 172_800)] == ["45 s", "12 min", "3.5 h", "2.0 days"]
