"""One step of unattended learning, which a child process takes. It leaves its model and events in the store."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vibmon.config import LearningConfig
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.learning.blocks import as_runs
from vibmon.learning.drift import AS_FAR, Reference, typical_change
from vibmon.learning.levels import levels, worsening
from vibmon.learning.models import read_model, register
from vibmon.learning.progress import PATIENCE, Attempt, Progress, day_s, long_enough, overdue
from vibmon.learning.teaching import record, warning
from vibmon.monitor.assessment import assess
from vibmon.monitor.model import Model
from vibmon.monitor.reasons import describe
from vibmon.monitor.training import train
from vibmon.reading import Event, EventKind
from vibmon.store.blocks import EVERY_SERIAL, LEARNABLE, Standing, find_blocks, flag_blocks
from vibmon.store.controls import Controls, controls, set_controls
from vibmon.store.database import Store, open_store
from vibmon.store.models import list_models
from vibmon.wording import duration

MOST_BLOCKS = {Standing.USUAL: 700, Standing.NOVEL: 300}  # apart, so that a rare speed is not thinned away
ASSESSED_BLOCKS = 100  # enough to measure a share
LATEST_BLOCKS = 4  # show how the machine runs just now


@dataclass(frozen=True)
class Assignment:
    folder: Path
    sensor: str
    settings: FeatureSettings
    drive: bool
    plan: LearningConfig
    progress: Progress
    controls: Controls
    serials: range  # of the blocks to learn from; later ones may yet lead up to a warning


@dataclass(frozen=True)
class Outcome:
    model: int | None = None  # the number of a new one
    obstacle: str | None = None  # what learning waits for, besides time


def take_lesson(assignment: Assignment) -> Outcome | None:
    """None if it went back to an earlier model."""
    with open_store(assignment.folder) as store:
        return Lesson(store, assignment).take()


class Lesson:
    def __init__(self, store: Store, assignment: Assignment) -> None:
        self._store, self._task, self._sensor = store, assignment, assignment.sensor
        self._plan, self._progress, self._told = assignment.plan, assignment.progress, assignment.controls
        self._attempts = [attempt for attempt in self._progress.attempts if attempt.model]
        self._repair = self._told.model_lost or self._progress.tainted  # it only replaces the model in use

    def take(self) -> Outcome | None:
        day_ago_s = self._progress.last_ran_s - day_s(self._plan)
        settled = [attempt for attempt in self._attempts if attempt.watched_s <= day_ago_s]
        if settled and not self._repair:
            marks = [*self._attempts, self._progress.attempt(self._task.serials.stop - 1)]
            day_ago = np.interp(day_ago_s, [mark.watched_s for mark in marks], [mark.serial for mark in marks])
            day = self._runs(int(day_ago), ASSESSED_BLOCKS)
            if left := self._left_behind(settled, day):
                self._go_back(*left, day)
                return None
        model = train(self._healthy_runs(), self._task.settings, provisional=True)
        ripe = not self._repair and (long_enough(self._progress, self._plan) or overdue(self._progress, self._plan))
        obstacle = self._obstacle(model) if ripe else None
        return Outcome(self._adopt(replace(model, provisional=not ripe or bool(obstacle))), obstacle)

    def _runs(self, after: int, most: int, standings: Collection[Standing] = LEARNABLE) -> list[Floats]:
        key, serials = self._task.settings.key, range(after + 1, EVERY_SERIAL.stop)
        return as_runs(find_blocks(self._store, self._sensor, key, standings, most, serials=serials))

    def _healthy_runs(self) -> list[Floats]:
        key, serials, runs = self._task.settings.key, self._task.serials, []
        if foundation := read_model(self._store, self._told.foundation, with_runs=True):
            serials, runs = (
                range(max(serials.start, self._told.foundation_serial + 1), serials.stop),
                [*foundation.runs],
            )
        blocks = [
            block
            for standing, most in MOST_BLOCKS.items()
            for block in find_blocks(self._store, self._sensor, key, [standing], most, serials=serials)
        ]
        return runs + as_runs(sorted(blocks, key=lambda block: block.serial))

    def _left_behind(self, attempts: list[Attempt], recent: list[Floats]) -> tuple[Attempt, Model] | None:
        """The last model from before a lasting change: later ones have learned some of it, and see less."""
        found = []
        for attempt in attempts:
            if model := read_model(self._store, attempt.model):
                reference = Reference(model, attempt.watched_s >= day_s(self._plan), self._task.drive)
                if severity := reference.departure(recent, self._runs(attempt.serial, ASSESSED_BLOCKS)):
                    found.append((severity, attempt, reference))
        found = [one for one in found if one[2].whole_day] or found
        least = AS_FAR * max((severity for severity, _, _ in found), default=0)
        return next(((attempt, one.model) for severity, attempt, one in reversed(found) if severity >= least), None)

    def _go_back(self, attempt: Attempt, model: Model, day: list[Floats]) -> None:
        bands = typical_change(model, day)
        reason = (
            f"For a day the machine has not run in any way that model {attempt.model} knew, so that model is in use "
            f"again and the change is not learned: {'; '.join(map(describe, bands))}."
        )
        advice = "Inspect it within a few days. If this is how it should run, use `vibmon accept --since 24h`."
        with self._store.transaction():
            if not self._overruled():
                flag_blocks(self._store, self._sensor, attempt.serial)
                event = replace(warning(self._sensor, reason, advice), bands=bands)
                record(self._store, event, model=attempt.model, warned=True, unexamined=[])

    def _obstacle(self, model: Model) -> str | None:
        """What keeps learning from ending now."""
        if not model.clusterer.levelled_off and not overdue(self._progress, self._plan):
            return "the clusters to level off"
        if not self._plan.days or overdue(self._progress, self._plan, PATIENCE + 1) or not self._attempts:
            return None
        latest = self._runs(self._attempts[-1].serial, ASSESSED_BLOCKS)[-LATEST_BLOCKS:]
        if self._left_behind(self._attempts, latest):
            return "the machine to run as it did before, or a day without that"
        return None

    def _adopt(self, model: Model) -> int:
        origin = f"learned from {duration(self._progress.running_s)} of running"
        number, before = register(self._store, self._sensor, model, origin), self._before_relearning()
        reason = f"Provisional model {number} is in use: {origin}."
        if not model.provisional:
            reason = (
                f"Learning has ended. Model {number} is the baseline, {origin}. Its levels: {levels(model.levels)}."
            )
            reason += f" Before, in model {before[0]}: {levels(before[1].levels)}." if before else ""
            reason += "" if model.clusterer.levelled_off else " Its clusters had not levelled off."
        events = [*self._new_ways(model), Event(sensor=self._sensor, kind=EventKind.LEARNING, reason=reason)]
        changes: dict[str, Any] = {"model": number, "learning": model.provisional, "model_lost": False}
        milestone = not self._attempts or not model.provisional
        if milestone or self._told.unexamined:
            changes["unexamined"] = list(range(1, len(model.modes.centre) + 1))
        if milestone and before and (worse := worsening(before[1], model)):
            reason = f"The machine has {worse} that it had before relearning, in model {before[0]}."
            advice = "Check the repair and the sensor's mounting today. If this is normal now, use `vibmon resolve`."
            events.append(warning(self._sensor, reason, advice))
            changes["warned"] = True
        with self._store.transaction():
            if not self._overruled():
                set_controls(self._store, self._sensor, **changes)
                for event in events:
                    record(self._store, event)
        return number

    def _new_ways(self, model: Model) -> list[Event]:
        """An event that names each mode which takes in running that the model in use found novel."""
        if not self._attempts or not (previous := read_model(self._store, self._told.model)):
            return []
        taken: dict[int, list[Floats]] = defaultdict(list)
        for run in self._runs(self._task.serials.start - 1, MOST_BLOCKS[Standing.NOVEL], [Standing.NOVEL]):
            if assess(previous, run).cause and not (found := assess(model, run)).cause:
                taken[found.mode].append(run)
        if not taken:
            return []
        modes = "; ".join(f"mode {mode}, {levels([model.levels[mode - 1]])}" for mode in sorted(taken))
        reason = (
            f"A new way of running is learned as normal: {modes}. "
            f"If it is a fault, repair it and return with `vibmon model rollback {self._told.model}`."
        )
        bands = typical_change(previous, max(taken.values(), key=len))
        return [Event(sensor=self._sensor, kind=EventKind.LEARNING, reason=reason, bands=bands)]

    def _before_relearning(self) -> tuple[int, Model] | None:
        """The last baseline from then, or failing that the last provisional model."""
        since = self._told.baseline_since or ""
        entries = [entry for entry in list_models(self._store.folder, self._sensor) if entry.time <= since]
        for entry in sorted(entries, key=lambda entry: (entry.provisional, -entry.number)):
            if model := read_model(self._store, entry.number):
                return entry.number, model
        return None

    def _overruled(self) -> bool:
        """Whether a person has chosen otherwise in the meantime."""
        now, then = controls(self._store, self._sensor), self._told
        return (now.learning, now.model, now.baseline_since) != (then.learning, then.model, then.baseline_since)
