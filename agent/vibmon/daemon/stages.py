"""Putting together what judges one sensor, learns from it and keeps its waveforms, from what the store remembers."""

from dataclasses import dataclass, replace

from vibmon.config import LearningConfig, SensorConfig
from vibmon.daemon.waveform import Recorder
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings, default_window_s
from vibmon.learning.models import check_fits, sensor_settings, starting_model
from vibmon.learning.teacher import Teacher
from vibmon.monitor.memory import Memory
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline
from vibmon.store.controls import controls
from vibmon.store.writer import Writer


@dataclass(frozen=True)
class Stages:
    pipeline: Pipeline
    teacher: Teacher
    recorder: Recorder


def resume(writer: Writer, sensor: SensorConfig, plan: LearningConfig) -> Stages:
    """Where the last daemon left off."""
    model_id, model = starting_model(writer, sensor)
    settings = _fitting(model, sensor) if model else _without_model(writer, sensor)
    return _assemble(writer, sensor, plan, settings, writer.saved(sensor.name, "memory", Memory), model_id, model)


def with_axes(writer: Writer, sensor: SensorConfig, earlier: Stages, axes: int) -> Stages:
    """For a sensor without a model, whose samples turn out to have another number of axes."""
    writer.save_state(sensor.name, "axes", axes)
    settings = replace(earlier.pipeline.settings, axes=axes)
    return _assemble(writer, sensor, earlier.teacher.plan, settings, earlier.pipeline.memory(), None, None)


def _assemble(
    writer: Writer,
    sensor: SensorConfig,
    plan: LearningConfig,
    settings: FeatureSettings,
    memory: Memory | None,
    model_id: int | None,
    model: Model | None,
) -> Stages:
    pipeline = Pipeline(settings, model, sensor.alerts, sensor.name, model_id, memory, machine=sensor.machine)
    return Stages(pipeline, Teacher(writer, sensor, plan, pipeline, model_id, model), Recorder(writer, settings))


def _fitting(model: Model, sensor: SensorConfig) -> FeatureSettings:
    try:
        check_fits(model, sensor)
    except VibmonError as error:
        raise VibmonError(f"{error} To learn with the new settings, run `vibmon relearn`.") from None
    return model.settings


def _without_model(writer: Writer, sensor: SensorConfig) -> FeatureSettings:
    with writer.surviving():
        if controls(writer.store, sensor.name).model_lost:  # the rate may have come from the model alone
            return sensor_settings(writer.store, sensor.name)
    axes = writer.saved(sensor.name, "axes", int) or 3  # until the first samples tell
    if not sensor.rate_hz:
        raise VibmonError(f"{sensor.port}: its sample rate is not known. Give --rate, or let `vibmon init` find it.")
    return FeatureSettings(sensor.rate_hz, sensor.window_s or default_window_s(sensor.rate_hz), axes)
