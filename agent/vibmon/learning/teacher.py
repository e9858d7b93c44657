"""One sensor's teacher: it keeps features, has a child process train on them, and follows what a person has told."""

import json
import logging
import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from vibmon.config import LearningConfig
from vibmon.errors import VibmonError
from vibmon.learning import teaching
from vibmon.learning.blocks import BlockKeeper
from vibmon.learning.models import active_model
from vibmon.learning.progress import LEARNABLE, Attempt, Progress
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline, Step
from vibmon.reading import FLAGGED, Event, EventKind, Reading, State, epoch_s
from vibmon.store import history
from vibmon.store.controls import Controls, controls
from vibmon.store.writer import Writer

NICENESS = 10  # it gives way to the daemon, and still gets a tenth of a busy core

log = logging.getLogger(__name__)


class Teacher:
    """Commands and the training child both only change the store's controls; this object alone swaps the model."""

    def __init__(
        self,
        writer: Writer,
        sensor: str,
        learning: LearningConfig,
        pipeline: Pipeline,
        model_id: int | None,
        model: Model | None,
    ) -> None:
        self.learning, self.model_id, self.model = learning, model_id, model
        self._writer, self._sensor, self._pipeline = writer, sensor, pipeline
        self._window_s = pipeline.settings.window / pipeline.settings.rate_hz
        self._child: subprocess.Popen[bytes] | None = None
        self._attempt: Attempt | None = None  # the one that the child is at, unless it is accepting
        self._accept_asked = False
        self._last = Reading()
        self._maintenance_ends = -math.inf  # on the monotonic clock
        self.controls = Controls(model=model_id, learning=not model)
        told, saved, serial = self.controls, None, 0
        with writer.surviving():
            told, saved = controls(writer.store, sensor), writer.store.state(sensor, "learning")
            serial = history.last_serial(writer.store, sensor)
        self._blocks = BlockKeeper(writer, sensor, pipeline.settings, max(serial, saved["serial"] if saved else 0))
        self._begin(saved["since"] if saved else told.baseline_since)
        if saved and saved["key"] == pipeline.settings.key:
            self._progress, self._first_serial = Progress(**saved["progress"]), saved["first_serial"]
        writer.save_state(sensor, "settings", asdict(pipeline.settings))
        self._follow(told)

    def observe(self, step: Step, reading: Reading) -> None:
        """Take in each step, with its reading as stamped."""
        self._last = reading
        block = self._blocks.add(step, reading)
        if self.controls.learning and step.features is not None and not reading.maintenance:
            self._progress.watched_s += self._window_s
            if block and block.state in LEARNABLE and not block.maintenance:
                self._progress.running_s += block.windows * self._window_s
            if block or reading.state is State.STOPPED:
                self._save()

    def tick(self) -> None:
        """Call it about once a second."""
        if self._child and self._child.poll() is not None:
            self._reap(self._child)
        with self._writer.surviving():
            if (told := controls(self._writer.store, self._sensor)) != self.controls:
                self._follow(told)
            self._expire()
        if self._child or self._writer.fault:
            return
        if self._accept_asked:
            self._accept_asked = False
            self._start({"task": "accept"})
        elif self.controls.learning and not self._suspended() and self._progress.training_due(self.learning):
            progress = self._progress
            self._attempt = Attempt(progress.watched_s, progress.running_s, self._blocks.serial, None)
            lesson = {"plan": self.learning.model_dump(), "progress": vars(progress)}
            self._start({"task": "learn", "first_serial": self._first_serial} | lesson)

    def command(self, action: str) -> None:
        """Carry out `acknowledge`, `accept` or `relearn` without blocking. A refusal becomes an event."""
        if action == "accept":
            self._accept_asked = True
            return
        self._writer.commit()
        try:
            with self._writer.surviving():
                obey = {"acknowledge": teaching.acknowledge, "relearn": teaching.relearn}[action]
                obey(self._writer.store, [self._sensor])
        except VibmonError as error:
            self._report(f"The {action} command was refused. {error}")

    def status(self) -> dict[str, Any]:
        told, progress = self.controls, self._progress
        seen = {"running_h": round(progress.running_s / 3600, 3), "days": round(progress.watched_s / 86_400, 2)}
        waiting_for = [*filter(None, [self._suspended()]), *progress.waiting_for(self.learning)]
        maintenance = {"until": told.maintenance_until, "note": told.maintenance_note}
        return {
            "learning": seen | {"waiting_for": waiting_for} if told.learning else None,
            "maintenance": maintenance if self._pipeline.maintenance else None,
            "acknowledged": told.acknowledged,
        }

    def close(self) -> None:
        self._stop_child()
        self._save()

    def _suspended(self) -> str | None:
        """What learning is waiting to see the end of."""
        if self._pipeline.maintenance:
            return "maintenance to end"
        return f"the {self._last.condition} to clear" if self._last.condition in FLAGGED else None

    def _begin(self, since: str | None) -> None:
        self._since, self._first_serial, self._progress = since, self._blocks.serial, Progress()

    def _follow(self, told: Controls) -> None:
        before, self.controls = self.controls, told
        fresh = told.baseline_since != self._since
        if fresh or told.model != self.model_id:
            self._swap(fresh)
        if fresh or (self._attempt and not told.learning):
            self._stop_child()
        if fresh:
            self._blocks.restart()
        if fresh or not told.learning:
            self._begin(told.baseline_since)
        elif told.foundation and told.foundation not in (attempt.model for attempt in self._progress.attempts):
            self._stop_child()  # the models before it would object to what a person has accepted
            progress = self._progress
            progress.attempts = []
            progress.record(Attempt(progress.watched_s, progress.running_s, self._blocks.serial, told.foundation), None)
        if told.maintenance_until != before.maintenance_until:
            self._maintenance_ends = time.monotonic() + told.maintenance_s
        self._pipeline.maintenance = self._in_maintenance()
        self._save()
        self._writer.commit(durable=True)

    def _swap(self, fresh: bool) -> None:
        try:
            model_id, model = active_model(self._writer, self._sensor)
            if model and model.settings.key != self._pipeline.settings.key:
                raise VibmonError("It is for another rate, window or number of axes: restart the daemon.")
        except (VibmonError, OSError) as error:
            self._report(f"Model {self.controls.model} cannot be used. {error}")
            return
        self.model_id, self.model = model_id, model
        self._pipeline.use(model, model_id, fresh)
        self._writer.save_state(self._sensor, "memory", self._pipeline.memory())
        log.info("%r: %s", self._sensor, f"Model {model_id} is in use." if model else "Learning anew.")

    def _in_maintenance(self) -> bool:
        until = self.controls.maintenance_until
        return until is not None and time.time() < epoch_s(until) and time.monotonic() < self._maintenance_ends

    def _expire(self) -> None:
        """End the maintenance whose time is up, and the acknowledgement whose alarm has cleared."""
        store, told = self._writer.store, self.controls
        if told.maintenance_until and not self._in_maintenance():
            self._pipeline.maintenance = False
            if not self._writer.fault:
                with suppress(VibmonError):  # a person ended it at the same moment
                    teaching.end_maintenance(store, [self._sensor])
        if told.acknowledged and self._last.time and self._last.condition not in FLAGGED and not self._writer.fault:
            teaching.forget_acknowledgement(store, self._sensor)

    def _save(self) -> None:
        where = {"since": self._since, "first_serial": self._first_serial, "serial": self._blocks.serial}
        state = where | {"key": self._pipeline.settings.key, "progress": vars(self._progress)}
        self._writer.save_state(self._sensor, "learning", state)

    def _start(self, job: dict[str, Any]) -> None:
        self._writer.commit()
        self._spawn(json.dumps(job | {"folder": str(self._writer.store.folder), "sensor": self._sensor}))

    def _spawn(self, job: str) -> None:
        command = [sys.executable, "-P", "-m", "vibmon.learning.lesson", job]
        try:
            # In a group of its own, so that Ctrl-C reaches the daemon alone.
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, process_group=0)
        except OSError as error:
            self._conclude({"error": f"The training could not be started: {error.strerror}."})
        else:
            os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)

    def _reap(self, child: subprocess.Popen[bytes]) -> None:
        self._child, printed = None, child.communicate()[0]
        crash = {"error": f"The training ended with status {child.returncode}; the log may say why."}
        self._conclude(crash if child.returncode else json.loads(printed))

    def _conclude(self, outcome: dict[str, Any]) -> None:
        attempt, self._attempt, error = self._attempt, None, outcome.get("error")
        if not attempt:
            if error:
                self._report(f"The accept command was refused. {error}")
            return
        obstacle = f"a training that succeeds. {error}" if error else outcome["obstacle"]
        if error and obstacle != self._progress.obstacle:
            self._report(f"No model could be trained yet. {error}")
        self._progress.record(attempt._replace(model=outcome.get("model")), obstacle)
        self._save()

    def _stop_child(self) -> None:
        if self._child:
            self._child.kill()  # it writes each thing whole or not at all
            self._child.communicate()
        self._child = self._attempt = None

    def _report(self, reason: str) -> None:
        log.warning("%r: %s", self._sensor, reason)
        self._writer.add_event(Event(sensor=self._sensor, kind=EventKind.MODEL, state=self._last.state, reason=reason))
