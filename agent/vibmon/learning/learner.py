"""One sensor's unattended learning: it gathers the running, and has a child process train when that is due."""

import logging
from concurrent.futures import Future
from copy import deepcopy
from functools import partial

from vibmon.config import LearningConfig, SensorConfig
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings
from vibmon.learning import rebuilding
from vibmon.learning.blocks import BlockKeeper
from vibmon.learning.child import Child
from vibmon.learning.lead_up import LeadUp
from vibmon.learning.lesson import Assignment, Outcome, take_lesson
from vibmon.learning.progress import Attempt, Bookmark, Progress
from vibmon.monitor.pipeline import Step
from vibmon.reading import FLAGGED, HARMLESS, Event, EventKind, Reading, State
from vibmon.snapshot import LearningProgress
from vibmon.store import history
from vibmon.store.controls import Controls
from vibmon.store.records import BLOCK_WINDOWS
from vibmon.store.writer import Writer
from vibmon.wording import duration

LEAD_UP_S = 600  # of running, or a quarter of all that was seen
TOO_FAINT = (
    "If it is running, it is too faint to tell from rest: mount the sensor nearer a bearing, or use a finer one."
)

log = logging.getLogger(__name__)


class Learner:
    """It never swaps the model: the child changes the controls, as a person's command does."""

    def __init__(
        self, writer: Writer, sensor: SensorConfig, plan: LearningConfig, settings: FeatureSettings, told: Controls
    ) -> None:
        self._writer, self._sensor, self._plan, self._settings, self._told = writer, sensor, plan, settings, told
        self._child: Child[Outcome | None] | None = None
        self._attempt = Attempt(0, 0, 0, None)  # the one that the child is at
        self._committed: Future[None] | None = None  # the blocks that the next child needs
        self._rebuilt = False  # whether a lost model has had its try
        self._last = Reading()
        saved, serial = writer.saved(sensor.name, "learning", Bookmark), 0
        with writer.surviving():
            serial = history.last_serial(writer.store, sensor.name)
        self._blocks = BlockKeeper(writer, sensor.name, settings, max(serial, saved.serial if saved else 0))
        self._lead_up = LeadUp(writer, sensor.name)
        self._since, self._first_serial, self._progress = told.baseline_since, self._blocks.serial, Progress()
        if saved and (saved.key, saved.since) == (settings.key, told.baseline_since):
            self._progress, self._first_serial = saved.progress, saved.first_serial
        self.follow(told)

    def adjust(self, sensor: SensorConfig, plan: LearningConfig) -> None:
        self._sensor, self._plan = sensor, plan

    def follow(self, told: Controls) -> None:
        self._told, self._rebuilt = told, self._rebuilt and told.model_lost
        if told.baseline_since != self._since:
            self._stop_child()
            self._blocks.restart()
            self._since, self._first_serial, self._progress = told.baseline_since, self._blocks.serial, Progress()
        elif not told.learning:
            self._progress = Progress()
        elif told.foundation and told.foundation not in (attempt.model for attempt in self._progress.attempts):
            self._stop_child()
            self._progress.build_on(told.foundation, told.foundation_serial)
        elif told.model:
            self._progress.go_back(told.model)
        self._save()

    def observe(self, step: Step, reading: Reading) -> None:
        self._last, progress = reading, self._progress
        block = self._blocks.add(step, reading, unjudged=self._told.model_lost)
        if self._lead_up.observe(step, self._blocks.serial, self._lead_up_blocks()) and not self._told.warned:
            self._stop_child()  # it may be learning the lead-up
        if not self._told.learning or step.features is None or self._suspended():
            return
        progress.watch(self._settings.window_s)
        if block and block.state not in FLAGGED and not block.maintenance and block.cause in (None, *HARMLESS):
            progress.ran(block.windows * self._settings.window_s, novel=block.cause in HARMLESS)
        idle_s = 0 if progress.running_s else progress.watched_s
        if idle_s - self._settings.window_s < 3600 * self._plan.provisional_h <= idle_s and not step.running:
            self._report(f"In {duration(idle_s)} the machine was not seen to run. {TOO_FAINT}", EventKind.LEARNING)
        if block or reading.state is State.STOPPED:
            self._save()

    def collect(self) -> None:
        """Take the outcome of a child that has ended."""
        if self._child and self._child.future.done():
            self._conclude(self._child)

    def tick(self) -> None:
        if (after := self._lead_up.flagged_after()) is not None and self._told.learning:
            self._progress.taint(after)
            self._save()
        if self._child or self._writer.fault or self._lead_up.pending or not self._due():
            self._committed = None
            return
        self._committed = self._committed or self._writer.submit(lambda store: None)
        if self._committed.done():
            self._start()

    def progress(self) -> LearningProgress | None:
        if not self._told.learning:
            return None
        progress, suspended = self._progress, self._suspended()
        if not suspended and not progress.running_s and self._last.state is State.STOPPED:
            suspended = "the machine to run (if it does, it is too faint to tell from rest)"
        return LearningProgress(
            running_h=round(progress.running_s / 3600, 3),
            days=round(progress.watched_s / 86_400, 2),
            share=round(progress.share(self._plan), 3),
            waiting_for=(*filter(None, [suspended]), *progress.waiting_for(self._plan)),
        )

    def close(self) -> None:
        self.collect()
        self._stop_child()
        self._save()

    def _suspended(self) -> str | None:
        """What learning is waiting to see the end of."""
        if self._told.model_lost:
            return "a model in place of the lost one"
        if self._last.maintenance:
            return "maintenance to end"
        return f"the {self._last.condition} to close" if self._last.condition in FLAGGED else None

    def _lead_up_blocks(self) -> int:
        """How many of the latest would count as the lead-up to even a sudden warning."""
        block_s = BLOCK_WINDOWS * self._settings.window_s
        seen = self._progress.running_s / block_s if self._told.learning else self._blocks.serial - self._first_serial
        return int(min(LEAD_UP_S / block_s + 1, seen / 4))

    def _due(self) -> bool:
        if self._told.model_lost:
            return not self._rebuilt
        if not self._told.learning or self._told.warned or not self._last.time:  # a reading shows any open alarm
            return False
        return self._progress.tainted or (not self._suspended() and self._progress.training_due(self._plan))

    def _start(self) -> None:
        folder, name, self._committed = self._writer.store.folder, self._sensor.name, None
        last = self._blocks.serial - self._lead_up_blocks()
        self._attempt = self._progress.attempt(last)
        if not self._told.learning:
            self._child = Child(partial(rebuilding.rebuild, folder, name, self._first_serial))
            return
        drive, serials = bool(self._sensor.machine.min_rpm), range(self._first_serial + 1, last + 1)
        task = Assignment(
            folder, name, self._settings, drive, self._plan, deepcopy(self._progress), self._told, serials
        )
        self._child = Child(partial(take_lesson, task))

    def _conclude(self, child: Child[Outcome | None]) -> None:
        self._child, self._rebuilt = None, self._told.model_lost
        try:
            outcome = child.future.result()
        except (VibmonError, OSError) as error:
            outcome = Outcome(obstacle=f"a training that succeeds. {error}")
            if self._told.model_lost:
                self._writer.submit(partial(rebuilding.tell_failure, sensor=self._sensor.name, error=str(error)))
            elif outcome.obstacle != self._progress.obstacle:
                self._report(f"No model could be trained yet. {error}", EventKind.MODEL)
        if outcome and self._told.learning:
            self._progress.record(self._attempt._replace(model=outcome.model), outcome.obstacle)
        elif self._told.learning:
            self._progress.await_recheck()
        self._save()
        self._writer.commit_soon()

    def _stop_child(self) -> None:
        if self._child:
            self._child.stop()
        self._child = None

    def _save(self) -> None:
        bookmark = Bookmark(self._settings.key, self._since, self._first_serial, self._blocks.serial, self._progress)
        self._writer.save_state(self._sensor.name, "learning", bookmark)

    def _report(self, reason: str, kind: EventKind) -> None:
        log.warning("%r: %s", self._sensor.name, reason)
        self._writer.add_event(Event(sensor=self._sensor.name, kind=kind, state=self._last.state, reason=reason))
