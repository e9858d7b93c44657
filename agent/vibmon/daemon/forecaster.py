"""Keeping one sensor's forecast up to date."""

import math
from concurrent.futures import Future
from pathlib import Path

from vibmon.daemon import analyst
from vibmon.learning.teacher import Teacher
from vibmon.snapshot import Forecast

EVERY_S = 600.0  # as often as the store rolls readings up


class Forecaster:
    def __init__(self, folder: Path, sensor: str) -> None:
        self.forecast: Forecast | None = None
        self._folder, self._sensor = folder, sensor
        self._next: Future[Forecast | None] | None = None
        self._due = -math.inf
        self._basis: object = None

    def tick(self, teacher: Teacher, now: float) -> None:
        if (basis := (teacher.model_id, teacher.controls)) != self._basis:  # a repair or a new model resets it
            self._basis, self.forecast, self._next, self._due = basis, None, None, now
        if teacher.model and now >= self._due:
            self._next, self._due = analyst.forecast(self._folder, self._sensor), now + EVERY_S
        if self._next and self._next.done():
            self.forecast, self._next = self._next.result(), None
