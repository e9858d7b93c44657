"""Writing the configuration, with each key's meaning beside it. An existing file keeps its comments and other keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypedDict

import tomlkit
from pydantic import BaseModel, TypeAdapter
from pydantic_core import PydanticUndefined

from vibmon.commissioning.ports import device_of
from vibmon.commissioning.sensor import SensorSettings
from vibmon.config import SERVICE_CONFIG, Config, SensorConfig, WebConfig, load, validate
from vibmon.notify.urls import read_urls
from vibmon.web.password import set_password

Settings = Mapping[str, Any]

HEADING = "# vibmon's configuration. A key that is commented out shows its default, or `...` if it has none.\n"
SECRET_FILES = ("mqtt-password", "notify-urls", "web-password")
SCALE_KEYS = ("unit", "counts_per_g", "zero")
EVERY_ADDRESS = "0.0.0.0:8080"


class MqttSettings(TypedDict, total=False):
    broker: str
    username: str
    tls: bool
    ca_file: str


@dataclass(frozen=True, repr=False)
class Secrets:
    """Each goes into a file of its own, beside the configuration."""

    broker_password: str | None = None
    notification_url: str | None = None  # joins any that are there
    web_password: str | None = None  # also opens the page to the network


def default_path() -> Path:
    """The service's file where the service is installed, and otherwise one in the current folder."""
    return SERVICE_CONFIG if SERVICE_CONFIG.parent.is_dir() else Path(SERVICE_CONFIG.name)


def render(model: type[BaseModel], settings: Settings, table: str = "") -> str:
    """`settings` as TOML, among all the keys of `model` and its tables."""
    keys, tables = [], []
    for name, field in model.model_fields.items():
        inner = f"{table}.{name}".lstrip(".")
        if inner == "sensor":
            tables += [render_sensor(sensor) for sensor in settings.get(name, ())]
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            tables.append(f"\n[{inner}]\n{render(field.annotation, settings.get(name, {}), inner)}")
        else:
            value = settings.get(name, field.default)
            shown = "..." if value in (None, PydanticUndefined) else tomlkit.item(value).as_string()
            line = f"{'' if name in settings else '# '}{name} = {shown}"
            keys.append(f"{line:36}  # {field.description}{_choices(field.annotation)}\n")
    return "".join(keys + tables)


def render_sensor(sensor: Settings) -> str:
    return f"\n[[sensor]]\n{render(SensorConfig, sensor, 'sensor')}"


def write(path: Path, sensor: SensorSettings | None, mqtt: MqttSettings, secrets: Secrets) -> Config:
    """Add `sensor` to the file, or update the one of its name or port. Nothing is written unless all is valid."""
    old = load(path) if path.exists() else Config()
    password_file, urls_file, web_file = (path.absolute().with_name(name) for name in SECRET_FILES)
    tables: dict[str, Settings] = {"mqtt": mqtt} if mqtt else {}
    if secrets.broker_password is not None:
        tables["mqtt"] = {**mqtt, "password_file": str(password_file)}
    urls = [secrets.notification_url] if secrets.notification_url else []
    if urls:
        tables["notify"] = {"urls_file": str(urls_file)}
        if old.notify.urls_file and old.notify.urls_file.exists():
            urls = list(dict.fromkeys([*read_urls(old.notify.urls_file), *urls]))
    if secrets.web_password:
        listen = EVERY_ADDRESS if old.web.listen == WebConfig().listen else old.web.listen
        tables["web"] = {"listen": listen, "password_file": str(web_file)}
    if path.exists():
        text = _updated(path, old, sensor, tables)
    else:
        text = HEADING + render(Config, {**tables, "sensor": [{"name": _free_name([]), **sensor}] if sensor else []})
    config = validate(tomlkit.parse(text).unwrap(), path)

    # In the service's folder, which is closed to others, the group's bit lets the service read a file.
    mode = 0o640 if web_file.parent == SERVICE_CONFIG.parent else 0o600
    if secrets.web_password:
        set_password(web_file, secrets.web_password)
        web_file.chmod(mode)
    if secrets.broker_password is not None:
        _write_secret(password_file, [secrets.broker_password], mode)
    if urls:
        _write_secret(urls_file, urls, mode)
    path.write_text(text, "utf-8")
    return config


def _write_secret(path: Path, lines: list[str], mode: int) -> None:
    path.unlink(missing_ok=True)
    path.touch(mode, exist_ok=False)
    path.write_text("\n".join([*lines, ""]), "utf-8")


def _updated(path: Path, old: Config, sensor: Settings | None, tables: Settings) -> str:
    document: Any = tomlkit.parse(path.read_text("utf-8-sig"))
    if tables.get("mqtt", {}).get("broker", old.mqtt.broker) != old.mqtt.broker:
        for key in ("username", "password_file"):  # one broker's password never goes to another
            document.get("mqtt", {}).pop(key, None)
    _merge(document, tables)
    if not sensor:
        return tomlkit.dumps(document)
    for index, known in enumerate(old.sensor):
        if known.name == sensor.get("name") or device_of(known.port) == device_of(sensor["port"]):
            for key in set(SCALE_KEYS) - set(sensor):
                document["sensor"][index].pop(key, None)
            _merge(document["sensor"][index], sensor)
            return tomlkit.dumps(document)
    return tomlkit.dumps(document) + render_sensor({"name": _free_name([each.name for each in old.sensor]), **sensor})


def _merge(table: Any, settings: Settings) -> None:
    for key, value in settings.items():
        if isinstance(value, dict) and key in table:
            _merge(table[key], value)
        else:
            table[key] = value


def _free_name(taken: list[str]) -> str:
    default = SensorConfig.model_fields["name"].default
    names = (f"{default}-{number}" if number > 1 else default for number in count(1))
    return next(name for name in names if name not in taken)


def _choices(annotation: Any) -> str:
    schema = TypeAdapter(annotation).json_schema()
    options = [schema, *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    choices = [choice for option in options for choice in option.get("enum", ())]
    return f" ({', '.join(choices)})" if choices else ""
