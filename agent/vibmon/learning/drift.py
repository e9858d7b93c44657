"""Concept drift during learning: whether the machine has left, for good, all that an earlier model knew.

Each provisional model takes in a little more than the last, so none of them would flag a fault that creeps, or one
that passes for a new speed. Earlier models are kept as fixed references.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vibmon.features.settings import LEVEL_DB, Floats
from vibmon.learning._assessment import assess, changes
from vibmon.monitor.model import Model
from vibmon.reading import Band, Cause

RARELY = 0.05  # a share of blocks that a reference may know by chance
KIN_BLOCKS = 4  # enough windows to average the noise away


@dataclass(frozen=True)
class Reference:
    model: Model
    whole_day: bool  # it saw a day's warming and cooling; to a younger one, a new load is no news
    drive: bool  # the configuration says so, and a new speed is therefore no news

    def is_left(self, recent: Sequence[Floats], since_next: Sequence[Floats]) -> bool:
        """Whether the machine no longer runs in any way that the model knows.

        `since_next` holds the running since the next model. If the machine came back then, its new speed is only one
        of several.
        """
        causes = [self._cause(run) for run in recent]
        if self.drive:
            causes = [cause for cause in causes if cause is not Cause.NEW_SPEED]
        if len(causes) <= RARELY * len(recent) or not causes[-1] or causes.count(None) > RARELY * len(causes):
            return False
        return 2 * causes.count(Cause.NEW_SPEED) < len(causes) or all(map(self._cause, since_next))

    def _cause(self, run: Floats) -> Cause | None:
        cause = assess(self.model, run).cause
        return None if cause is Cause.NEW_LOAD and not self.whole_day else cause


def typical_change(model: Model, runs: Sequence[Floats]) -> tuple[Band, ...]:
    """How the run of median level and its nearest kin differ from the baseline. All together could mix speeds."""
    means = np.array([run.mean(axis=0) for run in runs])
    typical = means[np.argsort(means[:, LEVEL_DB])[len(means) // 2]]
    nearest = np.argsort(np.abs(means - typical).sum(axis=1))[: min(KIN_BLOCKS, len(means) // 2 + 1)]
    return changes(model, [runs[index] for index in nearest])
