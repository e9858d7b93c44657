"""The configuration: one TOML file, validated, in which every key has a default."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from vibmon.config_faults import explain
from vibmon.errors import VibmonError
from vibmon.iso20816 import ISO_ZONE_LIMITS_MM_S
from vibmon.units import Unit

SERVICE_CONFIG = Path("/etc/vibmon/vibmon.toml")
MAX_SENSORS = 32
SHOWN_FAULTS = 10
MAX_CONFIG_BYTES = 200_000  # as many fully commented sensors as may be take half of this
MAX_NESTING = 16  # tomllib's memory grows with the square of a dotted key's parts
_TOO_DEEP = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_NESTING}}}""")

IsoClass = Literal["medium-rigid", "medium-flexible", "large-rigid", "large-flexible"]


def _check_nameable(path: str) -> None:
    try:
        if b"\0" in os.fsencode(path):
            raise ValueError("a file's name cannot hold that character")
    except UnicodeEncodeError:
        raise ValueError("this locale cannot spell it. Set LC_ALL=C.UTF-8") from None


def _located(path: Path, info: ValidationInfo) -> Path:
    """A relative path names the systemd credential of that name, or else starts from the configuration's folder."""
    _check_nameable(str(path))
    if (credentials := os.environ.get("CREDENTIALS_DIRECTORY")) and Path(credentials, path).exists():
        return Path(credentials, path)
    return Path(info.context or "", path)


def _checked_port(port: str) -> str:
    _check_nameable(port)
    if "://" in port:
        parts = urlsplit(port)
        if port != f"socket://{parts.netloc}" or not (parts.hostname and parts.port):
            raise ValueError("a port on the network reads socket://HOST:PORT")
    return port


Port = Annotated[str, AfterValidator(_checked_port)]
FilePath = Annotated[Path, AfterValidator(_located)]
PerAxis = Annotated[tuple[float, ...], BeforeValidator(lambda one: one if isinstance(one, list | tuple) else [one])]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Alerts(Section):
    """When to speak up. Each takes effect without retraining."""

    sensitivity: float = Field(1.0, ge=0.25, le=4, description="2 flags a change half as large; 0.5 needs twice")
    iso_class: IsoClass | None = Field(None, description="ISO 20816-3 class: zone C warns and zone D alarms")
    warning_mm_s: float | None = Field(None, gt=0, description="Velocity that warns, in place of the class's")
    alarm_mm_s: float | None = Field(None, gt=0, description="Velocity that alarms, in place of the class's")
    longest_stop_h: float | None = Field(None, gt=0, description="A longer stop raises an event")

    @property
    def velocity_limits_mm_s(self) -> tuple[float, float]:
        """The warning and alarm limits; infinite where none is set."""
        _, warning, alarm = ISO_ZONE_LIMITS_MM_S.get(self.iso_class or "", (float("inf"),) * 3)
        return self.warning_mm_s or warning, self.alarm_mm_s or alarm


