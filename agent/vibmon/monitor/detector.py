"""Measure, explain, decide: the three steps on one stream of running windows, under one model."""

from typing import NamedTuple

from vibmon import tuning
from vibmon.features.settings import Floats
from vibmon.monitor.decide import Cusum, Verdict
from vibmon.monitor.explain import Circumstances, Explanation, Reference, explain
from vibmon.monitor.measure import Measurement, RobustEwma
from vibmon.monitor.model import Model
from vibmon.reading import HARMLESS, Cause, State


class Judgement(NamedTuple):
    verdict: Verdict
    seen: Measurement | None = None
    why: Explanation | None = None
    suspect: bool = False  # the CUSUM is above zero

    @property
    def mode(self) -> int | None:
        """Counted from 1, as in a reading."""
        return (self.why or self.seen).mode + 1 if self.seen else None


class Detector:
    """A stream is taken to begin in mid-run: time for a ramp is earned by health, or given by beginning at rest."""

    def __init__(self, model: Model, ramp_left_s: float | None = None) -> None:
        self.model = model
        self.ramp_left_s = ramp_left_s
        self.healthy_mode: int | None = None
        self._healthy_rpm: float | None = None  # as given, when it last ran well
        self._average, self._cusum = RobustEwma(model), Cusum()
        self._why: Explanation | None = None
        self._new_speed: Reference | None = None  # where it has run since it last ran well
        self._settling_s = 0.0

    def stopped(self) -> None:
        """The average goes on after the stop, so that short runs add up."""
        if self.ramp_left_s is None:
            self.ramp_left_s = tuning.RAMP_S
        if not self.model.settings.long:
            self._settling_s = tuning.SETTLE_S
            self._average.forget_held()

    def judge(self, features: Floats, sensitivity: float, on_drive: bool, given_rpm: float | None) -> Judgement:
        window_s = self.model.settings.window_s
        if self._settling_s > 0:
            self._settling_s -= window_s
            return Judgement(Verdict(State.UNFAMILIAR, Cause.STARTING))
        seen, cusum, left_s = self._average.add(features, sensitivity), self._cusum, self.ramp_left_s or 0.0
        if not seen.new_windows:
            return Judgement(cusum.verdict, seen, self._why, suspect=True)

        if seen.severity < tuning.HYSTERESIS or seen.severity < cusum.level(State.WARNING):
            self._why, self._new_speed, self.healthy_mode, self._healthy_rpm = None, None, seen.mode, given_rpm
        elif self._stale(seen, left_s):
            known = Circumstances(
                variable_speed=self._speed_may_differ(on_drive, given_rpm),
                may_ramp=left_s > 0,
                before=self._before(),
                sensitivity=sensitivity,
            )
            self._why = explain(self.model, seen, known)
            if self._why.cause is Cause.NEW_SPEED and seen.windows >= tuning.STEADY_WINDOWS:
                self._new_speed = Reference(self._why.mode, seen.features.copy())
        verdict = cusum.update(seen, self._why)

        if verdict.cause is Cause.STARTING:
            left_s -= seen.new_windows * window_s
        elif verdict.cause in (None, *HARMLESS) and seen.windows >= tuning.STEADY_WINDOWS:
            left_s = min(left_s + tuning.RAMP_EARNED * window_s, tuning.RAMP_S)
        self.ramp_left_s = left_s
        return Judgement(verdict, seen, self._why, cusum.total > 0)

    def _before(self) -> Reference | None:
        if self._new_speed or self.healthy_mode is None:
            return self._new_speed
        return Reference(self.healthy_mode, self.model.modes.centre[self.healthy_mode])

    def _stale(self, seen: Measurement, ramp_left_s: float) -> bool:
        """Explaining takes time, and a settled average moves too slowly to need it for each window."""
        if not self._why or seen.windows <= tuning.STEADY_WINDOWS or self._cusum.verdict.cause is Cause.UNDECIDED:
            return True
        return seen.windows % tuning.STEADY_WINDOWS == 0 or (self._why.cause is Cause.STARTING and ramp_left_s <= 0)

    def _speed_may_differ(self, on_drive: bool, given_rpm: float | None) -> bool:
        if given_rpm and self._healthy_rpm:
            return abs(given_rpm / self._healthy_rpm - 1) > tuning.SPEED_DRIFT
        return on_drive or self.model.variable_speed
