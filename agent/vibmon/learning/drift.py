"""Concept drift during learning: whether the machine has left, for good, all that an earlier model knew.

Each provisional model takes in a little more than the last, so none of them would flag a fault that creeps, or one
that passes for a new speed. Earlier models are kept as fixed references.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vibmon.features.settings import LEVEL_DB, Floats
from vibmon.monitor.assessment import assess
from vibmon.monitor.model import Model
from vibmon.reading import ALARM_SEVERITY, Band, Cause

RARELY = 0.05  # a share of blocks that a reference may know by chance
AS_FAR = 0.8  # of its usual severity: one way of running strays no more than this
KIN_BLOCKS = 4  # enough windows to average the noise away


@dataclass(frozen=True)
class Reference:
    model: Model
    whole_day: bool  # it saw a day's warming and cooling; to a younger one, a small change of load is no news
    drive: bool  # the configuration says so, and a new speed is therefore no news

    def departure(self, recent: Sequence[Floats], since: Sequence[Floats]) -> float | None:
        """The usual severity of the `recent` runs, if the model knows none of them and that has never been undone.

        `since` spans all the running after the model's own. Wear does not heal: if the machine was once this far from
        the model and then came plainly back, this is only one of its ways.
        """
        now = self._severities(recent)
        if len(now) <= RARELY * len(recent) or now[-1] < 1 or np.mean(now < 1) > RARELY:
            return None
        before, usual = self._severities(since), float(np.median(now))
        been_away = np.logical_or.accumulate(before >= max(usual * AS_FAR, 1))
        return None if np.any(been_away & (before < min(usual / 2, 1))) else usual

    def _severities(self, runs: Sequence[Floats]) -> Floats:
        severities = []
        for found in (assess(self.model, run) for run in runs):
            if found.cause is Cause.NEW_LOAD and not self.whole_day:
                severities.append(found.severity / ALARM_SEVERITY)
            elif found.cause is not Cause.NEW_SPEED or not self.drive:
                severities.append(found.severity)
        return np.array(severities, np.float32)


def typical_change(model: Model, runs: Sequence[Floats]) -> tuple[Band, ...]:
    """How the run of median level and its nearest kin differ from the baseline. All together could mix speeds."""
    means = np.array([run.mean(axis=0, dtype=np.float32) for run in runs])
    typical = means[np.argsort(means[:, LEVEL_DB])[len(means) // 2]]
    nearest = np.argsort(np.abs(means - typical).sum(axis=1))[: min(KIN_BLOCKS, len(means) // 2 + 1)]
    return model.changes([runs[index] for index in nearest])
