"""Notices that wait until every URL has had them. `now` is `time.monotonic()` throughout."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from vibmon.notify.courier import Courier
from vibmon.notify.notice import Errand, Notice, digest
from vibmon.notify.urls import mark

log = logging.getLogger(__name__)

MAX_WAITING = 200
MAX_SINGLY = 10  # more at once, as after an outage or when a USB hub fails, go as one message
FIRST_RETRY_S, LAST_RETRY_S = 15.0, 600.0  # the wait doubles from one to the other
CLOSE_S = 5.0


@dataclass
class Letter:
    notice: Notice
    reached: set[int] = field(default_factory=set)  # the marks of the URLs that have it


@dataclass(frozen=True)
class _Load:
    """An errand, and the letters that each of its notices stands for."""

    errand: Errand
    letters: list[list[Letter]]


class Mailbox:
    """Its first round checks every URL, so that a wrong one is known before the first alarm."""

    def __init__(self, urls: Sequence[str], letters: Iterable[Letter], dropped: int) -> None:
        self.letters = list(letters)  # oldest first
        self.dropped = dropped
        self._urls = urls
        self._faults: dict[int, str] = {}  # by URL
        self._courier: Courier | None = None
        self._loads: list[_Load] = []
        self._due_at, self._retry_s = -math.inf, FIRST_RETRY_S

    @property
    def fault(self) -> str | None:
        return self._faults[min(self._faults)] if self._faults else None

    def post(self, notices: Sequence[Notice]) -> None:
        self.letters += map(Letter, notices)
        self.dropped += len(self.letters[:-MAX_WAITING])
        del self.letters[:-MAX_WAITING]
        self._due_at, self._retry_s = -math.inf, FIRST_RETRY_S

    def tick(self, now: float) -> bool:
        """Says whether anything was delivered."""
        if not self._courier:
            if now >= self._due_at:
                self._loads = [self._load(number, url) for number, url in enumerate(self._urls, 1)]
                self._courier, self._due_at = Courier([load.errand for load in self._loads]), math.inf
            return False
        is_back = self._courier.is_back  # asked first, or its last words could be missed
        delivered = self._take_receipts(self._courier)
        if is_back:
            self._review(self._courier, now)
            self._courier = None
        return delivered

    def close(self) -> bool:
        """Says whether anything was delivered."""
        if not self._courier:
            return False
        self._courier.recall(CLOSE_S if self.letters else 0.0)
        return self._take_receipts(self._courier)

    def _load(self, number: int, url: str) -> _Load:
        letters = [letter for letter in self.letters if mark(url) not in letter.reached]
        notices = tuple(letter.notice for letter in letters)
        if len(letters) > MAX_SINGLY:
            return _Load(Errand(number, url, (digest(notices),)), [letters])
        return _Load(Errand(number, url, notices), [[letter] for letter in letters])

    def _take_receipts(self, courier: Courier) -> bool:
        before = len(self.letters), sum(len(letter.reached) for letter in self.letters)
        for load in self._loads:
            progress = courier.progress(load.errand.number)
            for letters in load.letters[: progress.delivered if progress else 0]:
                for letter in letters:
                    letter.reached.add(mark(load.errand.url))
        everyone = set(map(mark, self._urls))
        self.letters = [letter for letter in self.letters if not letter.reached >= everyone]
        return before != (len(self.letters), sum(len(letter.reached) for letter in self.letters))

    def _review(self, courier: Courier, now: float) -> None:
        for load in self._loads:
            number, progress = load.errand.number, courier.progress(load.errand.number)
            fault = progress and progress.fault
            if not fault and (not progress or progress.delivered < len(load.letters)):
                fault = f"Notification URL {number} took too long, or the process that sends to it failed."
            if fault and fault != self._faults.get(number):
                log.warning("%s", fault)
                self._faults[number] = fault
            elif not fault and number in self._faults:
                del self._faults[number]
                log.info("Notification URL %d works again.", number)
        if self.letters and self._due_at == math.inf:
            self._due_at, self._retry_s = now + self._retry_s, min(2 * self._retry_s, LAST_RETRY_S)
