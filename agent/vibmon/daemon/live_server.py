"""The daemon's end of the live socket. Each client has a thread, so that a slow one holds up nobody."""

import json
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from vibmon.daemon.live import SAMPLES_TIMEOUT_S, SOCKET_NAME, TIMEOUT_S, Question, Topic, socket_address
from vibmon.sensors.wires.parser import Samples
from vibmon.snapshot import Snapshot
from vibmon.store.folder import PRIVATE_FILE
from vibmon.store.records import Waveform

MAX_CLIENTS = 64
MAX_QUESTION_BYTES = 1000
MAX_BACKLOG = 64  # chunks of samples that a client may fall behind


class Client:
    """Someone who waits for an answer. No method blocks."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.gone = False
        self._messages: SimpleQueue[bytes | None] = SimpleQueue()

    def give_snapshots(self, snapshots: Sequence[Snapshot]) -> None:
        self._send({"snapshots": [snapshot.to_plain() for snapshot in snapshots]})

    def give_waveform(self, waveform: Waveform) -> None:
        about = {name: value for name, value in vars(waveform).items() if name not in ("samples", "kind")}
        self._send({"waveform": about}, waveform.samples)

    def give_samples(self, samples: Samples, rate_hz: float) -> None:
        """More may follow."""
        if self._messages.qsize() > MAX_BACKLOG:
            self.refuse("The samples came faster than they were taken.")
        else:
            self._send({"rate_hz": rate_hz, "axes": samples.shape[1]}, samples.astype("<f4").tobytes(), last=False)

    def refuse(self, why: str) -> None:
        self._send({"refusal": why})

    def _send(self, answer: dict[str, object], samples: bytes = b"", last: bool = True) -> None:
        self._messages.put(f"{json.dumps(answer | {'bytes': len(samples)})}\n".encode() + samples)
        if last:
            self.gone = True
            self._messages.put(None)

    def deliver(self, connection: socket.socket) -> None:
        """On the client's own thread."""
        try:
            while message := self._messages.get(timeout=SAMPLES_TIMEOUT_S):
                connection.sendall(message)
        finally:
            self.gone = True


class LiveServer:
    """Only the holder of the data folder's lock may make one. It is ready to `select` when there are `clients`."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / SOCKET_NAME
        self._path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        with socket_address(data_dir) as address:
            self._listener.bind(address)
        self._path.chmod(PRIVATE_FILE)
        self._listener.listen()
        self._clients: SimpleQueue[Client] = SimpleQueue()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._seats = threading.BoundedSemaphore(MAX_CLIENTS)
        threading.Thread(target=self._accept, name="live", daemon=True).start()

    def fileno(self) -> int:
        return self._bell

    def clients(self) -> Iterator[Client]:
        """Those who have asked since the last call."""
        os.eventfd_read(self._bell)
        while not self._clients.empty():
            yield self._clients.get()

    def _accept(self) -> None:
        with suppress(OSError), self._listener:
            while self._seats.acquire():
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with (
            suppress(OSError, ValueError, LookupError, TypeError, Empty),
            connection,
            connection.makefile("rb") as lines,
        ):
            connection.settimeout(TIMEOUT_S)
            asked = json.loads(lines.readline(MAX_QUESTION_BYTES))
            client = Client(Question(Topic(asked["topic"]), str(asked["sensor"])))
            self._clients.put(client)
            os.eventfd_write(self._bell, 1)
            connection.settimeout(SAMPLES_TIMEOUT_S)
            client.deliver(connection)
        self._seats.release()

    def close(self) -> None:
        """The bell stays open, since a client's thread may still ring it."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._path.unlink(missing_ok=True)


class Taps:
    """The clients who listen to one sensor's samples."""

    def __init__(self) -> None:
        self._clients: list[Client] = []

    def add(self, client: Client) -> None:
        self._clients.append(client)

    def give(self, samples: Samples, rate_hz: float) -> None:
        self._clients = [client for client in self._clients if not client.gone]
        for client in self._clients:
            client.give_samples(samples, rate_hz)

    def end(self, why: str) -> None:
        while self._clients:
            self._clients.pop().refuse(why)