class Machine(Section):
    """What turns, for naming the part at fault. Orders are multiples of shaft speed."""

    name: str | None = Field(None, min_length=1, max_length=64, description="Sensors that share it are one machine")
    rpm: float | None = Field(None, gt=0, description="Nominal shaft speed; on a drive, the highest")
    min_rpm: float | None = Field(None, gt=0, description="Lowest speed of a machine on a variable-speed drive")
    speed_topic: str | None = Field(None, min_length=1, description="MQTT topic on which a drive gives the rpm")
    speed_field: str | None = Field(None, min_length=1, description="Its field in a JSON payload; dots for nested ones")
    speed_fresh_s: float = Field(60, gt=0, description="How long a speed from that topic counts")
    bpfo: float | None = Field(None, gt=0, description="Ball pass order, outer race")
    bpfi: float | None = Field(None, gt=0, description="Ball pass order, inner race")
    bsf: float | None = Field(None, gt=0, description="Ball spin order")
    ftf: float | None = Field(None, gt=0, description="Cage order")
    balls: int | None = Field(None, gt=2, description="Number of rolling elements, in place of the orders")
    ball_diameter_mm: float | None = Field(None, gt=0, description="Diameter of a rolling element")
    pitch_diameter_mm: float | None = Field(None, gt=0, description="Diameter of the circle through their centres")
    contact_angle_deg: float = Field(0.0, ge=0, le=90, description="Contact angle")
    gear_teeth: int | None = Field(None, gt=2, description="Teeth of the gear on this shaft")

    @model_validator(mode="after")
    def _can_turn(self) -> Self:
        geometry = (self.balls, self.ball_diameter_mm, self.pitch_diameter_mm)
        if any(geometry) and not all(geometry):
            raise ValueError("a bearing's geometry needs the number of balls, their diameter and the pitch diameter")
        if self.ball_diameter_mm and self.pitch_diameter_mm and self.ball_diameter_mm >= self.pitch_diameter_mm:
            raise ValueError("the ball diameter must be less than the pitch diameter")
        if not self.rpm and any((*geometry, self.bpfo, self.bpfi, self.bsf, self.ftf, self.gear_teeth)):
            raise ValueError("a bearing or a gear needs the shaft's rpm too")
        if self.min_rpm and self.min_rpm >= (self.rpm or 0):
            raise ValueError("a drive's lowest speed needs a higher one as its rpm")
        if self.speed_field and not self.speed_topic:
            raise ValueError("`speed_field` needs `speed_topic`")
        if {"#", "+", "\0"} & set(self.speed_topic or ""):
            raise ValueError("`speed_topic` is one topic, without # or +")
        return self


class SensorConfig(Section):
    name: str = Field("machine", min_length=1, max_length=64, description="Names its readings and topics")
    port: Port = Field(description="A serial port, best named under /dev/serial/, or socket://HOST:PORT")
    baud: int = Field(921_600, gt=0, description="Means nothing on native USB or a pty")
    wire: Literal["text", "witmotion", "frames"] = Field("text", description="What the sensor sends")
    rate_hz: float | None = Field(None, ge=50, le=200_000, description="Samples a second; by default the model's")
    window_s: float | None = Field(None, gt=0, le=60, description="Length of a window; by default the model's, or 1")
    columns: tuple[str, ...] = Field((), max_length=3, description="Which values on a text line are the axes")
    unit: Unit | None = Field(None, description="Unit of the samples; `text` defaults to g")
    counts_per_g: float | None = Field(None, gt=0, description="Scale of raw counts, in place of `unit`")
    zero: PerAxis = Field((), max_length=3, description="The raw value at 0 g: one number, or one for each axis")
    model: FilePath | None = Field(
        None, description="A model file that seeds the data folder; without one vibmon learns"
    )
    alerts: Alerts = Field(default_factory=Alerts)
    machine: Machine = Field(default_factory=Machine)

    @property
    def machine_name(self) -> str:
        """A sensor that names no machine is a machine of its own."""
        return self.machine.name or self.name

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if self.unit and self.counts_per_g:
            raise ValueError("give `unit` or `counts_per_g`, not both")
        return self


class MqttConfig(Section):
    broker: str | None = Field(None, description="HOST or HOST:PORT; without it vibmon only stores")
    protocol: Literal["5", "3.1.1"] = Field("5", description="MQTT version")
    username: str | None = Field(None, description="User name at the broker")
    password_file: FilePath | None = Field(None, description="A file that holds the password")
    tls: bool = Field(False, description="Encrypt, and verify the broker's certificate")
    ca_file: FilePath | None = Field(None, description="Certificate authority, in place of the system's")
    cert_file: FilePath | None = Field(None, description="Client certificate")
    key_file: FilePath | None = Field(None, description="The client certificate's key")
    reading_every_s: float = Field(0, ge=0, description="Least time between published readings; 0 sends every one")
    home_assistant: bool = Field(True, description="Announce the sensors to Home Assistant")
    home_assistant_every_s: float = Field(60, gt=0, description="Time between its updates; state changes go at once")
    commands: bool = Field(False, description="Obey acknowledge, resolve, accept and relearn from the broker")


