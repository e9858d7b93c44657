"""A message for people, and the records that pass between the daemon and the child that delivers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

DIGEST_LINES = 20


class Tone(StrEnum):
    """Apprise's notification types, gravest first. Services turn them into colours and icons."""

    FAILURE = "failure"
    WARNING = "warning"
    SUCCESS = "success"
    INFO = "info"


@dataclass(frozen=True)
class Notice:
    tone: Tone
    title: str
    body: str
    time: str = ""  # as it is shown


@dataclass(frozen=True)
class Errand:
    """What one URL is to be sent, in order. With nothing to send, the URL is only checked."""

    number: int  # the URL's place in the file, counted from 1
    url: str
    notices: tuple[Notice, ...] = ()

    def __repr__(self) -> str:
        return f"Errand({self.number})"


@dataclass(frozen=True)
class Progress:
    """How far an errand has come. It holds nothing of the URL."""

    number: int
    service: str
    delivered: int = 0  # how many of its notices, so far
    fault: str | None = None


def digest(notices: Sequence[Notice]) -> Notice:
    """One message in place of many: a line for each of the gravest and newest, in their order."""
    ranked = sorted(range(len(notices)), key=lambda index: (list(Tone).index(notices[index].tone), -index))
    lines = [f"{notices[index].time} {notices[index].title}" for index in sorted(ranked[:DIGEST_LINES])]
    more = f"And {len(notices) - len(lines)} more. " if len(notices) > len(lines) else ""
    body = "\n".join([*lines, f"{more}`vibmon status` shows how things stand now, and why."])
    return Notice(notices[ranked[0]].tone, f"vibmon: {len(notices)} notifications", body)
