"""Tell systemd how the daemon is doing, as sd_notify(3) describes. Outside systemd nothing is sent."""

import os
import socket
from contextlib import suppress

SEND_TIMEOUT_S = 5.0  # systemd's queue can be full while the host boots


def notify(*assignments: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.settimeout(SEND_TIMEOUT_S)
        systemd.connect("\0" + address[1:] if address.startswith("@") else address)
        systemd.send("\n".join(assignments).encode())


def watchdog_interval_s() -> float:
    """How often to feed the watchdog: at a third of its timeout, so that one late turn does no harm."""
    return float(os.environ.get("WATCHDOG_USEC", "inf")) / 3e6