class NotifyConfig(Section):
    urls_file: FilePath | None = Field(None, description="A file of Apprise URLs, one a line, that are told of alarms")


class WebConfig(Section):
    listen: str = Field("127.0.0.1:8080", description="HOST:PORT of the page; beyond loopback it needs a password")
    password_file: FilePath | None = Field(None, description="A file that holds the hash of the page's password")
    hosts: tuple[str, ...] = Field((), description="Further names by which the page is reached, as through a proxy")


class StorageConfig(Section):
    max_mb: float = Field(2000, ge=10, description="Size cap of the database")
    whole_days: float = Field(30, gt=0, description="How long readings stay whole before only roll-ups remain")


class LearningConfig(Section):
    provisional_h: float = Field(1, gt=0, description="Running hours before the first provisional verdicts")
    days: float = Field(7, ge=0, description="Least days of learning")
    running_h: float = Field(24, gt=0, description="Least running hours of learning")


class Config(Section):
    data_dir: FilePath | None = Field(None, description="Where the database and models are kept")
    node: str | None = Field(None, min_length=1, max_length=64, description="Names this host in topics")
    mqtt: MqttConfig = Field(default_factory=MqttConfig)
    notify: NotifyConfig = Field(default_factory=NotifyConfig)
    web: WebConfig = Field(default_factory=WebConfig)
    storage: StorageConfig = Field(default_factory=StorageConfig)
    learning: LearningConfig = Field(default_factory=LearningConfig)
    sensor: tuple[SensorConfig, ...] = ()

    @model_validator(mode="after")
    def _sensors_fit(self) -> Self:
        if len(self.sensor) > MAX_SENSORS:
            raise ValueError(
                f"there are {len(self.sensor)} sensors, and one host takes at most {MAX_SENSORS}. "
                "Move the rest to another host: `vibmon fleet` shows them together"
            )
        for key in ("name", "port"):
            if len({getattr(sensor, key) for sensor in self.sensor}) < len(self.sensor):
                raise ValueError(f"each [[sensor]] needs its own `{key}`")
        return self


def validate(settings: dict[str, Any], source: object) -> Config:
    """`settings` as a configuration, or an error that names each wrong key in `source`."""
    try:
        return Config.model_validate(settings, context=source.parent if isinstance(source, Path) else None)
    except ValidationError as error:
        faults = (explain(fault, Config) for fault in error.errors()[:SHOWN_FAULTS])
        raise VibmonError(f"{source}: {' '.join(faults)}") from None


def load(path: Path) -> Config:
    return validate(read(path), path)


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise VibmonError(f"{path}: a configuration may hold at most {MAX_CONFIG_BYTES:,} bytes.")
    too_deep = VibmonError(f"{path}: this is nested too deeply. A key may have at most {MAX_NESTING} parts.")
    try:
        text = path.read_text("utf-8-sig")
        if _TOO_DEEP.search(text):
            raise too_deep
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError:
        raise VibmonError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        form = 'A setting reads key = "text", key = 1.5 or key = true, with straight quotes.'
        raise VibmonError(f"{path}: this is not valid TOML: {error}. {form}") from None


def configured_sensor(path: Path, name: str | None) -> SensorConfig:
    """The sensor of that name in a configuration file, or its only one."""
    sensors = load(path).sensor
    meant = [one for one in sensors if name in (None, one.name)]
    if len(meant) != 1:
        raise VibmonError(f"{path}: name one of its sensors with --sensor: {', '.join(one.name for one in sensors)}.")
    return meant[0]
