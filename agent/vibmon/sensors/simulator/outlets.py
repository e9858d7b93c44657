"""Where a simulated sensor's bytes go. `write` returns how many were taken, or raises BlockingIOError."""

import os
import socket
import tty
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from vibmon.errors import VibmonError


class Terminal:
    """A pseudo-terminal. `link`, if given, gives it a name that is known beforehand."""

    def __init__(self, link: Path | None) -> None:
        if link and link.exists() and not link.is_symlink():
            raise VibmonError(f"{link} exists and is not a symbolic link. Choose another name.")
        self._link = link
        # Holding the far end open as well keeps the port raw, and alive between readers.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self._device = os.ttyname(self._far)
        self.port = str(link or self._device)
        if link:
            link.unlink(missing_ok=True)
            link.symlink_to(self._device)

    def write(self, data: bytes) -> int:
        return os.write(self._near, data)

    def close(self) -> None:
        if self._link and self._link.resolve() == Path(self._device):
            self._link.unlink()
        os.close(self._near)
        os.close(self._far)


class Server:
    """It sends to one client, and the newest displaces the one before. Port 0 takes any that is free."""

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(f"//{address}")
            if not parts.hostname or parts.port is None:
                raise ValueError("it reads HOST:PORT")
            self._listener = socket.create_server((parts.hostname, parts.port))
        except (OSError, ValueError) as error:
            raise VibmonError(f"Cannot listen on {address}: {error}.") from None
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self.port = "socket://{}:{}".format(*self._listener.getsockname())

    def write(self, data: bytes) -> int:
        with suppress(BlockingIOError):
            client, _ = self._listener.accept()
            self._hang_up()
            self._client = client
        try:
            return self._client.send(data, socket.MSG_DONTWAIT) if self._client else 0
        except (ConnectionError, TimeoutError):
            self._hang_up()
            return 0

    def close(self) -> None:
        self._hang_up()
        self._listener.close()

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
