"""`vibmon report`, as installed, and what its plots hold."""

import base64
import io
import time
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

from running import write_config
from stored import Host
from vibmon.config import Alerts
from vibmon.reading import Band, Event, EventKind, State
from vibmon.report.drawing import Sheet
from vibmon.report.plot import Plot, Scale, Series
from vibmon.report.spectra import band_spectra
from vibmon.report.timelines import Timelines, time_scale
from vibmon.report.trend import SAMPLE_ONE_IN, stored_trend
from vibmon.snapshot import Spectrum
from vibmon.store.database import open_store
from vibmon.store.span import Span

ALL_PLOTS = {
    *("State and health", "Severity", "Velocity", "Velocity for each axis", "Acceleration", "Kurtosis"),
    *("Velocity spectrum", "Time waveform", "Envelope spectrum", "Spectrum", "Spectrogram"),
    *("Map", "Cluster growth", "Rarity", "Novelty", "Operation", "Frequency"),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.images, self._words = set(), [], {}, []
        self.feed(html.partition("<body>")[2])
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            named = dict(attributes)
            picture = imread(io.BytesIO(base64.b64decode(named["src"].partition(",")[2])))
            self.images[named["alt"].removeprefix("Plot: ")] = picture

    def handle_data(self, data):
        self._words.append(data)


@pytest.fixture
def report(vibmon, tmp_path):
    def run(*words):
        done = vibmon("report", *words, "--out", tmp_path / "report.html")
        assert "Warning:" not in done.stderr
        return Page((tmp_path / "report.html").read_text())

    return run


def test_an_alarm_leads_the_page_and_stands_through_a_stop(report, site):
    page = report("--data-dir", site.folder, "--sensor", "pump")
    top = page.text.partition("Over time")[0]
    for words in ("Alarm pump", "dB at", "outer race", "stands still", "stays open"):
        assert words in top
    assert page.images.keys() >= ALL_PLOTS
    assert all(image.std() > 0.05 for image in page.images.values())
    assert all(link.startswith("data:image/png") for link in page.links)


def test_the_verdict_is_the_one_at_the_end_of_the_period(report, site):
    page = report("--data-dir", site.folder, "--sensor", "pump", "--until", site.before_wear)
    assert "Healthy pump" in page.text
    assert "bearing defect" not in page.text


def test_a_period_without_readings_says_so_under_the_verdict(report, site):
    page = report("--data-dir", site.folder, "--sensor", "pump", "--since", "2100-01-01")
    assert "Alarm pump" in page.text
    assert "Nothing was stored in this period" in page.text


def test_several_sensors_come_worst_first_with_their_names_as_text(report, site):
    page = report("--data-dir", site.folder)
    headings = ["Alarm pump", "No readings silent", "Learning new", f"Healthy {site.odd_name}"]
    places = [page.text.index(heading, page.text.index("Alarm pump")) for heading in headings]
    assert places == sorted(places)
    assert "There is no baseline yet" in page.text
    assert "i" not in page.tags


def test_an_empty_store(report, vibmon, tmp_path):
    assert "holds no vibmon data" in vibmon("report", "--data-dir", tmp_path, fails=True).stderr
    with Host(tmp_path) as host:
        host.start()
    page = report("--data-dir", tmp_path)
    assert "No readings pump" in page.text
    assert not page.images


def test_one_old_sensor_fault_with_a_note(report, tmp_path):
    with Host(tmp_path, wall_s=1.79e9) as host:
        writer = host.start()
        nothing = dict.fromkeys(("health", "severity", "rms_g", "velocity_mm_s"))
        host.run(1, state=State.SENSOR_FAULT, **nothing)
        writer.add_event(Event(sensor="pump", kind=EventKind.SENSOR, state=State.SENSOR_FAULT, reason="<u>Unplugged"))
    page = report("--data-dir", tmp_path)
    assert "Sensor fault pump <u>Unplugged" in page.text
    assert "This is not current" in page.text


def test_recordings_are_judged_by_the_one_that_ends_worst(report, pump):
    page = report(pump.worn, pump.well, "--model", pump.model, "--config", pump.config)
    assert f"Alarm {pump.worn}" in page.text
    assert "outer race" in page.text.partition("Over time")[0]
    assert f"From 0:00:30 {pump.well}, which ends as ok" in page.text
    assert "Windows 100 " in page.text
    assert page.images.keys() >= ALL_PLOTS


def test_a_sensors_return_is_not_the_reason_for_an_alarm(report, pump, tmp_path):
    worn = np.load(pump.worn)
    np.save(patchy := tmp_path / "patchy.npy", np.vstack([worn, np.full((6400, 3), np.nan), worn[-64_000:]]))
    top, _, rest = report(patchy, "--model", pump.model).text.partition("Over time")
    assert "dB at" in top
    assert "working again" in rest


def test_a_recording_of_rest_has_nothing_to_diagnose(report, pump):
    page = report(pump.still, "--model", pump.model)
    assert f"Stopped {pump.still}" in page.text
    assert "never ran" in page.text


def test_a_recording_shorter_than_a_window_is_refused(vibmon, pump, tmp_path):
    np.save(short := tmp_path / "short.npy", np.load(pump.well)[:100])
    assert "shorter than one window" in vibmon("report", short, "--model", pump.model, fails=True, cwd=tmp_path).stderr


def test_points_are_listed_under_their_machine_with_the_present_level_and_zone(report, tmp_path):
    points = {"drive end": "Pump", "fan": "Fan", "free end": "Pump"}
    described = [
        {"name": name, "port": name, "machine": {"name": machine}, "alerts": {"iso_class": "medium-rigid"}}
        for name, machine in points.items()
    ]
    with Host(tmp_path / "data", wall_s=time.time() - 60) as host:
        host.start(list(points))
        host.run(3, sensors=["fan", "drive end"], velocity_mm_s=1.0)
        for mm_s in 2.9, 6.25:
            host.run(3, sensors=["free end"], state=State.ALARM, condition=State.ALARM, velocity_mm_s=mm_s)
    page = report("--data-dir", host.folder, "--config", write_config(tmp_path / "vibmon.toml", *described))
    assert "Pump free end Alarm 6.25 mm/s, zone D Inspect it now. drive end Healthy 1.00 mm/s, zone A Fan" in page.text


def test_lines_break_where_nothing_was_stored(tmp_path):
    with Host(tmp_path) as host:
        host.start()
        host.run(30, velocity_mm_s=1.0)
        host.wait(100)
        host.run(30, velocity_mm_s=3.0)
    with open_store(tmp_path) as store:
        timelines = Timelines(
            stored_trend(store, Span(), "pump"), [], time_scale(0, 1), Alerts(iso_class="large-rigid")
        )
    velocity = next(timelines.levels([], None))
    np.testing.assert_array_equal(velocity.series[0].y, [1] * 30 + [np.nan] + [3] * 30 + [np.nan])
    assert [(zone.label, zone.at) for zone in velocity.levels] == [
        *(("zone A", 0), ("zone B", 2.3), ("zone C", 4.5), ("zone D", 7.1))
    ]


def test_one_alarm_among_many_windows_shows_in_the_strip(tmp_path):
    with Host(tmp_path) as host:
        host.start()
        for windows, state in (2000, State.OK), (1, State.ALARM), (2000, State.STOPPED):
            host.run(windows, every_s=60, state=state)
    with open_store(tmp_path) as store:
        trend = stored_trend(store, Span(), "pump")
    assert trend["windows"].sum() == 4001
    assert [mark.colour for mark in next(Timelines(trend, [], time_scale(0, 1), Alerts()).verdicts()).states] == [
        *(State.OK, State.ALARM, State.STOPPED)
    ]


@pytest.mark.parametrize("period", range(SAMPLE_ONE_IN))
def test_a_short_alarm_shows_in_a_quick_trend_of_months(tmp_path, period):
    with Host(tmp_path) as host:
        host.start()
        host.run(12, every_s=5 * 86_400)
        host.run(period + 1, every_s=600)
        host.run(1, state=State.ALARM)
        host.writer.add_event(Event(sensor="pump", state=State.ALARM))
        host.run(12, every_s=5 * 86_400)
    with open_store(tmp_path) as store:
        trend = stored_trend(store, Span(), "pump", quick=True)
    assert trend["alarm_windows"].sum() == 1


def test_a_root_cause_band_is_shaded_on_its_own_axis():
    plots = band_spectra(Spectrum(edges_hz=[1, 200, 400], db=[[-50, -60]] * 3), [Band("y", 200, 260, 9)])
    assert [[(mark.at, mark.to) for mark in plot.marks] for plot in plots] == [[], [(200, 260)], []]


def test_one_spike_among_many_points_is_drawn_where_it_is():
    def blue(at):
        x, y = np.arange(100_000.0), np.zeros(100_000)
        y[at] = 1
        plot = Plot("", "", Scale("", 0, len(x)), Scale("", 0, 1), (Series("", x, y),))
        image = imread(io.BytesIO(base64.b64decode(Sheet([plot]).data_url().partition(",")[2])))
        return image[..., 2] - image[..., 0] > 0.3

    drawn = blue(25_001)
    (along,), (spike,) = np.nonzero(drawn.any(axis=0)), np.nonzero(drawn[len(drawn) // 4])
    assert (spike.mean() - along[0]) / np.ptp(along) == pytest.approx(0.25, abs=0.005)
