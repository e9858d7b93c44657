"""The daemon without its loop: a simulated motor, the pipeline, the teacher and a real store."""

import json
import time

from vibmon.config import Alerts, LearningConfig, SensorConfig
from vibmon.learning.lesson import carry_out
from vibmon.learning.models import starting_model
from vibmon.learning.teacher import Teacher
from vibmon.monitor.pipeline import Pipeline
from vibmon.reading import iso_time
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.records import EVENT_COLUMNS, as_event


class QuickTeacher(Teacher):
    """Does the child's job in this process, which has loaded scikit-learn already."""

    def _spawn(self, job):
        self._conclude(carry_out(json.loads(job)))


class Rig:
    def __init__(self, host, settings):
        self.host, self.settings, self.teacher = host, settings, None
        self.motor = Motor(settings.rate_hz, seed=5)
        host.wall_s = time.time() - 12 * 3600  # so that simulated hours stay in the past of real commands

    def start(self, model=None, alerts=None, real_child=False, **plan):
        self.stop()
        self.writer = self.host.start()
        number, model = starting_model(
            self.writer, SensorConfig(name="pump", port="-", rate_hz=self.settings.rate_hz, model=model)
        )
        memory = self.writer.store.state("pump", "memory")
        self.pipeline = Pipeline(self.settings, model, alerts or Alerts(), "pump", number, memory)
        kind = Teacher if real_child else QuickTeacher
        self.teacher = kind(self.writer, "pump", LearningConfig(**plan), self.pipeline, number, model)
        return self

    def stop(self):
        if self.teacher:
            self.writer.save_state("pump", "memory", self.pipeline.memory())
            self.teacher.close()
        self.teacher = None
        self.host.stop()

    def run(self, seconds, **conditions):
        """Returns the readings. Simulated time stands still while the child trains."""
        readings = []
        self.tick()
        for step in self.pipeline.feed(self.motor.run(Conditions(**conditions), seconds)):
            self.host.wait(self.settings.window_s)
            readings.append(self.writer.add_reading(step.reading))
            self.teacher.observe(step, readings[-1])
            if step.event:
                self.writer.add_event(step.event, self.pipeline.memory())
            self.writer.tick()
        self.tick()
        return readings

    def tick(self):
        self.writer.commit()
        self.teacher.tick()
        if self.teacher._child:
            self.teacher._child.wait(600)
        self.teacher.tick()

    def now(self):
        return iso_time(self.host.wall_s)

    def events(self, kind):
        """In the order of writing, as some have simulated times and some real ones."""
        query = f"SELECT {EVENT_COLUMNS} FROM events WHERE kind = ? ORDER BY id"
        return list(map(as_event, self.writer.store.db.query(query, [kind])))
