"""The taper of every spectrum in vibmon."""

import numpy as np

from vibmon.features.settings import Floats


def hann(length: int) -> Floats:
    """The periodic Hann window, as in scipy's Welch. Importing `scipy.signal` for it would cost 43 MiB."""
    return np.hanning(length + 1)[:-1].astype(np.float32)
