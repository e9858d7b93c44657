"""Recordings, replayed through a model and gathered for the report."""

import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from math import ceil

import numpy as np

from vibmon.analysis.diagnosis import diagnose, useful_s
from vibmon.analysis.forecast import forecast
from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.features.settings import Floats
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Step
from vibmon.overview import Point
from vibmon.reading import Event, Reading, iso_time
from vibmon.report.subject import Subject, after, as_of
from vibmon.report.summary import Fact
from vibmon.report.trend import POINTS, readings_trend
from vibmon.report.waveform import DiagnosedWaveform
from vibmon.report.windows import Windows, replayed_blocks
from vibmon.report.words import offset
from vibmon.snapshot import Snapshot
from vibmon.store.records import BLOCK_WINDOWS, READING_COLUMNS
from vibmon.thinning import thin_stream


@dataclass
class _File:
    """How one recording ended."""

    name: str
    start_s: float  # on the report's time axis, where the files lie end to end
    stretch: deque[Floats]  # the last windows that followed each other without a break
    running: deque[Step] = field(default_factory=lambda: deque(maxlen=BLOCK_WINDOWS))
    events: list[Event] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    length_s: float = 0.0

    def point(self) -> Point:
        return as_of(after(Snapshot(sensor=self.name, time=iso_time(0)), self.reading, self.events))


def recorded_subject(replays: Iterable[tuple[str, Iterable[Step]]], model: Model, sensor: SensorConfig) -> Subject:
    """From each file's name and steps. The verdict is that of the file that ends worst."""
    settings, files = model.settings, list[_File]()
    window_s = settings.window / settings.rate_hz
    useful_windows = ceil(useful_s(settings.rate_hz, sensor.machine) / window_s)
    # A temporary database, so that the trend is summed up exactly as the store does it, in bounded memory.
    with closing(sqlite3.connect("")) as connection:
        connection.execute(f"CREATE TABLE readings ({READING_COLUMNS})")
        connection.execute("CREATE INDEX readings_time ON readings (time)")

        def blocks() -> Iterator[Windows]:
            for name, steps in replays:
                file = _File(name, sum(each.length_s for each in files), deque(maxlen=useful_windows))
                files.append(file)
                yield from replayed_blocks(_noted(steps, file, window_s, connection))
                if not file.length_s:
                    raise VibmonError(f"{name} is shorter than one window of {settings.window_s:g} s.")

        kept = thin_stream(blocks(), POINTS)
        trend = readings_trend(connection, "")

    worst = min(reversed(files), key=lambda file: file.point().urgency)
    outlook = forecast(np.cumsum(trend["running_windows"]) * window_s / 3600, trend["health"], trend["severity"])
    evidence, alerts = None, sensor.alerts
    if worst.stretch:
        samples = np.concatenate(worst.stretch)
        evidence = DiagnosedWaveform(
            samples, settings.rate_hz, diagnose(samples, settings.rate_hz, sensor.machine, alerts.iso_class)
        )
    return Subject(
        point=as_of(replace(worst.point().known, forecast=outlook, iso_class=alerts.iso_class), evidence),
        dated=False,
        alerts=alerts,
        trend=trend,
        events=[event for file in files for event in file.events],
        blocks=kept,
        newest=next(replayed_blocks(worst.running), None),
        settings=settings,
        model=model,
        evidence=evidence,
        diagnosed=f"From the last running in {worst.name}." if evidence else "The machine never ran.",
        notices=[f"This file ends worst of {len(files)}. The plots show them end to end."] if files[1:] else [],
        quality=[
            Fact(f"From {offset(file.start_s)}", f"{file.name}, which ends as {file.point().verdict}") for file in files
        ],
    )


def _noted(steps: Iterable[Step], file: _File, window_s: float, connection: sqlite3.Connection) -> Iterator[Step]:
    """`steps` on the report's time axis, each entered in `file` and in the table as it passes."""
    insert = f"INSERT INTO readings VALUES ({', '.join('?' * len(fields(Reading)))})"
    for step in steps:
        file.reading, file.length_s = step.reading, step.offset_s + window_s
        step = step._replace(offset_s=file.start_s + step.offset_s)
        time = iso_time(step.offset_s)
        connection.execute(insert, [*(vars(step.reading) | {"time": time, "sensor": ""}).values()])
        if step.event:
            file.events.append(replace(step.event, time=time))
        if step.running:
            if file.running and step.offset_s - file.running[-1].offset_s > 1.01 * window_s:
                file.stretch.clear()
            file.stretch.append(step.samples)
            file.running.append(step)
        yield step
