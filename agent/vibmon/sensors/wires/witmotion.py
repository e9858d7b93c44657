"""`witmotion`: 11-byte frames with a checksum from wired models, and 20 or 28 bytes without from others."""

from collections.abc import Iterable, Iterator

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.scale import Scale
from vibmon.sensors.wires.parser import NO_SAMPLES, Parser, Samples, to_counts

COUNTS_PER_G = 32768 / 16
SYNC = 0x55
ACCELERATION, ANGULAR_RATE = 0x51, 0x52
WIRED_TYPES, WIRED_SIZE = range(0x50, 0x60), 11
BLUETOOTH_MOTION, BLUETOOTH_SIZE = 0x61, 20
BLUETOOTH_HEADERS = (b"\x55\x61", b"\x55\x71")  # motion, and the answer to a register read
LONG_SIZE = 28  # a WT901SDCL's motion and time, or a WTVB01's summaries
LONG_FRAME = np.dtype([("header", "u2"), ("motion", "<i2", 9), ("calendar", "u1", 6), ("ms", "<u2")])
TELLING_FRAMES = 8  # so many long frames show which of the two sends them
WTVB01_REFUSAL = (
    "this is a WitMotion WTVB01, which sends its own summaries and no waveform. "
    "Use a sensor that sends acceleration samples."
)
INCOMPLETE, NOT_A_FRAME = -1, 0


class WitmotionParser(Parser):
    bytes_per_sample = 3 * WIRED_SIZE  # angular rate and angle come too, unless they are switched off

    def __init__(self, per_g: float, zero: tuple[float, ...] = ()) -> None:
        super().__init__(per_g, zero)
        self.stated = Scale(counts_per_g=COUNTS_PER_G)
        self._long_has_waveform = False
        self._in_step = False
        self._last_size = 0

    def reset(self) -> None:
        super().reset()
        self._in_step = False

    def feed(self, data: bytes) -> Samples:
        data = self._pending + data
        payloads: list[bytes] = []
        damaged: list[int] = []
        at = 0
        while at + 2 <= len(data) and (size := self._frame_size(data, at)) != INCOMPLETE:
            is_sample = data[at] == SYNC and data[at + 1] in (ACCELERATION, BLUETOOTH_MOTION)
            if size == NOT_A_FRAME:
                if self._in_step and is_sample and (self._last_size != LONG_SIZE or self._long_has_waveform):
                    damaged.append(len(payloads))
                    payloads.append(bytes(6))
                else:
                    self.chatter += self._in_step
                self._in_step = False
                at = found if (found := data.find(SYNC, at + 1)) >= 0 else len(data)
                continue
            if size == LONG_SIZE and not self._long_has_waveform:
                if at + TELLING_FRAMES * size > len(data):
                    break
                self._long_has_waveform = _hold_waveform(np.frombuffer(data, LONG_FRAME, TELLING_FRAMES, at))
                self.refusal = None if self._long_has_waveform else WTVB01_REFUSAL
            if is_sample and (size != LONG_SIZE or self._long_has_waveform):
                payloads.append(data[at + 2 : at + 8])
            self._in_step, self._last_size = True, size
            at += size
        self._pending = data[at:]
        self.garbled += len(damaged)
        if not payloads:
            return NO_SAMPLES
        counts = np.frombuffer(b"".join(payloads), "<i2").reshape(-1, 3).astype(np.float32)
        counts[damaged] = np.nan
        return self._in_g(counts)

    def _frame_size(self, data: bytes, at: int) -> int:
        """The length of the sound frame that begins at `at`, or INCOMPLETE, or NOT_A_FRAME."""
        if data[at] == SYNC and data[at + 1] in WIRED_TYPES:
            end = at + WIRED_SIZE
            if end > len(data):
                return INCOMPLETE
            return WIRED_SIZE if sum(data[at : end - 1]) % 256 == data[end - 1] else NOT_A_FRAME
        if data.startswith(BLUETOOTH_HEADERS, at):
            # With no checksum, only the next header shows that a frame is whole, and which kind it is.
            for size in (BLUETOOTH_SIZE, LONG_SIZE):
                if at + size + 2 > len(data):
                    return INCOMPLETE
                if data.startswith(BLUETOOTH_HEADERS, at + size):
                    # Lost bytes can make one kind look like the other, but a sensor does not change its kind.
                    changed = data[at + 1] == BLUETOOTH_MOTION and self._in_step and size != self._last_size
                    return NOT_A_FRAME if changed else size
        return NOT_A_FRAME


def _hold_waveform(frames: np.ndarray) -> bool:
    """Whether long frames end in a clock. A WTVB01 has frequencies there, and velocities where gravity would be."""
    calendar, ms = frames["calendar"].astype(int), frames["ms"].astype(int)  # year, month, day, hour, minute, second
    steps_ms = np.diff(1000 * calendar[:, 5] + ms) % 60_000
    ticks = np.mean((steps_ms > 0) & (steps_ms <= 1000)) > 0.8
    gravity = 0.5 < np.linalg.norm(frames["motion"][:, :3].mean(axis=0)) / COUNTS_PER_G < 2
    is_time = (calendar[:, 1:] <= (12, 31, 23, 59, 59)).all() and (ms < 1000).all()
    return bool(is_time and (ticks or (gravity and calendar[:, 1:3].all())))


def encode(chunks: Iterable[Samples]) -> Iterator[bytes]:
    """The bytes of each chunk: an acceleration frame for each sample, then an angular-rate frame of zeros."""
    for chunk in chunks:
        if chunk.shape[1] != 3:
            raise VibmonError(f"`witmotion` carries three axes, not {chunk.shape[1]}. Choose another wire.")
        frames = np.zeros((len(chunk), 2, WIRED_SIZE), np.uint8)
        frames[:, :, 0], frames[:, :, 1] = SYNC, (ACCELERATION, ANGULAR_RATE)
        frames[:, 0, 2:8] = np.ascontiguousarray(to_counts(chunk, COUNTS_PER_G)).view(np.uint8)
        frames[:, :, -1] = frames.sum(axis=2, dtype=np.uint8)
        frames[np.isnan(chunk).any(axis=1), 0, -1] ^= 0xFF  # a NaN goes out as a damaged frame
        yield frames.tobytes()
