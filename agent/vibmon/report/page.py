"""The report: one HTML page with every image in it."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vibmon.analysis.kernel_pca import Kernel
from vibmon.clusters.rows import summary
from vibmon.features.velocity import velocity_band_hz
from vibmon.monitor.model import Model
from vibmon.overview import by_machine, headline
from vibmon.reading import FLAGGED, State, epoch_s, iso_time
from vibmon.report import words
from vibmon.report.drawing import HEIGHT, WIDTH, Sheet
from vibmon.report.maps import CAPTION, Chart, baseline_windows
from vibmon.report.plot import Plot, Scale, Series, from_zero
from vibmon.report.spectra import band_spectra, spectrogram
from vibmon.report.subject import Subject
from vibmon.report.summary import Fact, summarise
from vibmon.report.timelines import Timelines, announced, time_scale
from vibmon.report.waveform import DiagnosedWaveform
from vibmon.report.windows import Windows
from vibmon.snapshot import Spectrum
from vibmon.thinning import thin
from vibmon.wording import duration

LISTED_EVENTS = 40  # the plots mark all of them
MAPPED_BLOCKS, MAP_FIT_WINDOWS = 60, 250  # a small picture shows no more; `vibmon map` takes more of both
LOW, TALL = 115, 240  # heights of plots, in points


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    url: str
    wide: bool = False


def render(subjects: Sequence[Subject]) -> str:
    """Machines follow each other, worst first, each with its points."""
    environment = Environment(
        loader=PackageLoader("vibmon", "report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    machines = by_machine(subject.point for subject in subjects)
    return environment.get_template("templates/report.html").render(
        headline="Some of this is not current." if any(each.stale for each in subjects) else headline(machines),
        machines=machines,
        points={subject.point.sensor: _point(subject) for subject in subjects},
        made=words.moment(time.time()),
        version=version("vibmon"),
    )


def _point(subject: Subject) -> dict[str, Any]:
    def when(time: str) -> str:
        return f"{words.moment(epoch_s(time))} UTC" if subject.dated else words.offset(epoch_s(time))

    model, newest, at_s, evidence = subject.model, subject.newest, subject.trend["at_s"], subject.evidence
    mode = model.resembled_mode(newest.features.mean(axis=0, dtype=float)) if model and newest else None
    x = time_scale(min(at_s, default=0), max(at_s, default=0), subject.dated)
    timelines = Timelines(subject.trend, subject.events, x, subject.alerts)
    trends = [*timelines.verdicts(), *timelines.levels(subject.blocks, subject.settings)] if len(at_s) else []
    return vars(subject) | {
        "when": when,
        "summary": summarise(subject.point),
        "period": " to ".join(when(iso_time(end)) for end in at_s[[0, -1]]) if len(at_s) else None,
        "trends": _pictures(trends),
        "events": [(announced(event), event) for event in reversed(subject.events[-LISTED_EVENTS:])],
        "event_count": len(subject.events),
        "waveform": [*_waveform(evidence), *_pictures(subject.waterfall, wide=True)] if evidence else (),
        "changes": list(_changes(subject, newest, mode, when(iso_time(newest.at_s[-1])))) if newest else (),
        "mode": mode,
        "modes": model.levels if model else (),
        "clusters": _pictures([_growth(model), *timelines.indexes()], LOW) if model else (),
        "map": _map(subject, model) if model and subject.blocks else None,
        "quality": [*_quality(subject), *subject.quality],
    }


def _pictures(plots: Iterable[Plot], height: float = HEIGHT, wide: bool = False) -> list[Picture]:
    width, height = (2 * WIDTH, TALL) if wide else (WIDTH, height)
    return [Picture(one.title, one.caption, Sheet([one], 1, width, height).data_url(), wide) for one in plots]


def _waveform(evidence: DiagnosedWaveform) -> list[Picture]:
    spectrum, *others = evidence.plots(evidence.worst_axis)
    return _pictures([spectrum], wide=True) + _pictures(others)


def _changes(subject: Subject, newest: Windows, mode: int | None, until: str) -> Iterator[Picture]:
    model, settings, alarm = subject.model, subject.settings, subject.point.known.alarm
    assert settings
    now = newest.features.mean(axis=0, dtype=np.float32)
    bands = alarm.event.bands if alarm and alarm.event else ()
    if model and not bands and subject.point.verdict in (State.UNFAMILIAR, *FLAGGED):
        bands = model.changes([now[None]])
    spectrum = Spectrum(
        edges_hz=settings.band_edges_hz.tolist(),
        db=settings.spectrum_db(now).tolist(),
        baseline_db=model.baseline_db(mode).tolist() if model and mode else None,
    )
    against = f", against the baseline of mode {mode}." if mode else ". There is no baseline yet."
    caption = f"The mean of the last {len(newest.at_s)} running windows up to {until}{against}"
    sheet = Sheet(list(band_spectra(spectrum, bands)), height=LOW if settings.axes > 1 else TALL)
    yield Picture("Spectrum", caption + (" The shaded bands changed most." if bands else ""), sheet.data_url())
    yield from _pictures([spectrogram(settings, subject.blocks, subject.dated)], sheet.size[1] - 6)


def _growth(model: Model) -> Plot:
    status = model.clusterer.status()
    learned = np.repeat([0, *status.births, status.learned], 2)[1:-1]
    count = np.repeat(np.arange(len(status.births) + 1), 2)
    x, y = Scale("Windows learned", 0, max(status.learned, 1)), from_zero("Clusters", count, least=3)
    return Plot("Cluster growth", summary(model.clusterer), x, y, (Series("clusters", learned, count),))


def _map(subject: Subject, model: Model) -> Picture:
    sources = {subject.point.sensor: thin(subject.blocks, MAPPED_BLOCKS)}
    chart = Chart(sources, baseline_windows(model), model.settings, None, Kernel(), MAP_FIT_WINDOWS)
    return Picture("Map", CAPTION.format(Kernel.name), chart.sheet("state", WIDTH).data_url())


def _quality(subject: Subject) -> Iterator[Fact]:
    if total := subject.trend["windows"].sum():
        counts = {state: subject.trend[f"{state}_windows"].sum() for state in State}
        yield Fact("Windows", f"{total:,.0f}")
        shares = (f"{state} {count:,.0f} ({count / total:.1%})" for state, count in counts.items() if count)
        yield Fact("By state", ", ".join(shares))
        if settings := subject.settings:
            covered_s, at_s = total * settings.window_s, subject.trend["at_s"]
            share = min(1, covered_s / max(at_s[-1] - at_s[0], settings.window_s))
            yield Fact("Covered", f"{duration(covered_s)}, about {share:.0%} of the period")
        if np.isfinite(peaks_g := subject.trend["peak_g"]).any():
            yield Fact("Largest peak", f"{np.nanmax(peaks_g):.3g} g")
    if settings := subject.settings:
        axes = "1 axis" if settings.axes == 1 else f"{settings.axes} axes"
        yield Fact("Sampling", f"{axes} at {settings.rate_hz:,g} Hz, in windows of {settings.window_s:g} s")
        _, high_hz = velocity_band_hz(None)
        if settings.rate_hz / 2 < high_hz:
            yield Fact("Velocity", f"Covers only up to {settings.rate_hz / 2:g} Hz, not the usual {high_hz:g}.")
