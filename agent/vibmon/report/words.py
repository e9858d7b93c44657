"""How the report and the terminal spell causes, times and counts."""

from datetime import UTC, datetime, timedelta

from vibmon.reading import Cause
from vibmon.snapshot import LinkQuality

CAUSES = {
    Cause.NEW_SPEED: "a new speed, with no sign of damage",
    Cause.NEW_LOAD: "a new load, with no sign of damage",
    Cause.STARTING: "starting or coasting down",
    Cause.UNDECIDED: "a change, too recent to judge",
    Cause.CHANGED: "a change that nothing harmless explains",
    Cause.VELOCITY: "velocity above its limit",
    Cause.CLIPPING: "shaking beyond the sensor's range",
    Cause.SENSOR_MOVED: "the sensor has moved",
    Cause.STANDSTILL: "commanded to run, but at rest",
}


def moment(epoch_s: float) -> str:
    return f"{datetime.fromtimestamp(epoch_s, UTC):%Y-%m-%d %H:%M:%S}"


def offset(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def losses(link: LinkQuality) -> str:
    about = "about " if link.lost_is_estimate and link.lost else ""
    return f"{link.garbled:,} garbled, {about}{link.lost:,} lost"
