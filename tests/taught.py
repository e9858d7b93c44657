"""The daemon without its loop: a simulated motor, the pipeline, the teacher and a real store."""

import pickle
import time
from concurrent.futures import Future, wait
from dataclasses import replace

import numpy as np

from vibmon.config import Alerts, LearningConfig, Machine, SensorConfig
from vibmon.daemon.waveform import Recorder
from vibmon.errors import VibmonError
from vibmon.features.extract import Extractor
from vibmon.learning.models import starting_model
from vibmon.learning.teacher import Teacher
from vibmon.monitor.memory import Memory
from vibmon.monitor.pipeline import Pipeline
from vibmon.monitor.training import train
from vibmon.reading import iso_time
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.records import EVENT_COLUMNS, as_event

DAY_S = 240  # under the `week` fixture


class QuickChild:
    """Does a child's job in this process, which has loaded the libraries already."""

    def __init__(self, job):
        self.future = Future()
        try:
            self.future.set_result(pickle.loads(pickle.dumps(job))())
        except VibmonError as error:
            self.future.set_exception(error)

    def stop(self):
        pass


def write_model(path, settings, speeds=(1500, 1800)):
    runs = []
    for rpm in speeds:
        windows = Extractor(settings).feed(Motor(settings.rate_hz, seed=rpm).run(Conditions(rpm=rpm), 60))
        runs.append(np.array([window.features for window in windows]))
    train(runs, settings).save(path)
    return path


class Rig:
    def __init__(self, host, settings, name="pump"):
        self.host, self.settings, self.name, self.teacher = host, settings, name, None
        self.motor = Motor(settings.rate_hz, seed=5)
        host.wall_s = time.time() - 12 * 3600  # so that simulated hours stay in the past of real commands

    def start(self, model=None, alerts=None, machine=None, **plan):
        self.stop()
        self.writer, machine = self.host.start([self.name]), machine or Machine()
        sensor = SensorConfig(name=self.name, port="-", rate_hz=self.settings.rate_hz, model=model, machine=machine)
        number, model = starting_model(self.writer, sensor)
        memory = self.writer.saved(self.name, "memory", Memory)
        self.pipeline = Pipeline(self.settings, model, alerts or Alerts(), self.name, number, memory, machine=machine)
        self.recorder = Recorder(self.writer, self.settings)
        self.teacher = Teacher(self.writer, sensor, LearningConfig(**plan), self.pipeline, number, model)
        return self

    def stop(self):
        if self.teacher:
            self.writer.save_state(self.name, "memory", self.pipeline.memory())
            self.teacher.close()
        self.teacher = None
        self.host.stop()

    def run(self, seconds, **conditions):
        return self.play(self.motor.run(Conditions(**conditions), seconds))

    def play(self, samples):
        """Returns the readings. Simulated time stands still while the child trains."""
        readings = []
        self.tick()
        for start in range(0, len(samples), 8 * self.settings.window):
            readings += self.feed(samples[start : start + 8 * self.settings.window])
            self._teach()
        self.tick()
        return readings

    def feed(self, samples):
        readings = []
        for step in self.pipeline.feed(samples):
            self.host.wait(self.settings.window_s)
            readings.append(self.writer.add_reading(step.reading))
            self.teacher.observe(step, readings[-1])
            if step.running:
                self.recorder.add(step.samples, readings[-1], step.suspect)
            else:
                self.recorder.cut()
            if step.event:
                self.writer.add_event(replace(step.event, time=readings[-1].time), self.pipeline.memory())
        return readings

    def tick(self):
        self.writer.commit()
        self._teach()
        self.teacher.tick()

    def _teach(self):
        self.writer.tick()
        self.teacher.tick()
        if child := self.teacher._learner._child:
            wait([child.future], 600)
            self.teacher.tick()

    def reasons(self, kind):
        return " ".join(event.reason for event in self.events(kind))

    def now(self):
        return iso_time(self.host.wall_s)

    def events(self, kind):
        """In the order of writing, as some have simulated times and some real ones."""
        query = f"SELECT {EVENT_COLUMNS} FROM events WHERE kind = ? ORDER BY id"
        return list(map(as_event, self.writer.store.db.query(query, [kind])))
