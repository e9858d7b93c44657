"""Running a function in a process of its own, so that the caller neither stalls nor keeps its memory."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Generic, TypeVar, cast

from vibmon.errors import VibmonError

NICENESS = 10  # it gives way to the daemon, and still gets a tenth of a busy core

Result = TypeVar("Result")

_spawn = multiprocessing.get_context("spawn")
_turns = ThreadPoolExecutor(1, "child")  # a small board has memory for one at a time, however many sensors wait


class Child(Generic[Result]):
    """`Child(partial(function, ...)).future` gives the result, or raises `VibmonError`.

    Unlike a process pool's worker it can be stopped, and leaves no idle process behind.
    """

    def __init__(self, job: Callable[[], Result]) -> None:
        self._answers, self._theirs = _spawn.Pipe(duplex=False)
        self._process = _spawn.Process(target=_work, args=(job, self._theirs))
        self._starting, self._stopped = threading.Lock(), False
        self.future = _turns.submit(self._run)

    def stop(self) -> None:
        """A job writes each thing whole or not at all, so it may be killed at any moment."""
        with self._starting:
            self._stopped = True
            if self._process.pid:
                self._process.kill()

    def _run(self) -> Result:
        with self._answers:
            with self._starting, self._theirs:
                if self._stopped:
                    raise VibmonError("The training was stopped.")
                self._process.start()
            try:
                answer = self._answers.recv()
            except EOFError:
                self._process.join()
                raise VibmonError(
                    f"The training ended with status {self._process.exitcode}; the log may say why."
                ) from None
        self._process.join()
        if isinstance(answer, VibmonError):
            raise answer
        return cast(Result, answer)


def _work(job: Callable[[], object], answers: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    os.nice(NICENESS)
    try:
        answer = job()
    except (VibmonError, OSError) as error:
        answer = VibmonError(str(error))
    answers.send(answer)
