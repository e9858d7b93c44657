"""Replacing a baseline whose file was lost. Learning anew instead could take a fault for normal."""

from pathlib import Path

from vibmon.errors import VibmonError
from vibmon.learning.blocks import as_runs
from vibmon.learning.levels import levels
from vibmon.learning.models import register, sensor_settings
from vibmon.learning.teaching import open_alarm, record, tell, warning
from vibmon.monitor.training import train
from vibmon.reading import EventKind
from vibmon.store.blocks import Standing, find_blocks
from vibmon.store.controls import controls
from vibmon.store.database import Store, open_store
from vibmon.store.history import MOST_BLOCKS
from vibmon.store.records import BLOCK_WINDOWS

REBUILT_FROM_S = 7 * 86_400  # of running
ADVICE = "Restore a backup; or, once you know that the machine is healthy, use `vibmon relearn`."


def rebuild(folder: Path, sensor: str, first_serial: int) -> None:
    """Train on the first running that the lost model was learned from, or that it found healthy.

    Later running could hold a fault that had not yet reached the warning level.
    """
    with open_store(folder) as store:
        settings, told = sensor_settings(store, sensor), controls(store, sensor)
        first = max(first_serial, told.foundation_serial) + 1
        serials = range(first, first + round(REBUILT_FROM_S / (BLOCK_WINDOWS * settings.window_s)))
        if not (blocks := find_blocks(store, sensor, settings.key, [Standing.USUAL], MOST_BLOCKS, serials=serials)):
            raise VibmonError("No healthy running is stored.")
        model = train(as_runs(blocks), settings)
        number = register(store, sensor, model, origin := "rebuilt from stored running")
        reason = f"Model {number} is in use: {origin}. Its levels: {levels(model.levels)}."
        with store.transaction():
            if controls(store, sensor).model_lost:
                tell(store, sensor, EventKind.MODEL, reason, model=number, model_lost=False)


def tell_failure(store: Store, sensor: str, error: str) -> None:
    """A machine that nothing judges must not pass for a healthy one."""
    reason = f"The machine is not being judged: its model is lost, and could not be rebuilt. {error}"
    with store.transaction():
        if open_alarm(store, sensor):
            tell(store, sensor, EventKind.MODEL, f"{reason} {ADVICE}")
        else:
            record(store, warning(sensor, reason, ADVICE), warned=True)
