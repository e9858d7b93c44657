"""All that the report says of one measuring point, wherever it came from."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vibmon.config import Alerts
from vibmon.features.settings import FeatureSettings
from vibmon.monitor.model import Model
from vibmon.overview import Point
from vibmon.reading import Event, Reading
from vibmon.report.plot import Plot
from vibmon.report.summary import Fact
from vibmon.report.trend import Trend
from vibmon.report.waveform import DiagnosedWaveform
from vibmon.report.windows import Windows
from vibmon.snapshot import Snapshot
from vibmon.store.standing import standing


@dataclass(frozen=True, kw_only=True)
class Subject:
    point: Point  # as it stood at the end of the period
    dated: bool  # whether times count from the epoch, or from the start of the recordings
    alerts: Alerts
    trend: Trend
    events: Sequence[Event]
    blocks: Sequence[Windows]
    newest: Windows | None  # the last running before the verdict
    settings: FeatureSettings | None
    model: Model | None
    evidence: DiagnosedWaveform | None
    diagnosed: str  # what the evidence is, or why there is none
    waterfall: Sequence[Plot] = ()
    stale: bool = False  # the last reading is old
    notices: Sequence[str] = ()  # what a reader must know to trust the verdict
    quality: Sequence[Fact] = ()


def as_of(snapshot: Snapshot, evidence: DiagnosedWaveform | None = None) -> Point:
    """The point whose current reading is the snapshot's. An alarm that names no part gains what `evidence` names."""
    alarm = snapshot.alarm
    if evidence and alarm and alarm.event and not alarm.event.finding and (found := evidence.diagnosis).finding:
        event = replace(alarm.event, finding=found.finding, advice=found.advice)
        snapshot = replace(snapshot, alarm=replace(alarm, event=event))
    return Point("", snapshot.sensor, snapshot, time.time(), online=True)


def after(snapshot: Snapshot, reading: Reading | None, events: Sequence[Event]) -> Snapshot:
    """`snapshot` with that reading, and with those of `events`, oldest first, that still stand."""
    return standing(replace(snapshot, reading=reading), events, None)
