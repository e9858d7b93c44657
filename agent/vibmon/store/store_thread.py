"""The thread that owns the daemon's writing connection, and commits one batch at a time."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from vibmon.store.batch import Pending
from vibmon.store.committer import Committer, Order, Outcome


class StoreThread:
    def __init__(self, folder: Path, pending: Pending) -> None:
        self._pending = pending
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="store")
        self._committer = self._thread.submit(Committer, folder).result()
        self._commit: Future[Outcome] | None = None
        self._started_at = -math.inf
        self.aside = self._committer.aside  # where a damaged predecessor of the database is now

    @property
    def busy(self) -> bool:
        """From `start` until `outcome` has given one."""
        return self._commit is not None

    def start(self, order: Order) -> None:
        self._started_at = time.monotonic()
        self._commit = self._thread.submit(self._committer.commit, self._pending.hand_over(), order)

    def outcome(self, patience_s: float | None) -> Outcome | None:
        """Of the commit under way, if it ends within `patience_s` of its start. What it left is pending again."""
        if not self._commit:
            return None
        try:
            outcome = self._commit.result(patience_s and self._started_at + patience_s - time.monotonic())
        except TimeoutError:
            return None
        self._commit = None
        self._pending.take_back(outcome.unstored)
        return outcome

    def replace_database(self) -> None:
        """It waits: nothing can be read meanwhile anyway."""
        self.aside = self._thread.submit(self._committer.replace_database).result()

    def close(self) -> None:
        self._thread.submit(self._committer.close).result()
        self._thread.shutdown()
