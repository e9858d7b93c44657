"""The work that follows from storing: roll-ups, the correction of times, and pruning.

What is left to do is kept in the database, so that neither a restart nor a failed commit skips any.
"""

from vibmon.store import retention
from vibmon.store.batch import Batch
from vibmon.store.correction import Correction, correct_readings, correct_small_tables
from vibmon.store.database import NODE, Store
from vibmon.store.rollups import period_of, roll_up


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._within: tuple[float, float] | None = None  # the limits that the database is known to keep

    def follow(self, batch: Batch, now: str) -> None:
        """Call it in the batch's transaction. It rolls up the periods that the clock has left."""
        store = self._store
        was_open = set(store.state(NODE, "open_periods") or ())
        periods = was_open | {period_of(str(time)) for time, _ in batch.readings}
        still_open = periods & {period_of(now)}
        for period in sorted(periods - still_open):
            roll_up(store, period)
            self._within = None
        if batch.waveforms:
            self._within = None
        if still_open != was_open:
            store.set_state(NODE, "open_periods", list(still_open))
        if batch.correction:
            correct_small_tables(store, batch.correction)
            store.set_state(NODE, "correction", batch.correction)

    def step(self, whole_days: float, max_mb: float) -> bool:
        """One short step of correcting times, or else of pruning. Says whether there may be more."""
        store = self._store
        if correction := store.record(NODE, "correction", Correction):
            with store.transaction():
                store.set_state(NODE, "correction", correct_readings(store, correction))
            return True
        if self._within != (whole_days, max_mb):
            with store.transaction():
                if retention.prune(store, whole_days, max_mb):
                    return True
            self._within = whole_days, max_mb
        return False
