"""Moved to `vibmon.learning.teacher`."""

from dataclasses import asdict
from typing import Any

from vibmon.config import SensorConfig
from vibmon.learning import remote, teacher


class Teacher(teacher.Teacher):
    def __init__(self, writer: Any, sensor: str, *rest: Any) -> None:
        super().__init__(writer, SensorConfig(name=sensor, port="-"), *rest)

    @property
    def learning(self) -> Any:
        return self.plan

    @learning.setter
    def learning(self, plan: Any) -> None:
        self.adjust(self._sensor, plan)

    def command(self, action: str) -> None:
        remote.obey(self._writer, action, [self._sensor.name])

    def status(self) -> dict[str, Any]:
        progress, maintenance = self._learner.progress(), self.maintenance
        return {
            "learning": progress and asdict(progress),
            "maintenance": maintenance and asdict(maintenance),
            "acknowledged": self.controls.acknowledged,
        }
