"""How samples are cut into windows and bands, and where each number sits in a feature vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vibmon.errors import VibmonError
from vibmon.reading import AXIS_NAMES

Floats = NDArray[np.float32]

LAYOUT = 1  # stored features and models depend on everything in this file: a change needs a new number
MAX_BANDS = 96  # for each axis; fewer dilute a single new tone, more only add noise
MIN_WINDOW, MAX_WINDOW = 64, 2_000_000  # samples
MIN_RATE_HZ, MAX_RATE_HZ = 50, 200_000
LONG_WINDOW_S = 8.0
WELCH_FROM = 256  # a shorter window needs its resolution more than it needs averaging

# A feature vector holds the pattern (each axis's bands, then each axis's impulsiveness, all in dB), then these.
# What belongs to an axis has three places, in which an absent axis is 0.
LEVEL_DB, VELOCITY_DB = -8, -7  # RMS acceleration re 1 g, and the worst axis's velocity re 1 mm/s
AXIS_VELOCITY_DB, GRAVITY_G = -6, -3


@dataclass(frozen=True)
class FeatureSettings:
    rate_hz: float
    window_s: float
    axes: int

    def __post_init__(self) -> None:
        if not MIN_RATE_HZ * 0.95 <= self.rate_hz <= MAX_RATE_HZ:  # a "50 Hz" clock may run slow
            raise VibmonError(f"The rate must be {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz, not {self.rate_hz:g}.")
        if not MIN_WINDOW - 0.5 <= self.rate_hz * self.window_s <= MAX_WINDOW:
            raise VibmonError(
                f"A window of {self.window_s:g} s at {self.rate_hz:g} Hz must hold {MIN_WINDOW} to {MAX_WINDOW:,} "
                f"samples. Try --window {default_window_s(self.rate_hz):g}."
            )
        if not 1 <= self.axes <= 3:
            raise VibmonError(f"A sensor has 1 to 3 axes, not {self.axes}.")

    @cached_property
    def window(self) -> int:
        """Samples in a window."""
        return round(self.rate_hz * self.window_s)

    @cached_property
    def segment(self) -> int:
        """Samples in each of Welch's segments, which overlap by half."""
        return self.window // 2 if self.window >= WELCH_FROM else self.window

    @cached_property
    def segments(self) -> int:
        return 1 if self.segment == self.window else 3

    @cached_property
    def long(self) -> bool:
        """Whether a whole start or stop fits in a window, beside enough running to measure."""
        return self.window_s >= LONG_WINDOW_S

    @cached_property
    def fft_length(self) -> int:
        """The segment, padded to a product of 2, 3 and 5: a large prime factor makes the FFT several times slower."""
        from scipy.fft import next_fast_len  # late, since the web page needs only the layout

        return int(next_fast_len(self.segment, real=True))

    @cached_property
    def band_bins(self) -> NDArray[np.int64]:
        """The FFT bin at which each band starts, and the end of the last. Narrow low bands resolve shaft orders."""
        bins = (self.fft_length - 1) // 2
        bands = min(MAX_BANDS, bins)
        edge = np.arange(bands + 1)
        return 1 + edge + (bins - bands) * edge**2 // bands**2

    @cached_property
    def band_edges_hz(self) -> NDArray[np.float64]:
        return (self.band_bins - 0.5) * self.rate_hz / self.fft_length

    @cached_property
    def band_centres_hz(self) -> NDArray[np.float64]:
        return (self.band_edges_hz[:-1] + self.band_edges_hz[1:]) / 2

    @cached_property
    def bands(self) -> int:
        return len(self.band_bins) - 1

    @cached_property
    def pattern_size(self) -> int:
        """How many features the health model and the clusterer see."""
        return self.axes * (self.bands + 1)

    @property
    def impulsiveness(self) -> slice:
        return slice(self.axes * self.bands, self.pattern_size)

    @property
    def size(self) -> int:
        return self.pattern_size - LEVEL_DB

    @property
    def key(self) -> str:
        """Features with the same key can be compared."""
        return f"{LAYOUT}/{self.rate_hz:g}/{self.window}/{self.axes}"

    @classmethod
    def from_key(cls, key: str) -> Self:
        _, rate_hz, window, axes = key.split("/")
        return cls(float(rate_hz), int(window) / float(rate_hz), int(axes))

    @property
    def names(self) -> list[str]:
        """A label for each feature of the pattern."""
        axes = AXIS_NAMES[: self.axes]
        bands = [f"{axis} {low:.0f}–{high:.0f} Hz" for axis in axes for low, high in pairwise(self.band_edges_hz)]
        return bands + [f"{axis} impacts" for axis in axes]

    def spectrum_db(self, features: Floats) -> Floats:
        """`(..., axes, bands)` of mean PSD, in dB re 1 g²/Hz."""
        return features[..., : self.axes * self.bands].reshape(*features.shape[:-1], self.axes, self.bands)

    def impulsiveness_db(self, features: Floats) -> Floats:
        """`(..., axes)`: the kurtosis of the jerk, in dB re noise's 3. Jerk favours what impacts ring."""
        return features[..., self.impulsiveness]


def default_window_s(rate_hz: float) -> float:
    """One second, or two where one would hold too few samples."""
    return 1.0 if rate_hz >= MIN_WINDOW else 2.0
