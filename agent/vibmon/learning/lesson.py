"""The process that trains for the daemon, so that it neither stalls nor carries scikit-learn.

It takes one job as JSON on its command line, puts the model in the store, and prints the outcome as JSON.
"""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from vibmon.config import LearningConfig
from vibmon.errors import VibmonError
from vibmon.features.settings import Floats
from vibmon.learning.acceptance import accept
from vibmon.learning.blocks import as_runs
from vibmon.learning.models import levels, register
from vibmon.learning.progress import LEARNABLE, PATIENCE, Attempt, Progress, Witness, cycle_s
from vibmon.learning.retraining import sensor_settings
from vibmon.learning.teaching import tell
from vibmon.monitor.model import Model
from vibmon.monitor.reasons import describe
from vibmon.monitor.training import train
from vibmon.reading import Band, EventKind
from vibmon.store import history
from vibmon.store.controls import controls
from vibmon.store.database import Store, open_store
from vibmon.store.models import list_models, model_path
from vibmon.store.span import Span
from vibmon.wording import duration

Outcome = dict[str, Any]  # "model": the number of a new one; "obstacle": what learning waits for; or "error"

WITNESSED_BLOCKS = 200


class Lesson:
    """One step of unattended learning, on the blocks after `first_serial`."""

    def __init__(self, store: Store, sensor: str, job: dict[str, Any]) -> None:
        self._store, self._sensor = store, sensor
        self._plan, self._progress = LearningConfig(**job["plan"]), Progress(**job["progress"])
        self._first_serial = job["first_serial"]
        self._controls = controls(store, sensor)
        self._settings = sensor_settings(store, sensor)

    def learn(self) -> Outcome:
        progress, plan = self._progress, self._plan
        origin = f"learned from {duration(progress.running_s)} of running"
        runs, caveat = self._runs()
        model = train(runs, self._settings, provisional=True)
        # With a lasting change left out, waiting would add nothing and put off the warning.
        done = progress.long_enough(plan, 1 if model.clusterer.levelled_off or caveat else PATIENCE)
        model = replace(model, provisional=not done)
        number = register(self._store, self._sensor, model, origin)
        reason = self._finished(number, model, origin) if done else f"Provisional model {number} is in use: {origin}."
        self._use(number, reason + caveat, learning=not done)
        still_growing = progress.long_enough(plan) and not done
        return {"model": number, "obstacle": "the clusters to level off" if still_growing else None}

    def _runs(self) -> tuple[list[Floats], str]:
        """What to learn from, and in words what was left out."""
        if objection := self._objection():
            attempt, witness, bands = objection
            change = "; ".join(map(describe, bands))
            caveat = f" A lasting change since model {attempt.model} may be a fault, and was not learned: {change}."
            return [*witness.model.runs, *witness.new_speeds(self._stored(attempt.serial))], caveat
        if foundation := self._controls.foundation:
            after = max(self._first_serial, self._controls.foundation_serial)
            return [*Model.load(model_path(self._store.folder, foundation)).runs, *self._stored(after)], ""
        return self._stored(self._first_serial), ""

    def _objection(self) -> tuple[Attempt, Witness, tuple[Band, ...]] | None:
        """The earliest model to see a lasting change in the last cycle, and that change."""
        if not (settled := self._progress.settled(self._plan)):
            return None
        cycle = self._stored(settled[-1].serial, WITNESSED_BLOCKS)
        tail = cycle[-len(cycle) // 4 :]  # enough for one who knows the whole cycle, and it shows a late change
        for attempt in settled:
            if attempt.model and (model := self._load(attempt.model)):
                witness = Witness(model, seasoned=attempt.watched_s >= cycle_s(self._plan))
                if bands := witness.lasting_change(tail if witness.seasoned else cycle):
                    return attempt, witness, bands
        return None

    def _stored(self, after_serial: int, limit: int = history.MOST_BLOCKS) -> list[Floats]:
        key = self._settings.key
        return as_runs(history.blocks(self._store, Span(), self._sensor, key, limit, LEARNABLE, after_serial))

    def _load(self, number: int) -> Model | None:
        with suppress(VibmonError, FileNotFoundError):
            return Model.load(model_path(self._store.folder, number))
        return None

    def _finished(self, number: int, model: Model, origin: str) -> str:
        reason = f"Learning has ended. Model {number} is the baseline, {origin}. Its levels: {levels(model)}."
        baselines = [entry for entry in list_models(self._store.folder, self._sensor) if not entry.provisional]
        if len(baselines) > 1 and (before := self._load(baselines[-2].number)):
            reason += f" Before, in model {baselines[-2].number}: {levels(before)}."
        return reason if model.clusterer.levelled_off else f"{reason} Its clusters had not levelled off."

    def _use(self, number: int, reason: str, learning: bool) -> None:
        """Unless a person has chosen otherwise in the meantime."""
        with self._store.transaction():
            now, then = controls(self._store, self._sensor), self._controls
            if now.learning and (now.model, now.baseline_since) == (then.model, then.baseline_since):
                tell(self._store, self._sensor, EventKind.LEARNING, reason, model=number, learning=learning)


def carry_out(job: dict[str, Any]) -> Outcome:
    try:
        with open_store(Path(job["folder"])) as store:
            if job["task"] == "accept":
                accept(store.folder, [job["sensor"]])  # never a flagged time: none can confirm
                return {}
            return Lesson(store, job["sensor"], job).learn()
    except (VibmonError, OSError) as error:
        return {"error": str(error)}


if __name__ == "__main__":
    print(json.dumps(carry_out(json.loads(sys.argv[1]))))
