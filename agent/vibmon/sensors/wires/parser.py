"""What the parsers of all wire formats share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from vibmon.errors import VibmonError
from vibmon.sensors.scale import Scale

Samples = NDArray[np.float32]
NO_SAMPLES: Samples = np.empty((0, 0), np.float32)


class Parser(ABC):
    """Turns a stream of bytes into samples, which do not depend on how the bytes were split."""

    bytes_per_sample: int  # typical, for three axes

    def __init__(self, per_g: float | None, zero: tuple[float, ...] = ()) -> None:
        self._scale = Scale(counts_per_g=per_g, zero=zero)
        self.stated: Scale | None = None  # what the sensor itself says of its scale
        self.columns: tuple[str, ...] = ()  # the setting that would fix a choice made by gravity
        self._pending = b""
        self.garbled = 0  # samples or frames that arrived damaged
        self.chatter = 0  # lines, or runs of bytes, that were never samples
        self.lost = 0  # samples missing by the wire's own counter
        self.restarts = 0  # times that counter began again
        self.refusal: str | None = None  # why bytes that look like this format give no samples

    @abstractmethod
    def feed(self, data: bytes) -> Samples:
        """The samples that `data` completes, (samples, axes) in g. A row of NaN stands for a garbled or lost one."""

    def reset(self) -> None:
        """The next bytes do not follow from the last ones."""
        self._pending = b""
        self.refusal = None

    def _in_g(self, values: np.ndarray) -> Samples:
        try:
            return self._scale.to_g(values)
        except VibmonError as error:
            self.refusal = str(error)
            return NO_SAMPLES


def to_counts(samples: Samples, counts_per_g: float) -> NDArray[np.int16]:
    """As a 16-bit converter gives them: rounded and clipped. NaN becomes 0."""
    return np.nan_to_num(samples * counts_per_g).round().clip(-32768, 32767).astype("<i2")
