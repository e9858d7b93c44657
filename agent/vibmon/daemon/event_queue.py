"""One sensor's events, held in their order until each has its diagnosis."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import replace

from vibmon.analysis.diagnosis import Finding
from vibmon.reading import Event

PATIENCE_S = 15.0  # then the alarm goes out without its finding


class EventQueue:
    def __init__(self) -> None:
        self._waiting: deque[tuple[Event, Future[Finding | None] | None, float]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, event: Event, finding: Future[Finding | None] | None) -> None:
        self._waiting.append((event, finding, time.monotonic() + PATIENCE_S))

    def take(self, block: bool = False) -> Iterator[Event]:
        while self._waiting:
            event, finding, deadline = self._waiting[0]
            if finding and not finding.done() and (left_s := deadline - time.monotonic()) > 0:
                if not block:
                    return
                wait([finding], left_s)
            self._waiting.popleft()
            if finding and finding.done() and (found := finding.result()):
                event = replace(event, finding=found.words, advice=found.advice)
            yield event
