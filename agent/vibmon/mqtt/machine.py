"""What Home Assistant shows of a whole machine, from its sensors' snapshots."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from vibmon.overview import Point, by_machine
from vibmon.reading import Cause, Reading, State
from vibmon.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class MachineSummary:
    """The payload on `vibmon/<node>/<machine>/machine`. None is unknown."""

    condition: State | None = None
    running: bool | None = None
    run_h: float | None = None
    starts: int | None = None
    reason: str | None = None  # of the open warning or alarm, or else of the last event
    finding: str | None = None
    advice: str | None = None
    forecast: str | None = None
    forecast_h: float | None = None  # running hours until the alarm level, most likely
    learning_percent: int | None = None


def summarise(snapshots: Sequence[Snapshot]) -> MachineSummary:
    """The words are the worst sensor's. The machine runs if any sensor says so, and has learned when all have."""
    if not snapshots:
        return MachineSummary()
    (machine,) = by_machine(Point("", one.sensor, one, time.time(), online=True) for one in snapshots)
    worst, points = machine.worst, machine.points
    events = sorted((one.event for one in snapshots if one.event), key=lambda event: event.time or "")
    forecasts = [point.snapshot.forecast for point in points if point.snapshot and point.snapshot.forecast]
    forecast = min(forecasts, key=lambda one: (one.likely_h is None, one.likely_h or 0.0), default=None)
    return MachineSummary(
        condition=machine.condition,
        running=max((runs for one in snapshots if (runs := _runs(one.reading)) is not None), default=None),
        run_h=max((round(one.run_h, 3) for one in snapshots if one.run_h is not None), default=None),
        starts=max((one.starts for one in snapshots if one.starts is not None), default=None),
        reason=worst.reason or (events[-1].reason if events else None),
        finding=next((point.finding for point in points if point.finding), None),
        advice=machine.todo,
        forecast=forecast.summary if forecast else None,
        forecast_h=forecast.likely_h if forecast else None,
        learning_percent=min(int(100 * (one.learning.share or 0.0)) if one.learning else 100 for one in snapshots),
    )


def _runs(reading: Reading | None) -> bool | None:
    if not reading or reading.state is State.SENSOR_FAULT:
        return None
    return reading.state is not State.STOPPED and reading.cause is not Cause.STANDSTILL
