"""Learning a machine unattended: when to train, what is still awaited, and what must not be learned.

Time is counted in windows, never read from a clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from vibmon.config import LearningConfig
from vibmon.features.settings import LEVEL_DB, Floats
from vibmon.monitor.judge import Judge
from vibmon.monitor.model import Model
from vibmon.reading import FLAGGED, Band, State
from vibmon.wording import duration

LEARNABLE = (State.LEARNING, State.OK, State.UNFAMILIAR)
CYCLES = 7  # the learning period holds this many cycles of temperature and load: days, by default
PATIENCE = 3  # clusters that still grow after this many learning periods never will level off
KEEN_SENSITIVITY = 1.6  # a witness speaks up well before the warning level, as that only stops some learning
LASTING = 0.8  # a change is lasting if this share of the blocks shows it; drift comes back, wear does not
KIN_BLOCKS = 4  # enough windows to average the noise away
LEAST_KNOWN = 0.1  # a witness that recognises less of the running than this has nothing to say about it


class Attempt(NamedTuple):
    """One training, and how far learning had come at the time."""

    watched_s: float
    running_s: float
    serial: int  # of the last block
    model: int | None  # the number of the model that it made, if any


@dataclass
class Progress:
    watched_s: float = 0.0  # with a sound sensor, running or not
    running_s: float = 0.0  # fit to learn from
    attempts: list[Attempt] = field(default_factory=list)
    obstacle: str | None = None  # what the last attempt found in its way

    def __post_init__(self) -> None:
        self.attempts = [Attempt(*attempt) for attempt in self.attempts]

    def training_due(self, plan: LearningConfig) -> bool:
        """First at `provisional_h`; then when the running time has doubled or a cycle has passed; and at the end."""
        if not self.attempts:
            return self.running_s >= 3600 * plan.provisional_h or self.long_enough(plan)
        last = self.attempts[-1]
        new_cycle = self.watched_s // cycle_s(plan) > last.watched_s // cycle_s(plan)
        more = self.running_s > last.running_s and (new_cycle or self.running_s >= 2 * last.running_s)
        return more or (self.long_enough(plan) and not _covers(last, plan))

    def long_enough(self, plan: LearningConfig, times: int = 1) -> bool:
        return _covers(self, plan, times)

    def record(self, attempt: Attempt, obstacle: str | None) -> None:
        self.attempts = [*(earlier for earlier in self.attempts if earlier.model), attempt]
        self.obstacle = obstacle

    def settled(self, plan: LearningConfig) -> list[Attempt]:
        """The attempts that most of a cycle has followed, oldest first."""
        return [attempt for attempt in self.attempts if self.watched_s - attempt.watched_s >= 0.9 * cycle_s(plan)]

    def waiting_for(self, plan: LearningConfig) -> list[str]:
        wants = []
        if not self.attempts and (left_s := 3600 * plan.provisional_h - self.running_s) > 0:
            wants.append(f"{duration(left_s)} of running until provisional verdicts")
        if (left_s := 3600 * plan.running_h - self.running_s) > 0:
            wants.append(f"{duration(left_s)} of running until the baseline")
        if (left_s := 86_400 * plan.days - self.watched_s) > 0:
            wants.append(f"{duration(left_s)} of watching")
        return [*wants, self.obstacle] if self.obstacle else wants or ["the next training"]


def cycle_s(plan: LearningConfig) -> float:
    return max(86_400 * plan.days, 3600 * plan.running_h) / CYCLES


def _covers(reached: Progress | Attempt, plan: LearningConfig, times: int = 1) -> bool:
    return reached.running_s >= times * 3600 * plan.running_h and reached.watched_s >= times * 86_400 * plan.days


def typical_change(model: Model, blocks: Sequence[Floats]) -> tuple[Band, ...]:
    """How the block of median level and its nearest kin differ from the baseline. All together could mix speeds."""
    means = np.array([block.mean(axis=0) for block in blocks])
    typical = means[np.argsort(means[:, LEVEL_DB])[len(means) // 2]]
    nearest = np.argsort(np.abs(means - typical).sum(axis=1))[: min(KIN_BLOCKS, len(means) // 2 + 1)]
    return model.changes([blocks[index] for index in nearest])


@dataclass(frozen=True)
class Witness:
    """An earlier provisional model, asked whether the machine is still as it knew it.

    Each provisional model could take in a little more of a creeping fault than the last, and none would ever flag it.
    """

    model: Model
    seasoned: bool  # it saw a whole cycle; a younger one knows too little, and only what it flags counts

    def lasting_change(self, blocks: Sequence[Floats]) -> tuple[Band, ...]:
        """How the machine differs, if it does in nearly all of the `blocks` at speeds that the witness knows."""
        answers = list(map(self._changed, blocks))
        known = len(answers) - answers.count(None)
        if known <= LEAST_KNOWN * len(blocks) or answers.count(True) < LASTING * known:
            return ()
        return typical_change(self.model, list(compress(blocks, answers)))

    def new_speeds(self, blocks: Sequence[Floats]) -> list[Floats]:
        """The blocks of running that it never knew and finds no damage in: all that is safe to add to it."""
        return [block for block in blocks if self._changed(block) is None]

    def _changed(self, block: Floats) -> bool | None:
        """None at a speed that it does not know."""
        judge = Judge(self.model, mid_stream=True)
        for features in block:
            state = judge.judge(features, 0, KEEN_SENSITIVITY if self.seasoned else 1.0).state
        if state is not State.UNFAMILIAR:
            return state in FLAGGED
        change = judge.compare()
        return self.seasoned if change.in_place and not change.crept else None
