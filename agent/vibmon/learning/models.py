"""The models in the data folder: seeding it, loading the active one, and making another one active."""

import hashlib
import logging
import time
from typing import Any

from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings
from vibmon.learning.teaching import NO_REMARK, Remark, open_alarm, tell
from vibmon.monitor.model import Model, NewerModelError
from vibmon.reading import EventKind, iso_time
from vibmon.store import history
from vibmon.store.controls import controls, keep_controls
from vibmon.store.database import Store
from vibmon.store.folder import set_aside
from vibmon.store.models import add_model, list_models, model_path
from vibmon.store.writer import Writer

log = logging.getLogger(__name__)


def starting_model(writer: Writer, sensor: SensorConfig) -> tuple[int | None, Model | None]:
    """The active model and its number, once the configured one has seeded the folder. Without one, vibmon learns."""
    store, number, model = writer.store, None, None
    with writer.surviving():
        while (active := controls(store, sensor.name).model) and not (model := read_model(store, active)):
            give_up(store, sensor.name, active)
        number = active
    if not sensor.model:
        return number, model
    seeds = [entry.seed for entry in list_models(store.folder, sensor.name) if entry.seed]
    if not sensor.model.exists() and (seeds or controls(store, sensor.name).model_lost):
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


def sensor_settings(store: Store, sensor: str) -> FeatureSettings:
    """How the daemon cuts this sensor's samples into features."""
    if not (saved := store.record(sensor, "settings", FeatureSettings)):
        raise VibmonError(f"The daemon has not run with {sensor} yet. Start `vibmon run`, or use `vibmon train`.")
    return saved


def read_model(store: Store, number: int | None, with_runs: bool = False) -> Model | None:
    """None if its file is damaged or missing."""
    try:
        return Model.load(model_path(store.folder, number), with_runs) if number else None
    except NewerModelError:
        raise
    except (VibmonError, FileNotFoundError):
        return None


def give_up(store: Store, sensor: str, number: int) -> None:
    """Set aside the active model, which cannot be read. The baseline before it takes over, or it is to be rebuilt.

    An open alarm is never left to another baseline, which may have been replaced for being blind to that fault.
    """
    keep_controls(store, sensor, controls(store, sensor))  # in a new database they follow from the files
    path = model_path(store.folder, number)
    trouble = f"was damaged and is set aside as {set_aside(path).name}" if path.exists() else "is missing"
    with store.transaction():
        if (told := controls(store, sensor)).model != number:
            return
        earlier = [
            entry.number
            for entry in list_models(store.folder, sensor)
            if entry.number < number and not entry.provisional and entry.time >= (told.baseline_since or "")
        ]
        heir = earlier[-1] if earlier and not told.learning and not open_alarm(store, sensor) else None
        remedy = f"Model {heir} is in use." if heir else "It will be rebuilt from the running that read healthy."
        reason = tell(
            store, sensor, EventKind.MODEL, f"Model {number} {trouble}. {remedy}", model=heir, model_lost=not heir
        )
    log.warning("%r: %s", sensor, reason)


def register(store: Store, sensor: str, model: Model, origin: str, **note: str) -> int:
    """Give the model a number and a file in the data folder."""
    now = iso_time(time.time())
    return add_model(
        store.folder, model.save, sensor=sensor, time=now, origin=origin, provisional=model.provisional, **note
    )


def vouch(store: Store, sensor: str, number: int, model: Model, reason: str, remark: Remark = NO_REMARK) -> str:
    """Use a model that a person chose. Learning ends, or builds on it if it is provisional. Needs a transaction."""
    changes: dict[str, Any] = {
        "model": number,
        "learning": model.provisional,
        "model_lost": False,
        "foundation": number if model.provisional else None,
        "foundation_serial": history.last_serial(store, sensor),
        "unexamined": [],
    }
    return tell(store, sensor, EventKind.MODEL, reason, remark, **changes)
