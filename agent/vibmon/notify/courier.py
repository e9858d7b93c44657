"""The daemon's handle on the child that delivers. A thread does all the waiting."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from vibmon.notify.notice import Errand, Progress


class Courier:
    """Sets off at once. The URLs go through a pipe, since a command line or an environment can be read by others."""

    def __init__(self, errands: Sequence[Errand]) -> None:
        self._progress: dict[int, Progress] = {}
        self._child: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._follow, args=[errands], name="notify", daemon=True)
        self._thread.start()

    @property
    def is_back(self) -> bool:
        return not self._thread.is_alive()

    def progress(self, number: int) -> Progress | None:
        """The last that was heard of that errand."""
        return self._progress.get(number)

    def recall(self, wait_s: float) -> None:
        """Let it finish for at most `wait_s`."""
        self._thread.join(wait_s)
        if self._child:
            self._child.kill()
            self._thread.join()

    def _follow(self, errands: Sequence[Errand]) -> None:
        command, pipe = [sys.executable, "-P", "-m", "vibmon.notify.services"], subprocess.PIPE
        # A child that cannot start, or that dies, leaves its errands undone, and that is reported.
        with (
            suppress(OSError, EOFError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child,
        ):
            self._child = child
            assert child.stdin and child.stdout
            pickle.dump(list(errands), child.stdin)
            child.stdin.close()
            while progress := pickle.load(child.stdout):
                self._progress[progress.number] = progress
