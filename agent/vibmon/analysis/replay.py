"""Recorded files, put through the same steps as a live sensor."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vibmon import tuning
from vibmon.config import Alerts
from vibmon.errors import VibmonError
from vibmon.features.extract import Extractor
from vibmon.features.settings import FeatureSettings, Floats, default_window_s
from vibmon.monitor.baseline import MAX_BLOCKS
from vibmon.monitor.model import Model, check_fits
from vibmon.monitor.pipeline import Pipeline, Step
from vibmon.monitor.training import train
from vibmon.reading import Reading, iso_time
from vibmon.sensors.files import ReadOptions, Recording, open_recording
from vibmon.thinning import thin_stream

RUN_WINDOWS = 4 * tuning.STEADY_WINDOWS
MAX_RUNS = MAX_BLOCKS // 4  # as much as training takes

log = logging.getLogger(__name__)


def open_all(paths: Sequence[Path], options: ReadOptions, settings: FeatureSettings | None = None) -> list[Recording]:
    """Open recordings that must fit `settings`, or else each other, before any work is done on them."""
    if settings:
        options = replace(options, default_rate_hz=settings.rate_hz)
    recordings = [open_recording(path, options) for path in paths]
    for recording in recordings:
        wanted = settings or recordings[0]
        whose = "The model" if settings else recordings[0].name
        check_fits((whose, wanted.rate_hz, wanted.axes), (recording.name, recording.rate_hz, recording.axes))
    return recordings


def replay(recording: Recording, model: Model, alerts: Alerts) -> Iterator[Step]:
    """A fresh stream's steps. Offsets count from the file's start, and times are set if it has a clock."""
    pipeline = Pipeline(model.settings, model, alerts)
    window_s = model.settings.window / recording.rate_hz
    origin_s, count, step = 0.0, 0, None
    for chunk in recording.chunks():
        if chunk.after_gap:
            pipeline.gap()
            origin_s, count = chunk.offset_s, 0
        for step in pipeline.feed(chunk.samples):
            if (offset_s := round(origin_s + count * window_s, 6)) != step.offset_s:
                step = step._replace(offset_s=offset_s)
            count += 1
            if recording.start_s is not None:
                time = iso_time(recording.start_s + step.offset_s + window_s)
                event = step.event and replace(step.event, time=time)
                step = step._replace(reading=Reading.of(vars(step.reading) | {"time": time}), event=event)
            yield step
    if not step:
        log.warning("%s holds no whole window of %g s.", recording.name, window_s)


def train_on(healthy: Sequence[Recording], window_s: float | None, faulty: Sequence[Recording] = ()) -> Model:
    rate_hz = healthy[0].rate_hz
    settings = FeatureSettings(rate_hz, default_window_s(rate_hz) if window_s is None else window_s, healthy[0].axes)
    return train(feature_runs(healthy, settings), settings, feature_runs(faulty, settings))


def feature_runs(recordings: Sequence[Recording], settings: FeatureSettings) -> list[Floats]:
    """Runs of consecutive sound windows, each `(windows, size)`, thinned evenly to what training can use."""
    return thin_stream((run for recording in recordings for run in _sound_runs(recording, settings)), MAX_RUNS)


def _sound_runs(recording: Recording, settings: FeatureSettings) -> Iterator[Floats]:
    faults: Counter[str] = Counter()
    run = None
    for run in _runs(recording, settings, faults):
        yield run
    if faults:
        cause = faults.most_common(1)[0][0]
        if run is None:
            raise VibmonError(f"{recording.name}: {cause}.")
        log.warning("%s: left out %d windows; %s.", recording.name, faults.total(), cause)


def _runs(recording: Recording, settings: FeatureSettings, faults: Counter[str]) -> Iterator[Floats]:
    extractor = Extractor(settings)
    run: list[Floats] = []

    def finished(length: int) -> Iterator[Floats]:
        if run:
            yield np.array(run[:length], np.float16)
            del run[:length]

    for chunk in recording.chunks():
        if chunk.after_gap:
            extractor.gap()
            yield from finished(len(run))
        for window in extractor.feed(chunk.samples):
            if window.fault:
                faults[window.fault.message] += 1
                yield from finished(len(run))
                continue
            run.append(window.features)
            if len(run) == RUN_WINDOWS + tuning.STEADY_WINDOWS:  # so that no stub of a run is left at the end
                yield from finished(RUN_WINDOWS)
    yield from finished(len(run))
