"""The wire formats: bytes to samples for a sensor's port, and samples to bytes for the simulator."""

from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.sensors.scale import Scale
from vibmon.sensors.wires import frames, text, witmotion
from vibmon.sensors.wires.parser import Parser

ENCODERS = {"text": text.encode, "witmotion": witmotion.encode, "frames": frames.encode}


def make_parser(sensor: SensorConfig, axes: int | None = None) -> Parser:
    """A parser that gives this sensor's samples in g. `axes` is how many are expected, if that is known."""
    if sensor.wire == "text":
        return text.TextParser(
            sensor.unit.per_g if sensor.unit else sensor.counts_per_g, sensor.columns, axes, sensor.zero
        )
    kind = witmotion.WitmotionParser if sensor.wire == "witmotion" else frames.FramesParser
    return kind(per_g(sensor), sensor.zero)


def per_g(sensor: SensorConfig) -> float:
    """What this sensor sends for one g, unless it is on the `text` wire and prints its own unit."""
    if (given := Scale(sensor.unit, sensor.counts_per_g)).is_given:
        return given.per_g
    if sensor.wire == "frames":
        raise VibmonError(
            f"{sensor.port}: `frames` carries raw counts. Give their scale with --counts-per-g: 256 for an "
            f"ADXL345, {frames.SIMULATOR_COUNTS_PER_G} for the simulator. `vibmon init` finds it."
        )
    return witmotion.COUNTS_PER_G if sensor.wire == "witmotion" else 1.0
