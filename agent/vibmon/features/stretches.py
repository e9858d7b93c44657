"""How the level changes inside a window."""

import numpy as np

from vibmon import tuning
from vibmon.features.settings import Floats

PARTS = 32


def levels_db(samples: Floats) -> Floats:
    """The RMS level, without gravity, of each of `PARTS` equal parts of `samples` `(samples, axes)`."""
    wave = samples[: len(samples) // PARTS * PARTS] - samples.mean(axis=0, dtype=float).astype(np.float32)
    parts = wave.reshape(PARTS, -1)
    return 10 * np.log10(np.einsum("ij,ij->i", parts, parts) * (PARTS / len(wave)) + 1e-14)


def steady_running(samples: Floats) -> Floats:
    """Of a long window that holds a start or a stop, the longest stretch at full speed. Any other is left whole."""
    levels = levels_db(samples)
    full_db = np.quantile(levels, 0.9)
    if levels.min() > full_db - tuning.START_DB:
        return samples
    edges = np.flatnonzero(np.diff(levels > full_db - tuning.MODE_GAP_DB, prepend=False, append=False)).reshape(-1, 2)
    start, stop = edges[np.argmax(edges[:, 1] - edges[:, 0])]
    start, stop = start + (start > 0), stop - (stop < PARTS)  # the outer parts hold the ends of the ramps
    length = len(samples) // PARTS
    return samples[start * length : stop * length] if stop - start >= 2 else samples
