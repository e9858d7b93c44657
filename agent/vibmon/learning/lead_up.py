"""The running before a warning, which may already hold the fault although it read `ok`."""

from concurrent.futures import Future
from functools import partial

from vibmon.monitor.pipeline import Step
from vibmon.reading import FLAGGED
from vibmon.store.blocks import flag_lead_up
from vibmon.store.writer import Writer


class LeadUp:
    """Flags the stored blocks that came before each warning."""

    def __init__(self, writer: Writer, sensor: str) -> None:
        self._writer, self._sensor = writer, sensor
        self._calm_serial: int | None = None  # of the last block before the CUSUM began to rise
        self._alarm_open = False
        self._after: int | None = None  # the serial after which blocks are still to be flagged
        self._flagging: Future[int] | None = None

    def observe(self, step: Step, serial: int, least_blocks: int) -> bool:
        """Take in a step and the last block's serial, and say whether a warning has just opened."""
        was_open, self._alarm_open = self._alarm_open, step.reading.condition in FLAGGED
        if self._calm_serial is None or was_open or (step.running and not step.suspect and not self._alarm_open):
            self._calm_serial = serial
        if was_open or not self._alarm_open:
            return False
        # A fault that took this long to go from suspect to certain took about as long to become suspect.
        after = serial - max(least_blocks, 2 * (serial - self._calm_serial))
        self._after = after if self._after is None else min(after, self._after)
        self._flag(self._after)
        return True

    @property
    def pending(self) -> bool:
        return self._after is not None

    def flagged_after(self) -> int | None:
        """The serial after which blocks have been flagged since the last call. A failed write is tried again."""
        if self._after is None or not self._flagging or not self._flagging.done():
            return None
        if self._flagging.exception():
            self._flag(self._after)
            return None
        self._after = None
        return self._flagging.result()

    def _flag(self, after: int) -> None:
        self._flagging = self._writer.submit(partial(flag_lead_up, sensor=self._sensor, after=after))
