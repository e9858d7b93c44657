"""What a person has told vibmon about a sensor. Commands write it, and the daemon follows."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vibmon.errors import VibmonError
from vibmon.reading import Event, State, epoch_s
from vibmon.snapshot import Acknowledgement, Maintenance
from vibmon.store.database import NODE, Store, open_store
from vibmon.store.models import list_models, model_path
from vibmon.store.records import event_row


@dataclass(frozen=True)
class Controls:
    model: int | None = None  # the number of the active one
    learning: bool = True
    baseline_since: str | None = None  # when relearning was last asked for
    foundation: int | None = None  # a model that a person vouched for during learning, which builds on it
    foundation_serial: int = 0  # the last block before a person last chose the model
    maintenance_until: str | None = None
    maintenance_s: float = 0.0  # its whole length, which bounds it even if the clock goes back
    maintenance_note: str = ""
    acknowledged: str | None = None  # the condition that someone has seen
    acknowledged_at: str | None = None
    acknowledged_by: str = ""
    acknowledged_note: str = ""
    resolved: bool = False  # a person closed the alarm, and the daemon has yet to follow
    warned: bool = False  # learning opened a warning, and the daemon has yet to follow
    model_lost: bool = False  # its file was damaged or missing, and no other has taken over
    unexamined: list[int] = field(default_factory=list)  # the learned modes whose waveforms await a diagnosis

    @property
    def acknowledgement(self) -> Acknowledgement | None:
        if not self.acknowledged:
            return None
        return Acknowledgement(
            condition=State(self.acknowledged),
            time=self.acknowledged_at,
            who=self.acknowledged_by,
            note=self.acknowledged_note,
        )

    @property
    def maintenance(self) -> Maintenance | None:
        """None once it has run out."""
        until = self.maintenance_until
        return Maintenance(until=until, note=self.maintenance_note) if until and epoch_s(until) > time.time() else None


def stored_controls(store: Store, sensor: str) -> Controls | None:
    return store.record(sensor, "controls", Controls)


def keep_controls(store: Store, sensor: str, told: Controls) -> None:
    """Store them in a new database, unless a command was quicker."""
    with store.transaction():
        store.set_state(sensor, "controls", stored_controls(store, sensor) or told)


def controls(store: Store, sensor: str) -> Controls:
    if saved := stored_controls(store, sensor):
        return saved
    # The database was lost but the models were not. Learning anew could take a fault for normal.
    if not (entries := list_models(store.folder, sensor)):
        return Controls()
    last = entries[-1]
    return Controls(model=last.number, learning=last.provisional, foundation=last.number if last.provisional else None)


def set_controls(store: Store, sensor: str, **changes: Any) -> None:
    """Call it inside a transaction."""
    store.set_state(sensor, "controls", replace(controls(store, sensor), **changes))


def change_controls(store: Store, event: Event, **changes: Any) -> None:
    """Change the controls of the event's sensor and record the event. Call it inside a transaction."""
    set_controls(store, event.sensor, **changes)
    store.insert("events", [event_row(event) | {"unsent": bool(store.state(NODE, "publishing"))}])


def model_file(model: Path | None, data_dir: Path | None, sensor: str | None) -> Path:
    """The file that `--model` names, or else the sensor's active model in the data folder."""
    if model:
        return model
    with open_store(data_dir) as store:
        sensor = store.pick_sensor(sensor)
        if (number := controls(store, sensor).model) is None:
            raise VibmonError(f"{sensor} has no model yet: it is still learning. `vibmon status` shows how far it is.")
        return model_path(store.folder, number)
