"""Makes one sensor's pipeline, and its learning, follow the controls."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from vibmon.config import LearningConfig, SensorConfig
from vibmon.errors import VibmonError
from vibmon.learning.examiner import Examiner
from vibmon.learning.learner import Learner
from vibmon.learning.models import give_up, read_model
from vibmon.learning.progress import Bookmark
from vibmon.learning.teaching import end_maintenance, reset
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline, Step
from vibmon.reading import FLAGGED, Event, EventKind, Reading, State
from vibmon.snapshot import LearningProgress, Maintenance
from vibmon.store.controls import Controls, controls, keep_controls, stored_controls
from vibmon.store.database import Store
from vibmon.store.writer import Writer

log = logging.getLogger(__name__)


class Teacher:
    """Commands and child processes only change the controls in the store; this object alone acts on the pipeline."""

    def __init__(
        self,
        writer: Writer,
        sensor: SensorConfig,
        plan: LearningConfig,
        pipeline: Pipeline,
        model_id: int | None,
        model: Model | None,
    ) -> None:
        self.plan, self.model_id, self.model = plan, model_id, model
        self._writer, self._sensor, self._pipeline = writer, sensor, pipeline
        self._last = Reading()
        self._maintenance_ends = -math.inf  # on the monotonic clock
        self._writing: Future[object] | None = None
        told, saved = Controls(model=model_id, learning=not model), writer.saved(sensor.name, "learning", Bookmark)
        with writer.surviving():
            told = controls(writer.store, sensor.name)
        self.controls = Controls(model=model_id, baseline_since=saved.since if saved else told.baseline_since)
        writer.save_state(sensor.name, "settings", pipeline.settings)
        self._learner = Learner(writer, sensor, plan, pipeline.settings, told)
        self._examiner = Examiner(writer.store.folder, pipeline.settings.window_s)
        self._follow(told)

    def adjust(self, sensor: SensorConfig, plan: LearningConfig) -> None:
        self._sensor, self.plan = sensor, plan
        self._learner.adjust(sensor, plan)

    def observe(self, step: Step, reading: Reading) -> None:
        """Take in each step, with its reading as stamped."""
        self._last = reading
        self._learner.observe(step, reading)
        self._examiner.observe(reading)

    def tick(self) -> None:
        """Call it every second or two. It never waits."""
        self._learner.collect()  # before the controls are read, so that they hold all that the child did
        told: Controls | None = self.controls
        with self._writer.surviving():
            told = stored_controls(self._writer.store, self._sensor.name)
        if told and told != self.controls:
            self._follow(told)
        self._pipeline.set_maintenance(self.maintenance is not None)
        if not self._writer.fault and (not self._writing or self._writing.done()) and (job := self._upkeep(told)):
            self._writing = self._writer.submit(job)
        self._learner.tick()
        self._examiner.tick(self._sensor, self.controls)

    @property
    def learning(self) -> LearningProgress | None:
        return self._learner.progress()

    @property
    def maintenance(self) -> Maintenance | None:
        return self.controls.maintenance if time.monotonic() < self._maintenance_ends else None

    def close(self) -> None:
        self._learner.close()
        self._examiner.close()

    def _follow(self, told: Controls) -> None:
        before, self.controls = self.controls, told
        fresh = told.baseline_since != before.baseline_since
        if fresh or told.model != before.model:
            self._swap(told.model, fresh)
        if told.resolved and not before.resolved:
            self._pipeline.resolve()
        if told.warned and not before.warned:
            self._pipeline.open_condition(State.WARNING)
        if told.maintenance_until != before.maintenance_until:
            self._maintenance_ends = time.monotonic() + told.maintenance_s
        self._pipeline.set_maintenance(self.maintenance is not None)
        self._learner.follow(told)
        self._writer.save_state(self._sensor.name, "memory", self._pipeline.memory())
        self._writer.commit_soon()

    def _swap(self, number: int | None, fresh: bool) -> None:
        name = self._sensor.name
        try:
            model = read_model(self._writer.store, number)
            if model and model.settings.key != self._pipeline.settings.key:
                raise VibmonError("It is for another rate, window or number of axes: restart the daemon.")
        except (VibmonError, OSError) as error:
            reason = f"Model {number} cannot be used. {error}"
            log.warning("%r: %s", name, reason)
            self._writer.add_event(Event(sensor=name, kind=EventKind.MODEL, state=self._last.state, reason=reason))
            return
        if number and not model:
            self._writer.submit(partial(give_up, sensor=name, number=number))
        if model or fresh:  # otherwise the one in memory serves until there is another
            self.model_id, self.model = number if model else None, model
            self._pipeline.use(model, self.model_id, fresh)
            log.info("%r: %s", name, f"Model {number} is in use." if model else "Learning anew.")

    def _upkeep(self, stored: Controls | None) -> Callable[[Store], object] | None:
        """A job that stores the controls, or clears one which has run out or which the readings have caught up with."""
        told, name, flagged = self.controls, self._sensor.name, self._last.condition in FLAGGED
        if not stored:
            return partial(keep_controls, sensor=name, told=told)
        if told.maintenance_until and not self.maintenance:
            return partial(end_maintenance, sensors=[name])
        if told.resolved:
            return partial(reset, sensor=name, resolved=False)
        if told.warned and flagged:
            return partial(reset, sensor=name, warned=False)
        if told.acknowledged and self._last.time and not flagged and not told.warned:
            return partial(reset, sensor=name, acknowledged=None)  # or the next alarm would pass as seen
        return None
