"""Consecutive running windows, gathered into blocks of features and stored to train from."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from vibmon.features.settings import FeatureSettings, Floats
from vibmon.monitor.baseline import SHORTEST_BLOCK
from vibmon.monitor.pipeline import Step
from vibmon.reading import STATE_CODES, Cause, Reading, State
from vibmon.store.records import BLOCK_WINDOWS, Block
from vibmon.store.writer import Writer

KEEP_ONE_IN = 8  # all of them would use up half of what the SD card is to be written a day
DENSE_BLOCKS = 256  # kept without thinning after a start, and of unusual running: about an hour
DENSE_REFILL = 1 / 32  # with each block, so that a machine that is always unusual costs little more


class BlockKeeper:
    """A block ends when it is full, or with a run or a ramp. It has its worst window's state and its last's cause."""

    def __init__(self, writer: Writer, sensor: str, settings: FeatureSettings, serial: int) -> None:
        self.serial = serial  # of the last block, kept or not
        self._writer, self._sensor, self._key = writer, sensor, settings.key
        self._features = np.empty((BLOCK_WINDOWS, settings.size), "<f2")
        self.restart()

    def restart(self) -> None:
        self._dense_until = self.serial + DENSE_BLOCKS
        self._unusual_left: float = DENSE_BLOCKS
        self._windows, self._starting = 0, False

    def add(self, step: Step, reading: Reading, unjudged: bool = False) -> Block | None:
        """Returns the block that this window ends, whether it is kept or not. `unjudged` running is never learned."""
        if not step.running or step.features is None:
            return self._end() if self._windows else None
        starting = reading.cause is Cause.STARTING
        ended = self._end() if self._windows and starting != self._starting else None
        if not self._windows:
            self._starting = starting
            self._worst, self._maintenance = State.LEARNING, False
        # An open alarm taints the windows that look well, too.
        self._worst = max(self._worst, reading.state, reading.condition or reading.state, key=STATE_CODES.__getitem__)
        self._maintenance |= reading.maintenance
        self._time, self._cause = str(reading.time), Cause.UNDECIDED if unjudged else reading.cause
        self._features[self._windows] = step.features
        self._windows += 1
        return self._end() if self._windows == BLOCK_WINDOWS else ended

    def _end(self) -> Block | None:
        windows, self._windows = self._windows, 0
        if windows < SHORTEST_BLOCK:
            return None
        self.serial += 1
        block = Block(
            time=self._time,
            sensor=self._sensor,
            key=self._key,
            state=self._worst,
            cause=self._cause,
            maintenance=self._maintenance,
            windows=windows,
            features=self._features[:windows].tobytes(),
            serial=self.serial,
        )
        self._unusual_left = min(self._unusual_left + DENSE_REFILL, DENSE_BLOCKS)
        if self.serial <= self._dense_until or self.serial % KEEP_ONE_IN == 0:
            self._writer.add_block(block)
        elif block.state not in (State.LEARNING, State.OK) and self._unusual_left >= 1:
            self._unusual_left -= 1
            self._writer.add_block(block)
        return block


def as_runs(blocks: Iterable[Block]) -> list[Floats]:
    """Views of the stored float16, which training widens a block at a time."""
    return [cast(Floats, np.frombuffer(block.features, "<f2").reshape(block.windows, -1)) for block in blocks]
