"""What can be wrong with a sensor or its link: a kind for code to act on, and a message for people."""

from dataclasses import dataclass
from enum import StrEnum


class FaultKind(StrEnum):
    """Stored and published with events."""

    # The link
    NO_PORT = "no_port"  # unplugged, or a peer that cannot be reached
    NO_PERMISSION = "no_permission"
    PORT_IN_USE = "port_in_use"
    SILENT = "silent"
    UNREADABLE = "unreadable"  # bytes come, but no samples
    WRONG_AXES = "wrong_axes"
    TOO_SLOW = "too_slow"
    WRONG_RATE = "wrong_rate"
    RESET = "reset"  # the board began again
    HOST_STALLED = "host_stalled"
    # The samples
    BAD_SAMPLES = "bad_samples"
    STUCK = "stuck"
    PINNED = "pinned"  # an axis sits at the end of its range
    CLIPPING = "clipping"
    WRONG_UNIT = "wrong_unit"
    SCALE_CHANGED = "scale_changed"
    MOVED = "moved"
    # vibmon itself
    INTERNAL = "internal"


@dataclass(frozen=True)
class SensorFault:
    kind: FaultKind
    message: str  # what is wrong, and what to do
