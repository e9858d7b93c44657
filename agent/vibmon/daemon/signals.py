"""What the daemon has been asked by signal. It is light to import, so that it listens from the very start."""

import os
import signal
from types import FrameType

HEEDED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Signals:
    """The handler only takes note: the loop acts between two turns, when nothing is half done.

    `fileno` is readable from a signal until `clear`.
    """

    def __init__(self) -> None:
        self.stop = False
        self._reload = False
        self._bell, ring = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(ring)
        for number in HEEDED:
            signal.signal(number, self._note)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HEEDED)

    def hold(self) -> None:
        """Keep them pending through an `exec`, until the new program listens."""
        signal.pthread_sigmask(signal.SIG_BLOCK, HEEDED)

    def fileno(self) -> int:
        return self._bell

    def clear(self) -> None:
        os.read(self._bell, 4096)

    def take_reload(self) -> bool:
        asked, self._reload = self._reload, False
        return asked

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGHUP:
            self._reload = True
        else:
            self.stop = True
