"""A block's assessment, until `vibmon.monitor.assessment` has it."""

from collections.abc import Sequence
from typing import NamedTuple

from vibmon.features.settings import Floats
from vibmon.monitor.judge import Judge
from vibmon.monitor.model import Model
from vibmon.reading import FLAGGED, Band, Cause, State


class Assessment(NamedTuple):
    cause: Cause | None
    mode: int


def assess(model: Model, run: Floats) -> Assessment:
    judge = Judge(model, mid_stream=True)
    for features in run:
        verdict = judge.judge(features, 0, 1.0)
    if verdict.state is State.OK or verdict.state in FLAGGED:
        return Assessment(None if verdict.state is State.OK else Cause.CHANGED, verdict.mode or 1)
    return Assessment(Cause.NEW_LOAD if judge.compare().in_place else Cause.NEW_SPEED, verdict.mode or 1)


def changes(model: Model, runs: Sequence[Floats]) -> tuple[Band, ...]:
    return model.changes(runs)
