"""Following the condition from verdict to verdict, and putting each change into words."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vibmon import tuning
from vibmon.faults import SensorFault
from vibmon.monitor.decide import Change, Condition, Verdict, rank
from vibmon.monitor.detector import Judgement
from vibmon.monitor.memory import Memory
from vibmon.monitor.model import Model
from vibmon.monitor.reasons import changed_bands, describe
from vibmon.monitor.reminders import QUIET_S, Timer
from vibmon.reading import FLAGGED, HARMLESS, Band, Cause, Event, EventKind, State
from vibmon.wording import duration

UNFAMILIAR_S = 24 * 3600.0


class Excess(NamedTuple):
    """A velocity above a limit."""

    state: State
    velocity_mm_s: float
    limit_mm_s: float


class Announcer:
    """Gives at most one event for each window."""

    def __init__(self, sensor: str, window_s: float, memory: Memory) -> None:
        self._sensor, self._window_s = sensor, window_s
        self.condition, self._trouble = memory.condition, memory.trouble
        self._stop, self._unfamiliar = memory.stop, memory.unfamiliar
        self._model: Model | None = None
        self._fault_mode: int | None = None

    def memory(self) -> Memory:
        return Memory(self.condition, self._trouble, self._stop, self._unfamiliar)

    def use(self, model: Model | None) -> None:
        """Find an open fault's mode again, since each model numbers its modes afresh."""
        features = np.array(self.condition.fault_features or ())
        self._model = model
        self._fault_mode = model.resembled_mode(features) if model and len(features) == model.settings.size else None

    def close(self, verdict: State | None) -> None:
        self.condition, self._unfamiliar, self._fault_mode = Condition(verdict), Timer(), None

    def hold(self, state: State) -> None:
        self.condition = replace(self.condition, verdict=max(self.condition.verdict, state, key=rank), held=True)

    @property
    def waits_for(self) -> str | None:
        condition = self.condition
        if not condition.open:
            return None
        if condition.held or (condition.fault_features and not self._model):
            return "a person: `vibmon resolve`, `accept` or `relearn`"
        speed = (
            " at the speed where it was seen" if self._fault_mode and self._model and self._model.variable_speed else ""
        )
        return f"{duration(condition.awaited_s)} of healthy running{speed}, or `vibmon resolve`"

    def running(self, verdict: Verdict, judged: Judgement | None, excess: Excess | None) -> Event | None:
        """`verdict` is the worse of the model's and the velocity limits'."""
        self._stop.ease(math.inf)
        if verdict.state in FLAGGED:
            return self._flagged(verdict, judged, excess)
        weight = self._relief(verdict, judged) if self.condition.open else 0
        if change := self.condition.relieve(verdict.state, weight, self._window_s):
            self._fault_mode = None
            words = "is back to normal" if change is Change.CLEARED else "runs as it was learned"
            return self._event(EventKind.CONDITION, verdict, f"The machine {words}.")
        if verdict.state is State.OK:
            self._unfamiliar.ease(self._window_s)
        elif judged and verdict.cause in HARMLESS and self._unfamiliar.lasts(self._window_s, UNFAMILIAR_S):
            reason, bands = self._reason(judged)
            advice = "If a new speed or load explains it, run `vibmon accept`; if not, inspect the machine."
            reason = f"A day of running that was never learned. {reason} {advice}"
            return self._event(EventKind.UNFAMILIAR, verdict, reason, bands)
        return None

    def stopped(self, longest_h: float | None) -> Event | None:
        if not self._stop.lasts(self._window_s, 3600 * (longest_h or math.inf)):
            return None
        reason = f"The machine has stood still for {longest_h:g} h."
        return self._event(EventKind.LONG_STOP, Verdict(State.STOPPED), reason)

    def standstill(self, rpm: float) -> Event | None:
        if not self.condition.flag(State.WARNING, None, None, 0):
            return None
        reason = f"The machine stands still, although its speed is given as {rpm:.0f} rpm."
        return self._event(EventKind.CONDITION, Verdict(State.WARNING, Cause.STANDSTILL), reason)

    def sensor_fault(self, fault: SensorFault) -> Event | None:
        if not self._trouble.begins(fault.kind):
            return None
        reason = f"Sensor fault, {fault.message.rstrip('.')}."
        if self._trouble.flapping:
            reason += f" It keeps coming back, and is not told again until {QUIET_S / 60:g} minutes pass without it."
        return Event(
            sensor=self._sensor, kind=EventKind.SENSOR, state=State.SENSOR_FAULT, reason=reason, fault=fault.kind
        )

    def sensor_sound(self, state: State) -> Event | None:
        if not self._trouble.ends(self._window_s):
            return None
        return self._event(EventKind.SENSOR, Verdict(state), "The sensor is working again.")

    def _flagged(self, verdict: Verdict, judged: Judgement | None, excess: Excess | None) -> Event | None:
        condition, severity = self.condition, None
        if judged and judged.seen and judged.why and judged.verdict.state in FLAGGED:
            settled = judged.seen.windows >= tuning.AVERAGE_SPAN
            if not condition.fault_features or (settled and not condition.told_severity):
                condition.note_fault(judged.seen.features.tolist())
                self._fault_mode = judged.mode
            severity = judged.seen.severity if settled and (judged.why.in_place or judged.why.damage) else None
        before = condition.told_severity
        if not (change := condition.flag(verdict.state, excess and excess.state, severity, self._window_s)):
            return None

        reason, bands = self._reason(judged) if judged and judged.verdict.state in FLAGGED else ("", ())
        if excess and rank(excess.state) > rank(condition.told_limit):
            condition.note_limit(excess.state)
            limit = f"the {excess.state} limit of {excess.limit_mm_s:g} mm/s"
            reason = f"Velocity is {excess.velocity_mm_s:.1f} mm/s, above {limit}. {reason}"
        if verdict.cause is Cause.CLIPPING:
            reason = f"The shaking is beyond the sensor's range. {reason}"
        if change is Change.DOUBLED:
            reason = f"Severity has risen from {before:.1f} to {severity:.1f}. {reason}"
        if change is Change.RAISED:
            return self._event(EventKind.CONDITION, verdict, reason.strip(), bands)
        cause = Cause.VELOCITY if change is Change.PASSED_LIMIT else verdict.cause
        return self._event(
            EventKind.WORSENED, Verdict(condition.verdict or verdict.state, cause), reason.strip(), bands
        )

    def _relief(self, verdict: Verdict, judged: Judgement | None) -> float:
        """How much this window speaks against the open fault: health at another speed does not at all."""
        if verdict.state is State.LEARNING:  # only the velocity is known, which says nothing of what a model found
            return not self.condition.fault_features
        if verdict.state is not State.OK or not (judged and judged.seen and self._model) or judged.suspect:
            return 0
        if self._fault_mode and not self._model.tones.same_speed(judged.seen.mode, self._fault_mode - 1):
            return 0
        return 1 if judged.seen.severity < tuning.PLAINLY_HEALTHY else tuning.BARELY_HEALTHY_WEIGHT

    def _reason(self, judged: Judgement) -> tuple[str, tuple[Band, ...]]:
        """The signs, and the bands that the residual and the clusterer's root-cause vector both point to."""
        model, why = self._model, judged.why
        assert model and why and judged.seen
        now, centre, size = judged.seen.features, model.modes.centre[why.mode], model.settings.pattern_size
        standing_out = np.abs(now - centre)[:size] / model.modes.spread[why.mode]
        significance = standing_out * (1 + model.clusterer.root_cause(now[:size]))
        bands = changed_bands(model.settings, now, centre, significance.astype(np.float32))
        signs = []
        if (ratio := why.speed_ratio) and not why.in_place:
            signs.append(f"runs about {abs(ratio - 1):.0%} {'faster' if ratio > 1 else 'slower'} than it was learned")
        if why.impacts:
            signs.append("shows sharp impacts")
        if why.noisier or why.louder:
            signs.append("makes more broadband noise" if why.noisier else "shakes harder")
        return f"The machine {' and '.join(signs) or 'vibrates differently'}: {'; '.join(map(describe, bands))}.", bands

    def _event(self, kind: EventKind, verdict: Verdict, reason: str, bands: tuple[Band, ...] = ()) -> Event:
        return Event(
            sensor=self._sensor, kind=kind, state=verdict.state, cause=verdict.cause, reason=reason, bands=bands
        )
