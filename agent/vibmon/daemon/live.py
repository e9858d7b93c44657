"""Asking the running daemon, over a Unix socket in the data folder.

A client sends one line of JSON. The answer is one line of JSON too, followed by any samples as float32.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from vibmon.errors import VibmonError
from vibmon.snapshot import Snapshot
from vibmon.store.records import Waveform, WaveformKind

if TYPE_CHECKING:
    from vibmon.sensors.wires.parser import Samples

SOCKET_NAME = "live.sock"
TIMEOUT_S = 2.0  # the daemon answers within one turn of its loop
SAMPLES_TIMEOUT_S = 90.0  # they come at least once a window


class Topic(StrEnum):
    SNAPSHOTS = "snapshots"
    WAVEFORM = "waveform"
    SAMPLES = "samples"


@dataclass(frozen=True)
class Question:
    topic: Topic
    sensor: str = ""


def live_snapshots(data_dir: Path) -> list[Snapshot] | None:
    """Each sensor's snapshot, or None if no daemon answers."""
    try:
        with _asking(data_dir, Question(Topic.SNAPSHOTS), TIMEOUT_S) as (answer, _):
            return [Snapshot.from_plain(each) for each in answer["snapshots"]]
    except VibmonError:
        return None


def live_waveform(data_dir: Path, sensor: str) -> Waveform:
    """The last seconds of the running machine."""
    with _asking(data_dir, Question(Topic.WAVEFORM, sensor), SAMPLES_TIMEOUT_S) as (answer, rest):
        return Waveform(**answer["waveform"], kind=WaveformKind.ASKED, samples=_exactly(rest, answer["bytes"]))


@contextmanager
def live_samples(data_dir: Path, sensor: str) -> Iterator[tuple[float, Iterator["Samples"]]]:
    """The sensor's rate, and its samples from now on as `(samples, axes)` in g. A break in them is an error."""
    import numpy as np

    def chunks(answer: dict[str, Any], rest: BinaryIO) -> Iterator["Samples"]:
        while True:
            yield np.frombuffer(_exactly(rest, answer["bytes"]), "<f4").reshape(-1, answer["axes"])
            answer = _next_answer(rest)

    with _asking(data_dir, Question(Topic.SAMPLES, sensor), SAMPLES_TIMEOUT_S) as (answer, rest):
        yield answer["rate_hz"], chunks(answer, rest)


@contextmanager
def _asking(data_dir: Path, question: Question, timeout_s: float) -> Iterator[tuple[dict[str, Any], BinaryIO]]:
    with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as rest:
        daemon.settimeout(timeout_s)
        try:
            with socket_address(data_dir) as address:
                daemon.connect(address)
            daemon.sendall(f"{json.dumps(vars(question))}\n".encode())
        except OSError as error:
            fix = "Start `vibmon run`, or give the daemon's --data-dir."
            raise VibmonError(f"No daemon answers in {data_dir}: {error.strerror or error}. {fix}") from None
        yield _next_answer(rest), rest


def _next_answer(rest: BinaryIO) -> dict[str, Any]:
    try:
        answer = json.loads(rest.readline())
    except (OSError, ValueError):
        raise _broken_off() from None
    if not isinstance(answer, dict):  # a daemon that was not restarted after an upgrade
        raise _broken_off()
    if "refusal" in answer:
        raise VibmonError(answer["refusal"])
    return answer


def _exactly(rest: BinaryIO, size: int) -> bytes:
    if len(data := rest.read(size)) < size:
        raise _broken_off()
    return data


def _broken_off() -> VibmonError:
    return VibmonError("The daemon has stopped answering. `vibmon status` shows whether it runs.")


@contextmanager
def socket_address(data_dir: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes, so name the folder by a descriptor, however long its path."""
    folder = os.open(data_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)
