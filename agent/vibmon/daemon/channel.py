"""One sensor's way through the daemon: it hands what the link delivers to each stage in turn, and on to the outlet."""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace

from vibmon.config import LearningConfig, SensorConfig
from vibmon.daemon import analyst, stages
from vibmon.daemon.describe import with_stages
from vibmon.daemon.event_queue import EventQueue
from vibmon.daemon.forecaster import Forecaster
from vibmon.daemon.live_server import Taps
from vibmon.daemon.outlet import Outlet
from vibmon.daemon.run_time import RunTime
from vibmon.daemon.speed import Speed
from vibmon.faults import SensorFault
from vibmon.monitor.pipeline import Step
from vibmon.reading import FLAGGED, Event, EventKind
from vibmon.sensors.links import Delivery, Link, Reader
from vibmon.snapshot import Snapshot
from vibmon.store.writer import Writer

FAULT_READING_EVERY_S = 10.0  # while no samples come, so that a dead sensor is told from a dead daemon
SAVE_EVERY_S = 60.0
LEAST_STEP_S = 0.002  # between two windows' times, which are given to the millisecond
DIAGNOSED = (EventKind.CONDITION, EventKind.WORSENED)

log = logging.getLogger(__name__)


class Channel:
    """`now` is `time.monotonic()` throughout."""

    def __init__(
        self, sensor: SensorConfig, plan: LearningConfig, reader: Reader, writer: Writer, outlet: Outlet
    ) -> None:
        self.sensor = sensor
        self._writer, self._outlet = writer, outlet
        self.stages = stages.resume(writer, sensor, plan)
        self.events = EventQueue()
        self.taps = Taps()
        self._speed = Speed()
        self._run_time = writer.saved(sensor.name, "run_time", RunTime) or RunTime()
        self._forecaster = Forecaster(writer.store.folder, sensor.name)
        self._last: Step | None = None
        self._last_at = -math.inf  # when its window ended
        self._told_fault: SensorFault | None = None
        self._save_at = -math.inf
        self._saved: object = None  # what the last saved snapshot rested on
        settings, model = self.stages.pipeline.settings, self.stages.teacher.model
        self._link = Link(sensor, sensor.rate_hz or settings.rate_hz, settings.axes if model else None, reader)

    def adjust(self, sensor: SensorConfig, plan: LearningConfig) -> None:
        """Take on the settings that leave the stream as it is."""
        self.sensor = sensor
        self.stages.pipeline.adjust(sensor.alerts, sensor.machine)
        self.stages.teacher.adjust(sensor, plan)
        self._save_at = -math.inf  # the broker may be a new one

    def poll(self, now: float) -> None:
        if deliveries := self._link.poll():
            self._speed.follow(self._outlet.audience.given_speed(self.sensor, now), self.sensor, self.stages)
            self._deliver(deliveries)
            self._link.wake_for(self.stages.pipeline.samples_wanted)
        if self.events:
            self._tell()

    def _deliver(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            if delivery.fault:
                self.fail(delivery.fault, delivery.at)
            else:
                self._feed(delivery)

    def _feed(self, delivery: Delivery) -> None:
        if (axes := delivery.samples.shape[1]) != self.stages.pipeline.settings.axes:
            self._retire()
            self._writer.commit_soon()
            self.stages = stages.with_axes(self._writer, self.sensor, self.stages, axes)
        pipeline = self.stages.pipeline
        if delivery.after_gap:
            pipeline.gap()
            self.stages.recorder.cut()
        self._told_fault = None
        settings, steps = pipeline.settings, pipeline.feed(delivery.samples)
        for number, step in enumerate(steps):
            samples_since = (len(steps) - number) * settings.window - pipeline.samples_wanted
            self._take(step, delivery.at - samples_since / settings.rate_hz)
        self.taps.give(delivery.samples, settings.rate_hz)

    def fail(self, fault: SensorFault, at: float) -> None:
        """Say that there are no samples to judge: at once for a new fault, and then now and again."""
        self.taps.end(fault.message)
        if fault != self._told_fault or at - self._last_at >= FAULT_READING_EVERY_S:
            step = self.stages.pipeline.link_fault(fault)
            if fault != self._told_fault and not step.event:  # its event was sent before, perhaps by an earlier daemon
                log.warning("%r: %s: %s", self.sensor.name, step.reading.state, fault.message)
            self._told_fault = fault
            self._take(step, at)

    def _take(self, step: Step, ended_at: float) -> None:
        self._last_at = max(ended_at, self._last_at + LEAST_STEP_S)
        reading = self._outlet.reading(step.reading, self._last_at)
        self._last = step._replace(reading=reading)
        window_s = self.stages.pipeline.settings.window_s
        self._run_time.add(step, window_s)
        self._speed.observe(step, window_s, on_drive=self.sensor.machine.min_rpm is not None)
        self.stages.teacher.observe(step, reading)
        if step.running:
            self.stages.recorder.add(step.samples, reading, step.suspect)
        else:
            self.stages.recorder.cut()
        if step.event:
            self._queue(replace(step.event, time=reading.time))

    def _queue(self, event: Event) -> None:
        recorder, finding = self.stages.recorder, None
        if event.kind in DIAGNOSED and event.state in FLAGGED and (waveform := recorder.recent()):
            later = recorder.keep_around(event)
            finding = analyst.name_fault(self._writer.store.folder, self.sensor, waveform, later)
        self.events.put(event, finding)

    def _tell(self, block: bool = False) -> None:
        """The pipeline's memory is saved only when no event waits: after a crash, it would pass that off as told."""
        for event in self.events.take(block):
            self._outlet.event(event, None if self.events else self.stages.pipeline.memory())

    def teach(self, now: float) -> None:
        """Call it every few seconds."""
        if self.events:  # see `_tell`
            return
        teacher = self.stages.teacher
        since = teacher.controls.baseline_since
        teacher.tick()
        if teacher.controls.baseline_since != since and not teacher.model:
            self._link.forget_axes()  # relearning starts from whatever the sensor sends now
        self._forecaster.tick(teacher, now)

    def tick(self, now: float) -> None:
        """Call it about once a second. It saves the sensor's state and snapshot when they are due."""
        verdict = self._last and (self._last.reading.state, self._last.reading.condition)
        news = self.stages.teacher.controls, self._forecaster.forecast, self._outlet.version(self.sensor.name)
        basis = verdict, self._speed.fault, news
        if not self.events and (basis != self._saved or now >= self._save_at):
            self._saved, self._save_at = basis, now + SAVE_EVERY_S
            self._save()

    def _save(self) -> None:
        self._writer.save_state(self.sensor.name, "memory", self.stages.pipeline.memory())
        self._writer.save_state(self.sensor.name, "run_time", self._run_time)
        self._outlet.snapshot(self.snapshot())

    def snapshot(self) -> Snapshot:
        sensor = self.sensor
        own = Snapshot(
            sensor=sensor.name,
            time=self._writer.now(),
            machine=sensor.machine_name,
            port=sensor.port,
            iso_class=sensor.alerts.iso_class,
            link=self._link.quality(),
            speed_fault=self._speed.fault,
            run_h=round(self._run_time.running_s / 3600, 4),
            starts=self._run_time.starts,
            forecast=self._forecaster.forecast,
        )
        since = self.stages.teacher.controls.baseline_since
        return self._outlet.completed(with_stages(own, self.stages, self._last), since)

    def close(self) -> None:
        self._deliver(self._link.close())
        self.taps.end("The daemon no longer reads this sensor.")
        self._retire()

    def _retire(self) -> None:
        self.stages.recorder.cut()  # a diagnosis may be waiting for the end of its waveform
        self._tell(block=True)
        self._save()
        self.stages.teacher.close()
