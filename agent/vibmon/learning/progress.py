"""How far learning has come, and when to train. Time is counted in windows, never read from a clock."""

from dataclasses import dataclass, field
from typing import NamedTuple

from vibmon.config import LearningConfig
from vibmon.wording import duration

DAY_S = 86_400  # one cycle of temperature and load
PATIENCE = 2  # learning periods, after which a machine that seldom runs is taken as it was seen
LEAST_RUNNING_S = 300  # even so; less would not show how one run differs from the next


class Attempt(NamedTuple):
    """One training, and how far learning had come at the time."""

    watched_s: float
    running_s: float
    serial: int  # of the last block that it could learn from
    model: int | None  # the number of the model that it made, if any
    novel_s: float = 0.0


@dataclass
class Progress:
    watched_s: float = 0.0  # with a sound sensor and no alarm, running or not
    running_s: float = 0.0  # fit to learn from
    novel_s: float = 0.0  # the part of it at new speeds and loads
    last_ran_s: float = 0.0  # `watched_s` at the end of that running
    attempts: list[Attempt] = field(default_factory=list)
    obstacle: str | None = None  # what the last attempt found in its way
    recheck_s: float = 0.0  # `running_s` before which there is too little to show whether a fault is still there
    tainted: bool = False  # the model in use holds blocks that have since led to a warning

    def watch(self, seconds: float) -> None:
        self.watched_s += seconds

    def ran(self, seconds: float, novel: bool) -> None:
        self.running_s += seconds
        self.novel_s += seconds * novel
        self.last_ran_s = self.watched_s

    def attempt(self, serial: int, model: int | None = None) -> Attempt:
        return Attempt(self.watched_s, self.running_s, serial, model, self.novel_s)

    def record(self, attempt: Attempt, obstacle: str | None = None) -> None:
        self.attempts = [*(earlier for earlier in self.attempts if earlier.model), attempt]
        self.obstacle, self.tainted = obstacle, False

    def go_back(self, model: int) -> None:
        """Forget the models after that one, if it is among them."""
        if model in (models := [attempt.model for attempt in self.attempts if attempt.model])[:-1]:
            self.attempts = self.attempts[: models.index(model) + 1]
            self.obstacle, self.tainted = None, False

    def build_on(self, model: int, serial: int) -> None:
        """Start from a model that a person chose. Those before it would object to what that person has accepted."""
        self.attempts = []
        self.record(self.attempt(serial, model))

    def await_recheck(self) -> None:
        """A lesson has found a lasting change."""
        self.recheck_s = self.running_s + LEAST_RUNNING_S

    def taint(self, serial: int) -> None:
        """The blocks after `serial` led up to a warning."""
        self.tainted |= any(attempt.model and attempt.serial > serial for attempt in self.attempts[-1:])

    def training_due(self, plan: LearningConfig) -> bool:
        """At `provisional_h`; whenever the running, or the novel running, has doubled; daily; and at the end."""
        if self.running_s < self.recheck_s:
            return False
        last = self.attempts[-1] if self.attempts else Attempt(0, 0, 0, None)
        first_s = 3600 * plan.provisional_h
        daily = self.last_ran_s - last.watched_s >= day_s(plan) and self.running_s >= min(LEAST_RUNNING_S, first_s)
        return (
            self.running_s >= max(first_s, 2 * last.running_s)
            or self.novel_s >= max(first_s, 2 * last.novel_s)
            or daily
            or any(reached(self, plan) and not reached(last, plan) for reached in (long_enough, overdue))
        )

    def share(self, plan: LearningConfig) -> float:
        """From 0 to 1, of the time that a baseline needs."""
        running = self.running_s / (3600 * plan.running_h)
        days = self.watched_s / (DAY_S * plan.days) if plan.days else None
        if days is None:
            return min(running, 1.0)
        return min(days, max(running, min(days / PATIENCE, self.running_s / LEAST_RUNNING_S)), 1.0)

    def waiting_for(self, plan: LearningConfig) -> list[str]:
        wants = []
        if not self.attempts and (left_s := 3600 * plan.provisional_h - self.running_s) > 0:
            wants.append(f"{duration(left_s)} of running until provisional verdicts")
        if (left_s := 3600 * plan.running_h - self.running_s) > 0 and not overdue(self, plan):
            latest_s = PATIENCE * DAY_S * plan.days - self.watched_s
            instead = f", or {duration(latest_s)} at the latest" if latest_s > left_s else ""
            wants.append(f"{duration(left_s)} of running until the baseline{instead}")
        if (left_s := DAY_S * plan.days - self.watched_s) > 0:
            wants.append(f"{duration(left_s)} of watching")
        return [*wants, self.obstacle] if self.obstacle else wants or ["the next training"]


@dataclass(frozen=True)
class Bookmark:
    """Where learning stands, as it is stored."""

    key: str  # names the layout of the features
    since: str | None  # the relearning that it belongs to
    first_serial: int  # of the last block before it began
    serial: int
    progress: Progress


def day_s(plan: LearningConfig) -> float:
    """A day, or the whole learning period if that is shorter."""
    return DAY_S * min(plan.days or 1, 1)


def long_enough(reached: Progress | Attempt, plan: LearningConfig, times: int = 1) -> bool:
    return reached.running_s >= times * 3600 * plan.running_h and reached.watched_s >= times * DAY_S * plan.days


def overdue(reached: Progress | Attempt, plan: LearningConfig, times: int = PATIENCE) -> bool:
    if not plan.days:
        return long_enough(reached, plan, times)
    least_s = min(LEAST_RUNNING_S, 3600 * plan.running_h)
    return reached.watched_s >= times * DAY_S * plan.days and reached.running_s >= least_s
