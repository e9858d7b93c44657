"""Which waveforms the daemon keeps, and what its analyst makes of them."""

from dataclasses import replace

import numpy as np
import pytest

from stored import Host
from vibmon.analysis.outlook import examine_baseline, waveform_samples
from vibmon.config import Machine, SensorConfig
from vibmon.daemon import analyst
from vibmon.daemon.waveform import Recorder
from vibmon.features.settings import FeatureSettings
from vibmon.reading import Cause, Event, Reading, State
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.records import WaveformKind
from vibmon.store.waveforms import list_waveforms, load_waveform

RATE_HZ = 3200
OK = Reading(sensor="pump", state=State.OK, condition=State.OK, model=1, mode=1, speed_rpm=1485.0)
PUMP = SensorConfig(name="pump", port="-", machine=Machine(rpm=1500))


class Bench:
    def __init__(self, host, window_s=1):
        self.host, self.window_s, self.motor = host, window_s, Motor(RATE_HZ)
        self.restart()

    def restart(self):
        self.recorder = Recorder(self.host.start(), FeatureSettings(RATE_HZ, self.window_s, 3))

    def run(self, windows, suspect=False, faults=(), **fields):
        """The samples that were fed."""
        samples = self.motor.run(Conditions(**dict(faults)), windows * self.window_s)
        for window in np.split(samples, windows):
            self.host.wait(self.window_s)
            self.recorder.add(window, replace(OK, time=self.host.writer.now(), **fields), suspect)
        return samples

    @property
    def store(self):
        self.host.writer.commit()
        return self.host.writer.store

    def kept(self, kind):
        return list_waveforms(self.store, "pump", kind=kind)


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path) as running:
        yield running


@pytest.fixture
def bench(host):
    return Bench(host)


def test_one_a_day_and_one_for_each_mode_of_each_model_across_restarts(bench):
    for day, model in enumerate((1, 1, 2)):
        for mode in (1, 2, 1):
            bench.run(13, mode=mode, model=model)
        bench.restart()
        bench.run(13, model=model)
        assert len(bench.kept(WaveformKind.DAILY)) == day + 1
        bench.host.wait(86_400)
    baselines = bench.kept(WaveformKind.BASELINE)
    assert [(one.model, one.mode) for one in baselines] == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert {(one.seconds, one.speed_rpm) for one in baselines} == {(12, 1485)}


def test_waveforms_that_fall_due_together_are_spread_out_and_all_kept(bench):
    names = [f"pump {number}" for number in range(32)]
    writer, window = bench.host.start(names), bench.motor.run(Conditions(), 1)
    recorders = {name: Recorder(writer, FeatureSettings(RATE_HZ, 1, 3)) for name in names}

    def kept_after(seconds):
        for _ in range(seconds):
            bench.host.wait(1)
            for name, recorder in recorders.items():
                recorder.add(window, replace(OK, sensor=name, time=writer.now()))
            writer.tick()
        return sum(len(list_waveforms(bench.store, name)) for name in names)

    assert 0 < kept_after(20) < len(names) / 2
    assert kept_after(480) == 2 * len(names)


@pytest.mark.parametrize(
    "doubt",
    [{"suspect": True}, {"maintenance": True}, {"condition": State.WARNING}, {"state": State.UNFAMILIAR}, {"mode": 2}],
)
def test_a_baseline_holds_no_doubtful_window(bench, doubt):
    for _ in range(2):
        bench.run(11)
        bench.run(1, **doubt)
    assert not bench.kept(WaveformKind.BASELINE)
    healthy = bench.run(12)
    (entry,) = bench.kept(WaveformKind.BASELINE)
    np.testing.assert_array_equal(waveform_samples(load_waveform(bench.store, entry.id)), healthy)


def test_a_short_run_gives_its_waveforms_without_the_start_and_the_coast_down(bench):
    bench.run(3, state=State.UNFAMILIAR, cause=Cause.STARTING)
    steady = bench.run(6)
    bench.run(3, state=State.UNFAMILIAR, cause=Cause.STARTING)
    bench.recorder.cut()
    entries = bench.kept(None)
    assert {one.kind for one in entries} == {WaveformKind.DAILY, WaveformKind.BASELINE}
    for entry in entries:
        np.testing.assert_array_equal(waveform_samples(load_waveform(bench.store, entry.id)), steady)
    assert bench.recorder.recent() is None


def test_long_windows_do_not_make_long_waveforms(host):
    bench = Bench(host, window_s=60)
    bench.run(1)
    assert sorted(one.seconds for one in bench.kept(None)) == [8, 12]
    assert len(waveform_samples(bench.recorder.recent())) == 12 * RATE_HZ


def test_an_alarms_waveform_spans_it(bench):
    before = bench.run(20)
    bench.recorder.keep_around(Event(time=bench.host.writer.now(), sensor="pump"))
    after = bench.run(9, state=State.ALARM)
    (entry,) = bench.kept(WaveformKind.ALARM)
    expected = np.vstack([before[-8 * RATE_HZ :], after[: 4 * RATE_HZ]])
    np.testing.assert_array_equal(waveform_samples(load_waveform(bench.store, entry.id)), expected)


@pytest.mark.parametrize(
    ("fault", "words", "advice"),
    [({"imbalance": 0.15}, "imbalance", "balance"), ({"outer_race": 0.5}, "likelier the outer race", "Replace")],
)
def test_a_sudden_fault_is_named_against_the_baseline(bench, fault, words, advice):
    bench.run(20)
    assert examine_baseline(bench.store, PUMP) is None
    assert analyst.name_fault(bench.host.folder, PUMP, bench.recorder.recent()).result() is None
    bench.run(4, faults=fault, state=State.ALARM)
    finding = analyst.name_fault(bench.host.folder, PUMP, bench.recorder.recent()).result()
    assert words in finding.words and advice in finding.advice


def test_an_alarm_in_a_faults_first_second_waits_for_more_of_it(bench):
    bench.run(20)
    bench.run(1, faults={"imbalance": 0.3}, state=State.ALARM)
    bench.host.writer.commit()
    later = bench.recorder.keep_around(Event(time=bench.host.writer.now(), sensor="pump"))
    finding = analyst.name_fault(bench.host.folder, PUMP, bench.recorder.recent(), later)
    bench.run(4, faults={"imbalance": 0.3}, state=State.ALARM)
    assert finding.result(60).words.startswith("imbalance")


def test_a_bearing_that_was_damaged_from_the_start_shows_in_the_baseline(bench):
    bench.run(12)
    bench.run(12, faults={"inner_race": 0.8}, mode=2)
    finding = examine_baseline(bench.store, PUMP)
    assert finding.bearing_damage and "inner race" in finding.words


def test_the_analyst_finds_a_drives_speed(bench):
    bench.run(12, faults={"rpm": 870})
    drive = SensorConfig(port="-", machine=Machine(rpm=1500, min_rpm=600))
    assert analyst.find_speed(drive, bench.recorder.recent()).result() == pytest.approx(bench.motor.rpm, rel=0.005)


def test_without_a_database_a_fault_is_still_named(bench, tmp_path):
    bench.run(12, faults={"outer_race": 1})
    assert analyst.name_fault(tmp_path / "gone", PUMP, bench.recorder.recent()).result().bearing_damage
