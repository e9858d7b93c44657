"""Step 3, decide: one state machine, with a CUSUM, hysteresis and the open alarm."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from vibmon import tuning
from vibmon.monitor.explain import Explanation
from vibmon.monitor.measure import Measurement
from vibmon.reading import ALARM_SEVERITY, FLAGGED, Cause, State

RANK = {State.OK: 1, State.WARNING: 2, State.ALARM: 3}
MAX_CLEAR_S = 2 * 3600.0


def rank(state: State | None) -> int:
    return RANK.get(state, 0) if state else 0


class Verdict(NamedTuple):
    state: State
    cause: Cause | None = None


HEALTHY = Verdict(State.OK)


class Cusum:
    """Page's test on the log-odds against health, with hysteresis: from a measurement and its cause to a state."""

    def __init__(self) -> None:
        self.total = 0.0
        self.verdict = Verdict(State.UNFAMILIAR, Cause.UNDECIDED)

    def level(self, state: State) -> float:
        """The severity at which `state` begins, or ends if it stands."""
        level = ALARM_SEVERITY if state is State.ALARM else 1.0
        return level * tuning.HYSTERESIS if rank(self.verdict.state) >= RANK[state] else level

    def update(self, seen: Measurement, why: Explanation | None) -> Verdict:
        """`why` is None below the level of a warning."""
        if not why and not self.total and seen.logit > 0:  # as nearly always
            self.verdict = HEALTHY
            return HEALTHY
        was, limit = self.verdict.state, tuning.CUSUM_LIMIT
        # However sure one window is, it takes several. Those of a jump count at once, unless it may be part of a ramp.
        windows = seen.new_windows if was is State.OK or (why and why.damage) else 1
        self.total = min(max(self.total + windows * min(-seen.logit, limit / tuning.JUMP_WINDOWS), 0.0), limit)
        if not why:
            self.verdict = HEALTHY
        elif why.cause is not Cause.CHANGED:
            self.total, self.verdict = 0.0, Verdict(State.UNFAMILIAR, why.cause)
        elif was not in FLAGGED and self.total < limit:
            self.verdict = Verdict(State.UNFAMILIAR, Cause.UNDECIDED)
        else:
            # Tones that only moved are far from the baseline, however little is wrong.
            grave = seen.severity >= self.level(State.ALARM) and (why.in_place or why.damage or was is State.ALARM)
            self.verdict = Verdict(State.ALARM if grave else State.WARNING, Cause.CHANGED)
        return self.verdict


@dataclass
class VelocityLimits:
    """The absolute limits, which need no model. Each field is the time spent above one."""

    warning_s: float = 0.0
    alarm_s: float = 0.0

    def update(self, velocity_mm_s: float, limits_mm_s: tuple[float, float], window_s: float) -> State | None:
        if velocity_mm_s < min(limits_mm_s) and not (self.warning_s or self.alarm_s):
            return None
        needed_s = max(tuning.VELOCITY_S, tuning.JUMP_WINDOWS * window_s)

        def above(time_s: float, limit_mm_s: float) -> float:
            if velocity_mm_s < limit_mm_s * (tuning.HYSTERESIS**0.5 if time_s >= needed_s else 1):
                return max(time_s - window_s, 0.0)
            return min(time_s + window_s, needed_s + tuning.JUMP_WINDOWS * window_s)

        self.warning_s, self.alarm_s = above(self.warning_s, limits_mm_s[0]), above(self.alarm_s, limits_mm_s[1])
        return State.ALARM if self.alarm_s >= needed_s else State.WARNING if self.warning_s >= needed_s else None


class Change(Enum):
    """What a person is to be told."""

    FIRST_OK = auto()
    RAISED = auto()
    PASSED_LIMIT = auto()
    DOUBLED = auto()
    CLEARED = auto()


@dataclass
class Condition:
    """The last verdict on the running machine. It rises at once, and only lasting health or a person lowers it."""

    verdict: State | None = None
    held: bool = False  # learning opened it on grounds that the model cannot see, so only a person closes it
    flagged_s: float = 0.0  # drains slowly, so that a fault that comes and goes is held ever longer
    healthy_s: float = 0.0
    fault_features: list[float] | None = field(default=None, repr=False)  # says at which speed the model saw it
    told_severity: float = 0.0
    told_limit: State | None = None  # the highest velocity limit that it was said to have passed

    @property
    def open(self) -> bool:
        return self.verdict in FLAGGED

    @property
    def awaited_s(self) -> float:
        """The health that it still takes to close: as long as the fault was flagged, within bounds."""
        return max(self.flagged_s, tuning.CLEAR_S) - self.healthy_s

    def flag(self, state: State, limit: State | None, severity: float | None, window_s: float) -> Change | None:
        """Take in a flagged window, the velocity `limit` that it is above, and its `severity` if that has settled."""
        self.flagged_s, self.healthy_s = min(self.flagged_s + window_s, MAX_CLEAR_S), 0.0
        if rank(state) > rank(self.verdict):
            self.verdict, self.told_severity = state, 0.0
            return Change.RAISED
        if rank(limit) > rank(self.told_limit):
            return Change.PASSED_LIMIT
        if severity and not self.told_severity:
            self.told_severity = max(severity, ALARM_SEVERITY)
        elif severity and severity >= 2 * self.told_severity:
            self.told_severity = severity
            return Change.DOUBLED
        return None

    def note_limit(self, limit: State) -> None:
        self.told_limit = limit

    def note_fault(self, features: list[float]) -> None:
        self.fault_features = features

    def relieve(self, state: State, weight: float, window_s: float) -> Change | None:
        """Take in any other running window, with its `weight` as evidence that an open fault is over."""
        if not self.open:
            self.flagged_s = max(self.flagged_s - window_s / 10, 0.0)
            if state is State.OK and not self.verdict:
                self.verdict = State.OK
                return Change.FIRST_OK
            return None
        self.healthy_s += weight * window_s
        if self.held or not weight or self.awaited_s > 0:
            return None
        self.verdict = State.OK if state is State.OK else None
        self.fault_features, self.told_limit, self.told_severity = None, None, 0.0
        return Change.CLEARED
