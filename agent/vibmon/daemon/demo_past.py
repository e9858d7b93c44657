"""The demo's past week, made in seconds: the real pipeline judges one simulated window for each ten minutes."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from vibmon.config import Config, SensorConfig
from vibmon.daemon import analyst
from vibmon.daemon.demo_plant import PAST_DAYS, SENSORS, DemoSensor
from vibmon.daemon.run_time import RunTime
from vibmon.learning.blocks import BlockKeeper
from vibmon.learning.models import starting_model
from vibmon.learning.teaching import Remark, acknowledge, add_note, open_alarm
from vibmon.monitor.pipeline import Pipeline
from vibmon.reading import FLAGGED, Event, Reading, State, iso_time
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.store.database import Store
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.rollups import PERIOD_S, period_of, roll_up
from vibmon.store.writer import Writer

DAY_S = 86_400
WAVEFORM_S = 8.0
_COUNTS = ("windows", "running_windows", *(f"{state}_windows" for state in State))


def store_past(folder: Path, config: Config) -> None:
    now_s, readings = time.time(), list[Reading]()
    with closing(Writer(folder, config.storage, [sensor.name for sensor in config.sensor], False)) as writer:
        for seed, (simulated, sensor) in enumerate(zip(SENSORS, config.sensor, strict=True)):
            readings += _Past(writer, sensor, seed).run(simulated, now_s)
    with Store(folder) as store:
        _store_rollups(store, readings)
        for name in store.configured_sensors():
            if open_alarm(store, name):
                acknowledge(store, [name], Remark("Dust on the blades. Cleaning is booked.", "day shift"))
        add_note(store, [SENSORS[-1].name], Remark("Belt tensioned and bearings greased.", "night shift"))


def _store_rollups(store: Store, readings: list[Reading]) -> None:
    """Only roll-ups remain, as of any old readings. Each of these stands for a whole period of windows."""
    with store.transaction():
        store.insert("readings", [vars(reading) for reading in readings])
        for period in sorted({period_of(str(reading.time)) for reading in readings}):
            roll_up(store, period)
        scaled = ", ".join(f"{name} = {name} * {PERIOD_S}" for name in _COUNTS)
        store.db.execute(f"UPDATE rollups SET whole = 0, {scaled}")
        store.db.execute("DELETE FROM readings")


class _Past:
    """One sensor's week. All but its readings is stored as it runs."""

    def __init__(self, writer: Writer, sensor: SensorConfig, seed: int) -> None:
        number, model = starting_model(writer, sensor)
        assert model, "each of the demo's sensors names one"
        self._writer, self._sensor, self._settings = writer, sensor, model.settings
        self._pipeline = Pipeline(model.settings, model, sensor.alerts, sensor.name, number, machine=sensor.machine)
        self._motor = Motor(model.settings.rate_hz, seed)

    def run(self, simulated: DemoSensor, now_s: float) -> Iterator[Reading]:
        name, kind, waveform_at_s = self._sensor.name, WaveformKind.BASELINE, -PAST_DAYS * DAY_S
        blocks, run_time = BlockKeeper(self._writer, name, self._settings, serial=0), RunTime()
        for past_s in range(-PAST_DAYS * DAY_S, 0, PERIOD_S):
            conditions = replace(simulated.conditions(past_s / DAY_S), ramp_rpm_s=1e9)
            samples = self._motor.run(conditions, self._settings.window_s)
            self._pipeline.set_speed(round(self._motor.rpm, 1) or None, given=False)
            (step,) = self._pipeline.feed(samples)
            reading = replace(step.reading, time=iso_time(now_s + past_s))
            blocks.add(step, reading)
            run_time.add(step, PERIOD_S)
            if past_s >= waveform_at_s and reading.health is not None:
                self._keep_waveform(reading, conditions, kind)
                kind, waveform_at_s = WaveformKind.DAILY, past_s + DAY_S
            if step.event:
                self._keep_event(replace(step.event, time=reading.time), reading, conditions)
            yield reading
        for key, state in ("memory", self._pipeline.memory()), ("run_time", run_time), ("latest", reading):
            self._writer.save_state(name, key, state)

    def _keep_waveform(self, reading: Reading, conditions: Conditions, kind: WaveformKind) -> Waveform:
        samples, settings = self._motor.run(conditions, WAVEFORM_S).tobytes(), self._settings
        waveform = Waveform(str(reading.time), reading.sensor, settings.rate_hz, settings.axes, samples, kind)
        waveform = replace(waveform, speed_rpm=reading.speed_rpm, mode=reading.mode, model=reading.model)
        self._writer.add_waveform(waveform)
        self._writer.commit()
        return waveform

    def _keep_event(self, event: Event, reading: Reading, conditions: Conditions) -> None:
        if event.state in FLAGGED:
            waveform = self._keep_waveform(reading, conditions, WaveformKind.ALARM)
            if found := analyst.name_fault(self._writer.store.folder, self._sensor, waveform).result():
                event = replace(event, finding=found.words, advice=found.advice)
        self._writer.add_event(event)
