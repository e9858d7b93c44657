"""Training at a person's request: from stored history or recordings, or by adding to the present baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from vibmon.errors import VibmonError
from vibmon.features.settings import FeatureSettings, Floats
from vibmon.learning.blocks import as_runs
from vibmon.learning.models import levels, register, vouch
from vibmon.learning.progress import LEARNABLE, typical_change
from vibmon.learning.teaching import Remark
from vibmon.monitor.model import Model
from vibmon.monitor.reasons import describe
from vibmon.monitor.training import train
from vibmon.reading import FLAGGED, State
from vibmon.store import history
from vibmon.store.controls import controls
from vibmon.store.database import Store
from vibmon.store.folder import daemon_running
from vibmon.store.models import list_models, model_path
from vibmon.store.records import Block
from vibmon.store.span import Span


def sensor_settings(store: Store, sensor: str) -> FeatureSettings:
    """How the daemon cuts this sensor's samples into features."""
    if not (saved := store.state(sensor, "settings")):
        raise VibmonError(f"The daemon has not run with {sensor} yet. Start `vibmon run`, or use `vibmon train`.")
    return FeatureSettings(**saved)


def present_model(store: Store, sensor: str) -> Model | None:
    number = controls(store, sensor).model
    return Model.load(model_path(store.folder, number)) if number else None


def _period(blocks: Sequence[Block]) -> str:
    return f"{blocks[0].time[:19]}Z to {blocks[-1].time[:19]}Z"


def stored_runs(store: Store, sensor: str, span: Span, with_flagged: bool) -> tuple[list[Floats], str]:
    """What to retrain from, and in words where it comes from. Maintenance is always left out."""
    key = sensor_settings(store, sensor).key
    flagged = history.blocks(store, span, sensor, key, limit=1, states=FLAGGED)
    if blocks := history.blocks(store, span, sensor, key, states=(*LEARNABLE, *FLAGGED) if with_flagged else LEARNABLE):
        origin = f"retrained on {_period(blocks)}"
        return as_runs(blocks), origin + (
            f", {'with' if with_flagged else 'without'} its warnings and alarms" if flagged else ""
        )
    if flagged:
        raise VibmonError("All the running in that time was flagged. If it was normal, add --include-flagged.")
    raise VibmonError(f"No running of {sensor} is stored for that time, outside maintenance. Give a longer time.")


def put_to_use(store: Store, sensor: str, model: Model, origin: str, remark: Remark) -> str:
    number = register(store, sensor, model, origin)
    with store.transaction():
        return vouch(
            store, sensor, number, model, f"Model {number} is in use: {origin}. Its levels: {levels(model)}.", remark
        )


@dataclass(frozen=True)
class Addition:
    """Stored running that someone says was normal, and the model that it would be added to."""

    sensor: str
    model: Model
    blocks: list[Block]
    flagged: bool  # whether it held a warning or an alarm

    def in_words(self) -> str:
        """What it is, and how it differs from the baseline."""
        strange = [block for block in self.blocks if block.state is not State.OK] or self.blocks
        windows = sum(block.windows for block in self.blocks)
        lines = [f"{self.sensor}: {windows:,} stored windows, {_period(self.blocks)}. Against the baseline:"]
        return "\n  ".join([*lines, *map(describe, typical_change(self.model, as_runs(strange)))])

    @property
    def origin(self) -> str:
        return f"accepted {_period(self.blocks)} as normal"

    def trained(self) -> Model:
        model = self.model
        try:
            return train([*model.runs, *as_runs(self.blocks)], model.settings, model.faulty_runs, model.provisional)
        except VibmonError:  # its advice is for someone who makes recordings
            raise VibmonError("That time holds too little steady running to learn from. Give a longer time.") from None


def addition(store: Store, sensor: str, span: Span, harmless_only: bool) -> Addition | None:
    """None if there is no such running."""
    if not (model := present_model(store, sensor)):
        raise VibmonError(f"{sensor} has no model to add to yet: it is still learning. `vibmon retrain` makes one now.")
    states = (State.UNFAMILIAR,) if harmless_only else (*LEARNABLE, *FLAGGED)
    if not (blocks := history.blocks(store, span, sensor, model.settings.key, states=states)):
        return None
    flagged = not harmless_only and history.blocks(store, span, sensor, model.settings.key, limit=1, states=FLAGGED)
    return Addition(sensor, model, blocks, bool(flagged))


def roll_back(store: Store, sensor: str, number: int | None, remark: Remark) -> str:
    """Return to model `number`, or without one to the last baseline before the active model."""
    entries, active = list_models(store.folder, sensor), controls(store, sensor).model
    if number is None:
        earlier = [each.number for each in entries if not each.provisional and (not active or each.number < active)]
        if not earlier:
            raise VibmonError(f"{sensor} has no earlier baseline. `vibmon model list` shows its models.")
        number = earlier[-1]
    if number not in (entry.number for entry in entries):
        raise VibmonError(f"{sensor} has no model {number}. `vibmon model list` shows its models.")
    model = Model.load(model_path(store.folder, number))
    if daemon_running(store.folder) and model.settings.key != sensor_settings(store, sensor).key:
        raise VibmonError(f"Model {number} is for another rate, window or number of axes. Stop the daemon first.")
    with store.transaction():
        return vouch(
            store, sensor, number, model, f"Model {number} is in use again. Its levels: {levels(model)}.", remark
        )
