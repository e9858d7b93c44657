"""An open serial port or TCP connection. It only moves bytes, and reading it never blocks."""

import errno
import fcntl
import os
import termios
from contextlib import suppress
from io import FileIO
from pathlib import Path

import serial

from vibmon.errors import VibmonError
from vibmon.faults import FaultKind, SensorFault

NETWORK_PREFIX = "socket://"
BURST_S = 2.0  # Wi-Fi may hold samples back for this long, and then deliver them all
TERMINAL_READ_BYTES = 4095  # a terminal hands over no more at a time
MAX_BYTES = 1 << 18  # for each call, so that a flood on one port cannot starve the others
# What may wait unread. When a terminal's 4 KiB are full, Linux stops polling a USB adapter, whose own small buffer
# then overflows. A pseudo-terminal queues 13.8 to 20 KB, by the size of the writes. TCP's window starts at 64 KiB.
DEVICE_ROOM_BYTES, PTY_ROOM_BYTES, NETWORK_ROOM_BYTES = 3900, 13_800, 64_000
PORT_ERRORS = (OSError, ValueError, OverflowError, termios.error)


class LinkError(VibmonError):
    def __init__(self, fault: SensorFault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def on_network(name: str) -> bool:
    return name.startswith(NETWORK_PREFIX)


class Port:
    """Opening and closing one may take seconds. A serial port is locked before any of its settings is touched."""

    def __init__(self, name: str, baud: int) -> None:
        self.name = name
        try:
            # With an inter-byte timeout, an idle port reads as None, and only a dead one reads as empty.
            self._serial = serial.serial_for_url(name, baud, inter_byte_timeout=0, exclusive=True)
        except PORT_ERRORS as error:
            raise _explain(name, baud, error) from None
        self._fd = self._serial.fileno()
        self._file = FileIO(self._fd, closefd=False)
        self._fetched, self._dead = b"", False
        self._read_bytes = NETWORK_ROOM_BYTES if on_network(name) else TERMINAL_READ_BYTES
        self._more_from_bytes = NETWORK_ROOM_BYTES if on_network(name) else 1  # a socket hands over all that it has
        if on_network(name):
            self.room_bytes = NETWORK_ROOM_BYTES
        elif os.path.realpath(name).startswith("/dev/pts/"):
            self.room_bytes = PTY_ROOM_BYTES
        else:
            self.room_bytes = DEVICE_ROOM_BYTES
            # This keeps out programs that ignore the lock. On a pseudo-terminal it would outlast a killed daemon.
            with suppress(OSError):  # unplugged just now, which the first read reports
                fcntl.ioctl(self._fd, termios.TIOCEXCL)

    def fetch(self) -> bool:
        """Take one piece from the kernel, and keep it for `hand_over`. False when that is all for now."""
        try:
            piece = self._file.read(self._read_bytes)
        except OSError:
            piece = b""
        if not piece:
            self._dead = piece is not None
            return False
        self._fetched += piece
        return len(piece) >= self._more_from_bytes and len(self._fetched) < MAX_BYTES

    def read(self) -> bytes:
        """Whatever has arrived."""
        while self.fetch():
            pass
        return self.hand_over()

    def hand_over(self) -> bytes:
        """What was fetched. Once that is handed over, a dead port raises LinkError."""
        data, self._fetched = self._fetched, b""
        if self._dead and not data:
            raise self._gone()
        return data

    def set_baud(self, baud: int) -> None:
        """Change speed without reopening, which would reset an Arduino, and forget what came at the old one."""
        if baud == self._serial.baudrate:
            return
        try:
            self._serial.baudrate = baud
            self._serial.reset_input_buffer()
        except PORT_ERRORS as error:
            raise _explain(self.name, baud, error) from None

    def may_be_stale(self) -> bool:
        """Whether a silent port is worth opening anew: its name means another device, or its peer may have died."""
        try:
            return on_network(self.name) or not os.path.samestat(Path(self.name).stat(), os.fstat(self._fd))
        except OSError:
            return True

    def close(self) -> None:
        self._serial.close()

    def _gone(self) -> LinkError:
        if on_network(self.name):
            words = "the connection was closed. Check the sensor's power, and that no other program is connected to it."
        else:
            words = "the sensor was unplugged. Check its cable and power."
        return LinkError(SensorFault(FaultKind.NO_PORT, f"{self.name}: {words}"))


def _explain(name: str, baud: int, error: Exception) -> LinkError:
    kind = FaultKind.NO_PORT
    match getattr(error, "errno", None):
        case _ if on_network(name):
            cause = getattr(error.__context__, "strerror", None) or error.__context__  # pyserial keeps it only there
            words = f"cannot connect ({cause}). Check the address, and that the sensor is on and on the network."
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            words = "no such port. Plug the sensor in; `vibmon init --list` shows the ports."
        case errno.EACCES:
            kind = FaultKind.NO_PERMISSION
            words = "permission denied. Add this user to the dialout group, and log in again."
        case errno.EAGAIN | errno.EBUSY:
            kind = FaultKind.PORT_IN_USE
            words = "another program has it open. Stop that program: vibmon, or a serial monitor."
        case _:
            words = f"it cannot be used as a serial port at {baud} baud ({error}). Check both."
    return LinkError(SensorFault(kind, f"{name}: {words}"))
