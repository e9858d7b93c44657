"""The models in the data folder: seeding it, loading the active one, and making another one active."""

import hashlib
import logging
import time
from typing import Any

from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.learning.teaching import NO_REMARK, Remark, tell
from vibmon.monitor.model import Model, NewerModelError
from vibmon.reading import EventKind, iso_time
from vibmon.store import history
from vibmon.store.controls import controls
from vibmon.store.database import Store
from vibmon.store.folder import set_aside
from vibmon.store.models import add_model, list_models, model_path
from vibmon.store.writer import Writer

log = logging.getLogger(__name__)


def starting_model(writer: Writer, sensor: SensorConfig) -> tuple[int | None, Model | None]:
    """The active model and its number, once the configured one has seeded the folder. Without one, vibmon learns."""
    number, model = active_model(writer, sensor.name)
    if not sensor.model:
        return number, model
    store = writer.store
    seeds = [entry.seed for entry in list_models(store.folder, sensor.name) if entry.seed]
    if seeds and not sensor.model.exists():
        return number, model
    with sensor.model.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum in seeds[-1:]:  # whatever was taught since then wins
        return number, model
    model = Model.load(sensor.model)
    check_fits(model, sensor)  # before it is copied, or the folder would be stuck with it
    number = register(store, sensor.name, model, origin := f"copied from {sensor.model.name}", seed=checksum)
    with writer.surviving(), store.transaction():
        vouch(store, sensor.name, number, model, f"Model {number} is in use: {origin}.")
    return number, Model.load(model_path(store.folder, number), with_runs=False)


def check_fits(model: Model, sensor: SensorConfig) -> None:
    trained = model.settings
    model.check_fits(sensor.rate_hz or trained.rate_hz, len(sensor.columns) or trained.axes)
    if sensor.window_s and round(sensor.window_s * trained.rate_hz) != trained.window:
        raise VibmonError(f"The model has windows of {trained.window_s:g} s, not {sensor.window_s:g} s.")


def active_model(writer: Writer, sensor: str) -> tuple[int | None, Model | None]:
    """A damaged one is set aside, and the baseline before it takes over."""
    store, number, learning = writer.store, None, False
    with writer.surviving():
        number, learning = controls(store, sensor).model, controls(store, sensor).learning
    while number:
        path = model_path(store.folder, number)
        try:
            return number, Model.load(path, with_runs=False)
        except NewerModelError:
            raise
        except FileNotFoundError:
            trouble = f"Model {number} is missing."
        except VibmonError:
            trouble = f"Model {number} was damaged and is set aside as {set_aside(path).name}."
        earlier = [
            each.number for each in list_models(store.folder, sensor) if each.number < number and not each.provisional
        ]
        number = earlier[-1] if earlier and not learning else None
        reason = f"{trouble} {f'Model {number} is in use.' if number else 'Learning goes on without it.'}"
        log.warning("%r: %s", sensor, reason)
        with writer.surviving(), store.transaction():
            tell(store, sensor, EventKind.MODEL, reason, model=number, learning=not number, foundation=None)
    return None, None


def register(store: Store, sensor: str, model: Model, origin: str, **note: str) -> int:
    """Give the model a number and a file in the data folder."""
    now = iso_time(time.time())
    return add_model(
        store.folder, model.save, sensor=sensor, time=now, origin=origin, provisional=model.provisional, **note
    )


def vouch(store: Store, sensor: str, number: int, model: Model, reason: str, remark: Remark = NO_REMARK) -> str:
    """Use a model that a person chose. Learning ends, or builds on it if it is provisional. Needs a transaction."""
    changes: dict[str, Any] = {"model": number, "learning": model.provisional}
    if model.provisional:
        changes |= {"foundation": number, "foundation_serial": history.last_serial(store, sensor)}
    return tell(store, sensor, EventKind.MODEL, reason, remark, **changes)


def levels(model: Model) -> str:
    """The model's healthy levels in words: a range, if its modes differ."""
    modes = model.describe()["modes"]

    def spread(name: str) -> str:
        values = sorted(mode[name] for mode in modes)
        return " to ".join(dict.fromkeys((f"{values[0]:.3g}", f"{values[-1]:.3g}")))

    return f"{spread('velocity_mm_s')} mm/s and {spread('rms_g')} g RMS"
