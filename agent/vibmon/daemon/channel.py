"""One sensor's way through the daemon: its link, its pipeline and its teacher."""

import logging
import math
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import asdict, replace
from typing import Any

from vibmon.config import LearningConfig, SensorConfig
from vibmon.daemon import analyst
from vibmon.daemon.learning import Teacher
from vibmon.daemon.learning_models import check_fits, starting_model
from vibmon.daemon.live import Snapshot
from vibmon.daemon.outlet import Outlet
from vibmon.daemon.warmup import warm_up
from vibmon.daemon.waveform import Recorder
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings, default_window_s
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline, Step
from vibmon.reading import FLAGGED, Event, EventKind
from vibmon.sensors.link import Link
from vibmon.sensors.wires.parser import Samples
from vibmon.store import history

FAULT_READING_EVERY_S = 10.0  # while no samples come, so that a dead sensor is told from a dead daemon
TEACH_EVERY_S = 2.0  # each time costs a query, and only a person waits for it
SNAPSHOT_EVERY_S = 60.0
FORECAST_EVERY_S = 600.0  # as often as the store rolls readings up
LEAST_STEP_S = 0.002  # between two windows' times, which are given to the millisecond

log = logging.getLogger(__name__)


class Channel:
    """`now` is `time.monotonic()` throughout. The port opens at the first `poll`."""

    def __init__(self, sensor: SensorConfig, learning: LearningConfig, outlet: Outlet) -> None:
        self.sensor = sensor
        self._outlet = outlet
        model_id, model = starting_model(outlet.writer, sensor)
        self._assemble(self._settings_for(model), learning, model_id, model)
        rate_hz = sensor.rate_hz or self._pipeline.settings.rate_hz
        self.link = Link(sensor, rate_hz, model.settings.axes if model else None)
        warm_up(model)
        self._last: Step | None = None
        self._last_at = -math.inf  # when its window ended
        self._told_fault: str | None = None
        self._untold: deque[tuple[Event, Future[str | None] | None]] = deque()
        self._teach_at = self._snapshot_at = self._forecast_at = -math.inf
        self._forecast: Future[dict[str, Any] | None] | None = None
        self._forecast_basis: object = None

    def _settings_for(self, model: Model | None) -> FeatureSettings:
        sensor = self.sensor
        if model:
            try:
                check_fits(model, sensor)
            except VibmonError as error:
                raise VibmonError(f"{error} To learn with the new settings, run `vibmon relearn`.") from None
            return model.settings
        if not sensor.rate_hz:
            raise VibmonError(
                f"{sensor.port}: its sample rate is not known. Give --rate, or let `vibmon init` find it."
            )
        axes = self._stored("axes") or 3  # until the first samples tell
        return FeatureSettings(sensor.rate_hz, sensor.window_s or default_window_s(sensor.rate_hz), axes)

    def _assemble(
        self, settings: FeatureSettings, learning: LearningConfig, model_id: int | None, model: Model | None
    ) -> None:
        writer, name = self._outlet.writer, self.sensor.name
        self._pipeline = Pipeline(settings, model, self.sensor.alerts, name, model_id, self._stored("memory"))
        self.teacher = Teacher(writer, name, learning, self._pipeline, model_id, model)
        self._recorder = Recorder(writer, settings)

    def _stored(self, name: str) -> Any:
        with self._outlet.writer.surviving():
            return self._outlet.writer.store.state(self.sensor.name, name)

    def adjust(self, sensor: SensorConfig, learning: LearningConfig) -> None:
        """Take on the settings that leave the stream as it is."""
        self.sensor = sensor
        self._pipeline.alerts = sensor.alerts
        self.teacher.learning = learning
        self._snapshot_at = -math.inf  # the broker may be a new one

    def poll(self, now: float) -> None:
        samples = self.link.poll(now, self._pipeline.samples_wanted)
        if len(samples):
            self._feed(samples, now)
        if self.link.fault:
            self.fail(self.link.fault, now)
        if self._untold:
            self._tell()

    def _feed(self, samples: Samples, now: float) -> None:
        if samples.shape[1] != self._pipeline.settings.axes:
            self._learn_with_axes(samples.shape[1])
        if self.link.take_break():
            self._pipeline.gap()
            self._recorder.cut()
        self._told_fault = None
        settings, steps = self._pipeline.settings, self._pipeline.feed(samples)
        for number, step in enumerate(steps):
            samples_since = (len(steps) - number) * settings.window - self._pipeline.samples_wanted
            self._take(step, now - samples_since / settings.rate_hz, now)

    def _learn_with_axes(self, axes: int) -> None:
        self._retire()
        self._outlet.writer.save_state(self.sensor.name, "axes", axes)
        self._assemble(replace(self._pipeline.settings, axes=axes), self.teacher.learning, None, None)

    def fail(self, cause: str, now: float) -> None:
        """Say that there are no samples to judge: at once for a new cause, and then now and again."""
        if cause != self._told_fault or now - self._last_at >= FAULT_READING_EVERY_S:
            step = self._pipeline.link_fault(cause)
            if cause != self._told_fault and not step.event:  # its event was sent before, perhaps by an earlier daemon
                log.warning("%r: %s: %s", self.sensor.name, step.reading.state, cause)
            self._told_fault = cause
            self._take(step, now, now)

    def _take(self, step: Step, ended_at: float, now: float) -> None:
        self._last_at = max(ended_at, self._last_at + LEAST_STEP_S)
        reading = self._outlet.reading(step.reading, max(time.monotonic() - self._last_at, 0.0), now)
        if not self._last or self._last.reading.state != reading.state or step.event:
            self._snapshot_at = -math.inf
        self._last = step._replace(reading=reading)
        self.teacher.observe(step, reading)
        if step.running:
            self._recorder.add(step.samples)
        else:
            self._recorder.cut()
        if step.event:
            self._queue(replace(step.event, time=reading.time), step)

    def _queue(self, event: Event, step: Step) -> None:
        finding = None
        if event.kind is EventKind.CONDITION and event.state in FLAGGED and (windows := self._recorder.recent()):
            self._recorder.keep_around(event)
            if self.sensor.machine.rpm:
                finding = analyst.find_fault(self.sensor, self._pipeline.settings, windows, self._spectra(step))
        self._untold.append((event, finding))

    def _spectra(self, step: Step) -> analyst.Spectra | None:
        model, mode = self.teacher.model, step.reading.mode
        if not model or not mode or step.features is None:
            return None
        return model.settings.spectrum_db(step.features), model.baseline_db(mode)

    def _tell(self, wait: bool = False) -> None:
        """Pass on the events in their order, each once its diagnosis is there.

        The pipeline's memory is saved only when none waits: after a crash, it would pass that one off as told.
        """
        while self._untold:
            event, finding = self._untold[0]
            if finding and not finding.done() and not wait:
                return
            self._untold.popleft()
            memory = None if self._untold else self._pipeline.memory()
            self._outlet.event(replace(event, finding=finding.result()) if finding else event, memory)

    def tick(self, now: float) -> None:
        """Call it about once a second."""
        if self._untold:  # see `_tell`
            return
        if now >= self._teach_at:
            self._teach_at = now + TEACH_EVERY_S
            since = self.teacher.controls.baseline_since
            self.teacher.tick()
            if self.teacher.controls.baseline_since != since and not self.teacher.model:
                self.link.axes = None  # relearning starts from whatever the sensor sends now
        basis = self.teacher.model_id, self.teacher.controls  # a repair or a new model resets the forecast
        if basis != self._forecast_basis or now >= self._forecast_at:
            folder = self._outlet.writer.store.folder
            self._forecast = analyst.look_ahead(folder, self.sensor.name) if self.teacher.model else None
            self._forecast_basis, self._forecast_at = basis, now + FORECAST_EVERY_S
            self._snapshot_at = -math.inf
        if now >= self._snapshot_at and (not self._forecast or self._forecast.done()):
            self._snapshot_at = now + SNAPSHOT_EVERY_S
            self._save()

    def _save(self) -> None:
        self._outlet.writer.save_state(self.sensor.name, "memory", self._pipeline.memory())
        self._outlet.snapshot(self.snapshot())

    def snapshot(self) -> Snapshot:
        """All that `status`, `watch` and `fleet` show of this sensor."""
        writer, event = self._outlet.writer, None
        with writer.surviving():
            event = history.last_event(writer.store, self.sensor.name)
        return {
            "sensor": self.sensor.name,
            "time": writer.now(),
            "port": self.sensor.port,
            "rate_hz": self._pipeline.settings.rate_hz,
            "reading": self._last and vars(self._last.reading),
            "event": event and asdict(event),
            "spectrum": self._spectrum(),
            "link": {"fault": self.link.fault, **self.link.quality()},
            "forecast": self._forecast.result() if self._forecast and self._forecast.done() else None,
            **self.teacher.status(),
            **self._outlet.status(),
        }

    def _spectrum(self) -> dict[str, Any] | None:
        if not self._last or self._last.features is None:
            return None
        model, mode = self.teacher.model, self._last.reading.mode
        judged_by_it = self._last.reading.model == self.teacher.model_id
        return {
            "edges_hz": _rounded(self._pipeline.settings.band_edges_hz),
            "db": _rounded(self._pipeline.settings.spectrum_db(self._last.features)),
            "baseline_db": _rounded(model.baseline_db(mode)) if model and mode and judged_by_it else None,
        }

    def close(self) -> None:
        if len(samples := self.link.drain()):
            self._feed(samples, time.monotonic())
        self.link.close()
        self._retire()

    def _retire(self) -> None:
        self._tell(wait=True)
        self._recorder.cut()
        self._save()
        self.teacher.close()
        self._outlet.writer.commit_soon()


def _rounded(values: Any) -> list[Any]:
    return values.astype(float).round(1).tolist()
