"""A sensor's settings: those that the user gave, and the rest from listening to it."""

from typing import TypedDict, cast

from vibmon.config import SensorConfig, validate
from vibmon.errors import VibmonError
from vibmon.sensors.links.port import LinkError, on_network
from vibmon.sensors.links.probe import BAUDS, Heard, probe
from vibmon.sensors.links.rate import LEAST_RATE_HZ, TOLERANCE, too_slow
from vibmon.sensors.scale import Scale, find_scale, parse_zero, scale_advice
from vibmon.units import Unit, wrong_unit


class MachineSettings(TypedDict, total=False):
    name: str
    rpm: float
    min_rpm: float


class SensorSettings(TypedDict, total=False):
    """The keys of a [[sensor]] table that are settled. The others keep their defaults, or what the file has."""

    name: str
    port: str
    baud: int
    wire: str
    rate_hz: float
    columns: list[str]
    unit: Unit
    counts_per_g: float
    zero: list[float]
    machine: MachineSettings


def given_settings(columns: str | None = None, zero: str | None = None, **options: object) -> SensorSettings:
    """The options that were not left out."""
    options["columns"] = [name.strip() for name in columns.split(",")] if columns else None
    options["zero"] = list(parse_zero(zero)) or None
    return cast(SensorSettings, {key: value for key, value in options.items() if value is not None})


def machine_settings(name: str | None, rpm: float | None, min_rpm: float | None) -> MachineSettings:
    options = {"name": name, "rpm": rpm, "min_rpm": min_rpm}
    return cast(MachineSettings, {key: value for key, value in options.items() if value is not None})


def listen(given: SensorSettings) -> Heard:
    validated(given)
    return probe(given["port"], [given["baud"]] if "baud" in given else BAUDS, given.get("columns", ()))


def completed(given: SensorSettings, heard: Heard) -> SensorSettings:
    """`given`, with what it lacks taken from `heard`. The scale is left out if neither tells it."""
    port = given["port"]
    if heard.round_rate_hz < LEAST_RATE_HZ:
        raise LinkError(too_slow(port, f"sends {heard.rate_hz:.3g} samples a second"))
    if abs(heard.rate_hz / given.get("rate_hz", heard.rate_hz) - 1) > TOLERANCE:
        raise VibmonError(
            f"{port}: the sensor sends {heard.round_rate_hz:g} Hz. Leave --rate out, or change the sensor."
        )
    if given.get("wire", heard.wire) != heard.wire:
        raise VibmonError(f"{port}: the sensor sends `{heard.wire}`. Leave --wire out, or change the sensor.")
    found = SensorSettings(wire=heard.wire, rate_hz=heard.round_rate_hz)
    if not on_network(port):
        found["baud"] = heard.baud
    if heard.columns:
        found["columns"] = list(heard.columns)
    if not (scale := scale_of(given)).is_given:
        unbiased = heard.samples - scale.zeros(heard.samples.shape[1])
        scale = find_scale(unbiased, heard.wire, heard.rate_hz, heard.stated) or scale
        if scale.counts_per_g:
            found["counts_per_g"] = scale.counts_per_g
        elif scale.unit:
            found["unit"] = scale.unit
    return found | given


def scale_of(settings: SensorSettings) -> Scale:
    return Scale(settings.get("unit"), settings.get("counts_per_g"), tuple(settings.get("zero", ())))


def require_scale(settings: SensorSettings, heard: Heard) -> None:
    """Refuse settings that have no scale, or one that gravity plainly contradicts."""
    scale, mean = scale_of(settings), heard.samples.mean(axis=0)
    if not scale.is_given:
        raise VibmonError(f"{settings['port']}: its scale is not known. {scale_advice(mean)}")
    if wrong := wrong_unit(scale.to_g(mean)):
        raise VibmonError(f"{settings['port']}: {wrong}. Correct --unit, --counts-per-g or --zero.")


def validated(settings: SensorSettings) -> SensorConfig:
    return validate({"sensor": [settings]}, "The options").sensor[0]


def in_words(sensor: SensorConfig) -> str:
    baud = "" if on_network(sensor.port) else f" at {sensor.baud} baud"
    return f"`{sensor.wire}`{baud}, {sensor.rate_hz:g} Hz, in {Scale(sensor.unit, sensor.counts_per_g, sensor.zero)}"
