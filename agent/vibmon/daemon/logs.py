"""The daemon's log: a line for each message, with journald's priorities, and repeats held back."""

import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

QUIET_S = 600  # a fault that persists is worth a line this often
MAX_REMEMBERED = 200  # distinct messages; 32 sensors have fewer at any one time
ALWAYS = {"always": True}  # the `extra` of a message that answers a person, and so is never held back
SYSLOG_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6, logging.DEBUG: 7}


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RepeatFilter())
    dated = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(JournalFormatter() if _stderr_is_journal() else dated)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("vibmon").setLevel(logging.INFO)


def _stderr_is_journal() -> bool:
    stderr = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}"


class JournalFormatter(logging.Formatter):
    """journald adds the time itself, and reads a priority at the start of each line."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(f"<{SYSLOG_PRIORITIES[record.levelno]}>{line}" for line in super().format(record).splitlines())


@dataclass
class _Said:
    at_s: float
    repeats: int = 0


class RepeatFilter(logging.Filter):
    """Lets a message through once in `QUIET_S`, and then says how often it came meanwhile."""

    def __init__(self, monotonic_s: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._monotonic_s = monotonic_s
        self._said: dict[str, _Said] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if hasattr(record, "always"):
            return True
        message, now_s = record.getMessage(), self._monotonic_s()
        said = self._said.pop(message, None)
        if said and now_s - said.at_s < QUIET_S:
            said.repeats += 1
            self._said[message] = said
            return False
        if said and said.repeats:
            record.msg, record.args = f"{message} (and {said.repeats} times since it was last logged)", None
        self._said[message] = _Said(now_s)
        if len(self._said) > MAX_REMEMBERED:
            del self._said[next(iter(self._said))]
        return True
