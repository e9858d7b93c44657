"""How the report and the terminal spell verdicts, times and counts."""

from datetime import UTC, datetime, timedelta

from vibmon.reading import Cause, State
from vibmon.snapshot import LinkQuality

# From the least worrying verdict to the most.
HEADLINES = {
    State.STOPPED: "Stopped",
    State.OK: "Healthy",
    State.LEARNING: "Still learning",
    State.UNFAMILIAR: "Unfamiliar running",
    State.SENSOR_FAULT: "Sensor fault",
    State.WARNING: "Warning",
    State.ALARM: "Alarm",
}
CONCERN = {state: rank for rank, state in enumerate(HEADLINES)}

MEANINGS = {
    State.STOPPED: "The machine stands still, so there is nothing to judge.",
    State.OK: "The machine vibrates as it did when it was learned.",
    State.LEARNING: "vibmon is learning how this machine normally runs, and gives no verdict yet.",
    State.UNFAMILIAR: "The machine runs in a way that was never learned, with no sign of damage.",
    State.SENSOR_FAULT: "The sensor's samples cannot be trusted.",
    State.WARNING: "The machine vibrates differently from its baseline.",
    State.ALARM: "The machine vibrates very differently from its baseline.",
}

CAUSES = {
    Cause.NEW_SPEED: "a new speed, with no sign of damage",
    Cause.NEW_LOAD: "a new load, with no sign of damage",
    Cause.STARTING: "starting or coasting down",
    Cause.UNDECIDED: "a change, too recent to judge",
    Cause.CHANGED: "a change that nothing harmless explains",
    Cause.VELOCITY: "velocity above its limit",
    Cause.CLIPPING: "shaking beyond the sensor's range",
    Cause.STANDSTILL: "commanded to run, but at rest",
}


def moment(epoch_s: float) -> str:
    return f"{datetime.fromtimestamp(epoch_s, UTC):%Y-%m-%d %H:%M:%S}"


def offset(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def duration(seconds: float) -> str:
    name, unit_s = ("h", 3600) if seconds >= 3 * 3600 else ("min", 60) if seconds >= 300 else ("s", 1)
    return f"{seconds / unit_s:,.1f} {name}"


def losses(link: LinkQuality) -> str:
    link = LinkQuality(**link) if isinstance(link, dict) else link  # TEMPORARY
    about = "about " if link.lost_is_estimate and link.lost else ""
    return f"{link.garbled:,} garbled, {about}{link.lost:,} lost"
