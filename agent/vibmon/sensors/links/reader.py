"""One thread that reads every port and does nothing else, so that no disk, lock or peer can make it late."""

import math
import os
import select
import sys
import threading
import time
from collections import deque

from vibmon.sensors.links.source import LONGEST_WAIT_S, Source

# After each system call the reader waits this long for a busy thread to give up the interpreter. With Python's own
# 5 ms, a round of 32 ports would take longer than a port's buffer lasts.
SWITCH_INTERVAL_S = 0.0002


class Reader:
    """`fileno` is readable, until `clear`, once a source has become ready."""

    def __init__(self) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        self._sources: list[Source] = []
        self._lock = threading.Lock()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._nudge = os.eventfd(0, os.EFD_CLOEXEC)  # ends the thread's sleep
        self._ended = False
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)
        self._thread.start()

    def add(self, source: Source) -> None:
        with self._lock:
            self._sources.append(source)
        os.eventfd_write(self._nudge, 1)

    def remove(self, source: Source) -> None:
        with self._lock:
            self._sources.remove(source)

    def fileno(self) -> int:
        return self._bell

    def clear(self) -> None:
        """Call it when `fileno` is readable, before polling the links."""
        os.eventfd_read(self._bell)
        if self._ended:  # by a bug; going on would leave every sensor unwatched
            raise RuntimeError("The thread that reads the ports has ended.")

    def close(self) -> None:
        self._ended = True
        os.eventfd_write(self._nudge, 1)
        self._thread.join()
        os.close(self._bell)
        os.close(self._nudge)

    def _run(self) -> None:
        try:
            wait_s = 0.0
            while not self._ended:
                due, wait_s = self._go_round(wait_s)
                if select.select([self._nudge], [], [], max(due - time.monotonic(), 0))[0]:
                    os.eventfd_read(self._nudge)
        finally:
            self._ended = True
            os.eventfd_write(self._bell, 1)

    def _go_round(self, wait_s: float) -> tuple[float, float]:
        """Attend to each source that cannot wait for another `wait_s`. Returns when to come again, and that wait.

        Waking costs more than reading, so all ports share the wake-ups of the one that needs the most.
        """
        began, ready = time.monotonic(), False
        next_at, wait_s, due = began + wait_s, LONGEST_WAIT_S, math.inf
        with self._lock:
            attended = [source for source in self._sources if source.due <= next_at]
            # A piece from each in turn: after each, the kernel needs a moment to refill that terminal.
            turns = deque(attended)
            while turns:
                if (source := turns.popleft()).fetch():
                    turns.append(source)
            now = time.monotonic()
            for source in attended:
                ready |= source.attend(now)
            for source in self._sources:
                if source.wait_s < wait_s:
                    wait_s = source.wait_s
                if began < source.due < due:
                    due = source.due
        if ready:
            os.eventfd_write(self._bell, 1)
        return min(due, began + wait_s), wait_s
