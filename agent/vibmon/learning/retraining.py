"""Training at a person's request: from stored history or recordings, or by adding to the present baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

from vibmon.errors import VibmonError
from vibmon.features.settings import Floats
from vibmon.learning.blocks import as_runs
from vibmon.learning.drift import typical_change
from vibmon.learning.levels import levels
from vibmon.learning.models import register, sensor_settings, vouch
from vibmon.learning.teaching import Remark, open_alarm, tell
from vibmon.monitor.model import Model
from vibmon.monitor.reasons import describe
from vibmon.monitor.training import train
from vibmon.reading import Cause, EventKind, State
from vibmon.store.blocks import LEARNABLE, Standing, find_blocks
from vibmon.store.controls import controls
from vibmon.store.database import Store
from vibmon.store.folder import daemon_running
from vibmon.store.history import MOST_BLOCKS, last_serial
from vibmon.store.models import list_models, model_path
from vibmon.store.records import Block
from vibmon.store.span import Span


def _period(blocks: Sequence[Block]) -> str:
    return f"{blocks[0].time[:19]}Z to {blocks[-1].time[:19]}Z"


def stored_runs(store: Store, sensor: str, span: Span, with_flagged: bool) -> tuple[list[Floats], str]:
    """What to retrain from, and in words where it comes from. Maintenance is always left out."""
    key = sensor_settings(store, sensor).key
    flagged = find_blocks(store, sensor, key, [Standing.FLAGGED], 1, span)
    standings = [standing for standing in Standing if with_flagged or standing is not Standing.FLAGGED]
    if blocks := find_blocks(store, sensor, key, standings, MOST_BLOCKS, span):
        caveat = f", {'with' if with_flagged else 'without'} its warnings and alarms" if flagged else ""
        return as_runs(blocks), f"retrained on {_period(blocks)}{caveat}"
    if flagged:
        raise VibmonError("All the running in that time was flagged. If it was normal, add --include-flagged.")
    raise VibmonError(f"No running of {sensor} is stored for that time, outside maintenance. Give a longer time.")


def put_to_use(store: Store, sensor: str, model: Model, origin: str, remark: Remark) -> str:
    number = register(store, sensor, model, origin)
    reason = f"Model {number} is in use: {origin}. Its levels: {levels(model.levels)}."
    with store.transaction():
        return vouch(store, sensor, number, model, reason, remark)


@dataclass(frozen=True)
class Addition:
    """Stored running that someone says was normal, and the model that it would be added to."""

    sensor: str
    model: Model
    blocks: list[Block]
    flagged: bool  # whether it held a warning or an alarm, or what may lead up to one
    current: bool  # whether it reaches into the running of the open alarm

    def in_words(self) -> str:
        """What it is, and how it differs from the baseline."""
        strange = [block for block in self.blocks if block.state is not State.OK] or self.blocks
        windows = sum(block.windows for block in self.blocks)
        lines = [f"{self.sensor}: {windows:,} stored windows, {_period(self.blocks)}. Against the baseline:"]
        return "\n  ".join([*lines, *map(describe, typical_change(self.model, as_runs(strange)))])

    def trained(self) -> Model:
        model = self.model
        try:
            return train([*model.runs, *as_runs(self.blocks)], model.settings, model.faulty_runs, model.provisional)
        except VibmonError:  # its advice is for someone who makes recordings
            raise VibmonError("That time holds too little steady running to learn from. Give a longer time.") from None

    def adopt(self, store: Store, trained: Model, remark: Remark) -> str:
        words = put_to_use(store, self.sensor, trained, f"accepted {_period(self.blocks)} as normal", remark)
        with store.transaction():
            if self.current and (condition := open_alarm(store, self.sensor)):
                reason = f"The {condition} is closed, as that running was accepted."
                changes = {"resolved": True, "warned": False, "acknowledged": None}
                words += f" {tell(store, self.sensor, EventKind.RESOLVED, reason, Remark(who=remark.who), **changes)}"
        return words


def addition(store: Store, sensor: str, span: Span, harmless_only: bool) -> Addition | None:
    """None if there is no such running."""
    if not (number := controls(store, sensor).model):
        raise VibmonError(f"{sensor} has no model to add to yet: it is still learning. `vibmon retrain` makes one now.")
    model = Model.load(model_path(store.folder, number))
    key, standings = model.settings.key, [Standing.NOVEL] if harmless_only else list(Standing)
    if not (blocks := find_blocks(store, sensor, key, standings, MOST_BLOCKS, span)):
        return None
    if harmless_only:
        return Addition(sensor, model, blocks, flagged=False, current=False)
    flagged = bool(find_blocks(store, sensor, key, [Standing.FLAGGED], 1, span))
    later = range(blocks[-1].serial + 1, last_serial(store, sensor) + 1)
    current = flagged and not find_blocks(store, sensor, key, LEARNABLE, 1, serials=later)
    return Addition(sensor, model, blocks, flagged or blocks[-1].cause is Cause.UNDECIDED, current)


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
            store, sensor, number, model, f"Model {number} is in use again. Its levels: {levels(model.levels)}.", remark
        )
