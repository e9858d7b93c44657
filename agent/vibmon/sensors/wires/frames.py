"""`frames`: A5 5A, then little-endian u16 counter, u16 samples an axis, u8 axes, int16 samples, and a CRC-32.

A frame of no samples and no axes states the sensor's counts for each g, in the counter's place.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from vibmon.sensors.scale import Scale
from vibmon.sensors.wires.parser import NO_SAMPLES, Parser, Samples, to_counts

SYNC = b"\xa5\x5a"
HEADER = struct.Struct("<2sHHB")
CRC = struct.Struct("<I")
MAX_SAMPLES = 512
COUNTER_WRAP = 1 << 16
MAX_FILL = 1 << 15  # rows of NaN for each feed, so that a wild counter cannot exhaust memory
SIMULATOR_COUNTS_PER_G = 2048  # 16 bits for ±16 g


class FramesParser(Parser):
    bytes_per_sample = 7

    def __init__(self, per_g: float, zero: tuple[float, ...] = ()) -> None:
        super().__init__(per_g, zero)
        self._expected: int | None = None  # the next frame's counter
        self._last_size = (0, 0)  # the last frame's samples and axes
        self._in_step = False

    def reset(self) -> None:
        super().reset()
        self._expected, self._in_step = None, False

    def feed(self, data: bytes) -> Samples:
        data = self._pending + data
        payloads: list[bytes] = []
        gaps: list[slice] = []
        at = rows = filled = 0
        while at + HEADER.size <= len(data):
            sync, counter, count, axes = HEADER.unpack_from(data, at)
            plausible = sync == SYNC and (
                (1 <= count <= MAX_SAMPLES and 1 <= axes <= 3) or count == axes == 0 < counter
            )
            end = at + HEADER.size + 2 * count * axes
            if plausible and end + CRC.size > len(data):
                break
            if not plausible or zlib.crc32(data[at + len(SYNC) : end]) != CRC.unpack_from(data, end)[0]:
                self.garbled += self._in_step
                self._in_step = False
                at = found if (found := data.find(SYNC, at + 1)) >= 0 else len(data) - 1
                continue
            if not count:
                self.stated, at = Scale(counts_per_g=counter), end + CRC.size
                continue
            if counter != self._expected or axes != self._last_size[1]:
                if axes != self._last_size[1]:  # another program is sending; its samples cannot join these
                    payloads, gaps, rows = [], [], 0
                fill = min(self._count_missing(counter, axes), MAX_FILL - filled)
                payloads.append(bytes(2 * fill * axes))
                gaps.append(slice(rows, rows + fill))
                rows, filled = rows + fill, filled + fill
            payloads.append(data[at + HEADER.size : end])
            rows += count
            self._expected, self._last_size, self._in_step = (counter + 1) % COUNTER_WRAP, (count, axes), True
            at = end + CRC.size
        self._pending = data[at:]
        if not rows:
            return NO_SAMPLES
        samples = self._in_g(np.frombuffer(b"".join(payloads), "<i2").reshape(rows, -1))
        for gap in gaps:
            samples[gap] = np.nan
        return samples

    def _count_missing(self, counter: int, axes: int) -> int:
        """The samples lost before a frame that is out of sequence, taking lost frames to be as long as the last."""
        if self._expected is None:
            return 0
        frames = (counter - self._expected) % COUNTER_WRAP
        wrapped = counter < self._expected
        # A counter that falls has either restarted or, if it was near its end, wrapped among the lost frames.
        if frames >= (COUNTER_WRAP // 64 if wrapped else COUNTER_WRAP // 2) or axes != self._last_size[1]:
            self.restarts += 1
            return 0
        self.lost += frames * self._last_size[0]
        return frames * self._last_size[0]


def encode(chunks: Iterable[Samples]) -> Iterator[bytes]:
    """The bytes of each chunk. A frame that would hold a NaN is left out, as if lost."""
    counter = 0
    for chunk in chunks:
        frames = []
        for start in range(0, len(chunk), MAX_SAMPLES):
            samples = chunk[start : start + MAX_SAMPLES]
            if not np.isnan(samples).any():
                frame = (
                    HEADER.pack(SYNC, counter, *samples.shape) + to_counts(samples, SIMULATOR_COUNTS_PER_G).tobytes()
                )
                frames.append(frame + CRC.pack(zlib.crc32(frame[len(SYNC) :])))
            counter = (counter + 1) % COUNTER_WRAP
        yield b"".join(frames)
