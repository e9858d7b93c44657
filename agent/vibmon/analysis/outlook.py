"""What the forecast and the diagnosis take from the store."""

import numpy as np

from vibmon.analysis.diagnosis import Baseline, Diagnosis, Finding, diagnose
from vibmon.analysis.forecast import forecast
from vibmon.config import SensorConfig, load
from vibmon.reading import iso_time
from vibmon.snapshot import Forecast
from vibmon.store.controls import controls
from vibmon.store.database import Store
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.rollups import PERIOD_S
from vibmon.store.span import Span
from vibmon.store.waveforms import healthy_waveform, list_waveforms, load_waveform

MAX_ROLLUPS = 90 * 86_400 // PERIOD_S  # 90 days of running
SUDDEN_S = 4.0  # the end of a waveform, which a fault that began within it fills

_RUNNING_ROLLUPS = """
    SELECT windows, running_windows, health, severity, model FROM rollups
    WHERE sensor = ? AND time >= ? AND time < ? AND running_windows ORDER BY time DESC LIMIT ?
"""


def stored_forecast(store: Store, sensor: str, until_s: float | None = None) -> Forecast:
    """From the roll-ups since the last relearning or change of model, either of which gives severity a new zero."""
    until = Span.until if until_s is None else iso_time(until_s)
    relearned = controls(store, sensor).baseline_since
    since = relearned if relearned and relearned < until else Span.since
    rows = store.db.execute(_RUNNING_ROLLUPS, [sensor, since, until, MAX_ROLLUPS]).fetchall()
    if not rows:
        return forecast([], [], [])
    windows, running, health, severity, model = np.array(rows[::-1], float).T
    running_h = np.cumsum(running) / np.median(windows) * PERIOD_S / 3600
    comparable = np.logical_and.accumulate(model[::-1] == model[-1])[::-1]
    return forecast(running_h, health, np.where(comparable, severity, np.nan))


def stored_sensor(store: Store, sensor: str) -> SensorConfig | None:
    """The sensor as it stands in the configuration file that the daemon last ran with."""
    path = store.config_path()
    if not path or not path.exists():
        return None
    return next((one for one in load(path).sensor if one.name == sensor), None)


def waveform_samples(waveform: Waveform) -> np.ndarray:
    return np.frombuffer(waveform.samples, "<f4").reshape(-1, waveform.axes)


def as_baseline(waveform: Waveform | None) -> Baseline | None:
    return Baseline(waveform_samples(waveform), waveform.rate_hz, waveform.speed_rpm) if waveform else None


def diagnose_stored(store: Store, waveform: Waveform, sensor: SensorConfig) -> Diagnosis:
    """Against the healthy waveform that belongs to it. A healthy one is judged by itself."""
    healthy = None if waveform.kind is WaveformKind.BASELINE else healthy_waveform(store, waveform)
    return diagnose_waveform(waveform, sensor, as_baseline(healthy))


def diagnose_waveform(waveform: Waveform, sensor: SensorConfig, baseline: Baseline | None) -> Diagnosis:
    """Of all of it; or of its end, if only that shows a fault."""

    def of(samples: np.ndarray) -> Diagnosis:
        machine, iso_class = sensor.machine, sensor.alerts.iso_class
        return diagnose(samples, waveform.rate_hz, machine, iso_class, speed_rpm=waveform.speed_rpm, baseline=baseline)

    samples, last = waveform_samples(waveform), round(SUDDEN_S * waveform.rate_hz)
    whole = of(samples)
    if whole.names_fault or waveform.kind in (WaveformKind.BASELINE, WaveformKind.DAILY) or len(samples) <= last:
        return whole
    end = of(samples[-last:])
    return end if end.names_fault else whole


def examine_baseline(store: Store, sensor: SensorConfig) -> Finding | None:
    """The worst fault in the last model's healthy waveforms, if they are from after the last relearning."""
    since = controls(store, sensor.name).baseline_since or Span.since
    entries = list_waveforms(store, sensor.name, Span(since), WaveformKind.BASELINE)
    waveforms = (load_waveform(store, one.id) for one in entries if one.model == entries[-1].model)
    diagnoses = (diagnose_waveform(one, sensor, None) for one in waveforms)
    findings = (found.told for found in diagnoses if found.told and found.names_fault)
    return max(findings, key=lambda one: one.bearing_damage, default=None)
