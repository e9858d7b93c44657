"""The running daemon's snapshots, on a Unix socket in the data folder: connect, and read one JSON array."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vibmon.store.folder import PRIVATE_FILE

SOCKET_NAME = "live.sock"
TIMEOUT_S = 2.0  # the daemon answers within one turn of its loop, unless it is still compiling
ANSWER_BYTES = 1 << 20  # asked of the kernel, so that a whole answer is sent without waiting for the reader

Snapshot = dict[str, Any]


def live_snapshots(data_dir: Path) -> list[Snapshot] | None:
    """Each sensor's snapshot, or None if no daemon answers."""
    try:
        with socket.socket(socket.AF_UNIX) as daemon, _address(data_dir) as address:
            daemon.settimeout(TIMEOUT_S)
            daemon.connect(address)
            with daemon.makefile("rb") as answer:
                return json.load(answer)
    except (OSError, ValueError):
        return None


class LiveServer:
    """Only the holder of the data folder's lock may make one."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / SOCKET_NAME
        self._path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        with _address(data_dir) as address:
            self._listener.bind(address)
        self._path.chmod(PRIVATE_FILE)
        self._listener.listen()
        self._listener.setblocking(False)

    def fileno(self) -> int:
        return self._listener.fileno()

    def answer(self, snapshots: Callable[[], list[Snapshot]]) -> None:
        with suppress(OSError), self._listener.accept()[0] as client:
            client.setblocking(False)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, ANSWER_BYTES)
            client.sendall(json.dumps(snapshots()).encode())

    def close(self) -> None:
        self._listener.close()
        self._path.unlink(missing_ok=True)


@contextmanager
def _address(data_dir: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes, so name the folder by a descriptor, however long its path."""
    folder = os.open(data_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)
