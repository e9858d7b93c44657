"""`accept`, which adds stored running to the baseline: first proposed, then carried out.

Both steps load the numeric libraries, but importing this module does not. A process that must stay small runs them
in a `Child`.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vibmon.errors import VibmonError
from vibmon.learning.teaching import NO_REMARK, Remark, in_lines
from vibmon.reading import epoch_s, iso_time
from vibmon.store.database import Store, open_store
from vibmon.store.span import Span, parse_span

if TYPE_CHECKING:
    from vibmon.learning.retraining import Addition

LOOK_BACK_S = 86_400  # when no start is given
RISK = "That time held a warning, an alarm or the lead-up to one. Once accepted, the same fault is no longer flagged."


@dataclass(frozen=True)
class Proposal:
    """Pass `since` and `until` on to `accept`: they are fixed times, so what is confirmed is what was shown."""

    since: str | None  # None for the new speeds and loads of the day before `until`
    until: str
    words: str  # what would be added, and how it differs from the baseline
    risk: str | None  # what a person must confirm first


def propose(folder: Path, sensors: Sequence[str], since: str | None = None, until: str | None = None) -> Proposal:
    """What `accept` would add. It changes nothing."""
    span = _span(since, until)
    with open_store(folder) as store:
        additions = _additions(store, sensors, span, harmless_only=not since)
    if flagged := any(addition.flagged for addition in additions):
        for addition in additions:
            addition.trained()  # nobody is asked to confirm what cannot be learned
    words = "\n".join(addition.in_words() for addition in additions)
    return Proposal(span.since if since else None, span.until, words, RISK if flagged else None)


def accept(
    folder: Path,
    sensors: Sequence[str],
    since: str | None = None,
    until: str | None = None,
    confirmed: bool = False,
    remark: Remark = NO_REMARK,
) -> str:
    """Add all the running from `since` on, or without it only the last day's new speeds and loads."""
    with open_store(folder) as store:
        additions = _additions(store, sensors, _span(since, until), harmless_only=not since)
        if not confirmed and any(addition.flagged for addition in additions):
            raise VibmonError(f"{RISK} It needs a confirmation.")
        trained = [(addition, addition.trained()) for addition in additions]
        return in_lines({addition.sensor: addition.adopt(store, model, remark) for addition, model in trained})


def _span(since: str | None, until: str | None) -> Span:
    span = parse_span(since, until)
    end = span.until if until else iso_time(time.time())
    return Span(span.since if since else iso_time(max(epoch_s(end) - LOOK_BACK_S, 0)), end)


def _additions(store: Store, sensors: Sequence[str], span: Span, harmless_only: bool) -> "list[Addition]":
    from vibmon.learning.retraining import addition

    if found := [one for sensor in sensors if (one := addition(store, sensor, span, harmless_only))]:
        return found
    names = ", ".join(sensors)
    if harmless_only:
        raise VibmonError(
            f"The last day holds no new speed or load of {names} that was shown to be harmless. "
            "To add other running, name the time when it was normal (--since)."
        )
    raise VibmonError(f"No running of {names} is stored for that time, outside maintenance. Give a longer time.")
