"""Other programs that have a serial port open. Each byte that they read is one that vibmon never sees."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vibmon.faults import FaultKind, SensorFault
from vibmon.sensors.links.port import on_network

PTY_MASTERS = {"/dev/ptmx", "/dev/pts/ptmx"}
LOOK_EVERY_S, CONFIRM_EVERY_S = 30.0, 2.0  # looking walks every process's open files


class Lookout:
    """`other_reader`, for a caller that asks many times a second."""

    def __init__(self, port: str) -> None:
        self._port = port
        self._found: SensorFault | None = None
        self._looked_at = -math.inf

    def look(self, now: float, afresh: bool = False) -> SensorFault | None:
        if afresh or now - self._looked_at > (CONFIRM_EVERY_S if self._found else LOOK_EVERY_S):
            self._found, self._looked_at = other_reader(self._port), now
        return self._found


def other_reader(port: str) -> SensorFault | None:
    """Only programs that this user may inspect are found."""
    if on_network(port):
        return None
    device = os.path.realpath(port)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            files = dict(_open_files(process))
            # Whatever feeds a pseudo-terminal, such as the simulator or socat, holds both of its ends.
            if device not in files or files.keys() & PTY_MASTERS or int(process.name) == os.getpid():
                continue
            if files[device].samefile(device):  # a container has other devices under the same names
                program = (process / "comm").read_text(errors="replace").strip()
                words = f"another program is reading it: {program!r}, process {process.name}. Stop that program."
                return SensorFault(FaultKind.PORT_IN_USE, f"{port}: {words}")
    return None


def _open_files(process: Path) -> Iterator[tuple[str, Path]]:
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(descriptor.readlink()), descriptor
