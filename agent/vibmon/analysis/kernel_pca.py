"""Linear and kernel PCA, fitted on healthy windows, with any others projected into the same coordinates.

It is written on NumPy: loading scikit-learn would add a second and 67 MiB to every report. The tests hold it to that.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vibmon.errors import VibmonError
from vibmon.thinning import spaced

COMPONENTS = 3
LEAST_WINDOWS = 10
FIT_WINDOWS = 1000  # the kernel matrix is this many squared, and its eigenvalues take this many cubed
REACHED_SHARE = 0.99  # the rest may be knocks, which should not flatten the map
ROUNDING = 1e-9  # of the largest distance or eigenvalue: less is as good as 0
BATCH = 500  # windows projected at once: 4 MB of kernel values


@dataclass(frozen=True)
class Kernel:
    """`rbf` is exp(−|x − y|² / width), `polynomial` (x·y / width + offset)^degree, `sigmoid` tanh of the same base."""

    name: str = "rbf"
    width: float | None = None  # by default, one that suits the windows
    degree: int = 3
    offset: float = 1.0


class Maps:
    """Both coordinate systems of `healthy`, which is `(windows, variables)`. Arrays hold linear PCA, then kernel.

    Of the `others` that will be projected, only their distance is used, and only to choose a width.
    """

    def __init__(self, healthy: NDArray[np.floating], others: NDArray[np.floating], kernel: Kernel) -> None:
        if len(healthy) < LEAST_WINDOWS:
            raise VibmonError(f"A map needs {LEAST_WINDOWS} healthy windows, and there are {len(healthy)}.")
        sample = healthy[spaced(len(healthy), FIT_WINDOWS)].astype(float)
        if not np.ptp(sample, axis=0).any():
            raise VibmonError("The healthy windows are all the same, so there is nothing to map.")
        self._mean = sample.mean(axis=0)
        self._basis = sample - self._mean
        linear_shares, _, self._linear = _leading(self._basis.T @ self._basis)
        self.kernel = kernel
        self.width = kernel.width or _suitable_width(sample, others[spaced(len(others), FIT_WINDOWS)].astype(float))
        gram = self._similarity(self._basis, self._basis)
        self._usual = gram.mean(axis=0)
        if not np.ptp(gram):
            raise VibmonError(f"At a width of {self.width:g} every window looks alike. Try a smaller one.")
        shares, values, vectors = _leading(self._centred(gram))
        self._curved = vectors / np.sqrt(np.where(values > 0, values, np.inf))
        self.shares = np.array([linear_shares, shares])

    def project(self, windows: NDArray[np.floating]) -> NDArray[np.float64]:
        """`(windows, 2, 4)`: the three components, then the distance that they leave out.

        Both methods centre on the healthy windows, never on these.
        """
        points = np.empty((len(windows), 2, COMPONENTS + 1))
        for start in range(0, len(windows), BATCH):
            batch, out = windows[start : start + BATCH].astype(float), points[start : start + BATCH]
            centred = batch - self._mean
            to_healthy = self._similarity(centred, self._basis)
            to_itself = 1.0 if self.kernel.name == "rbf" else self._similarity(centred, centred).diagonal()
            parts = np.stack([centred @ self._linear, self._centred(to_healthy) @ self._curved], axis=1)
            squares = np.c_[(centred**2).sum(axis=1), to_itself - 2 * to_healthy.mean(axis=1) + self._usual.mean()]
            out[..., :-1], out[..., -1] = parts, np.sqrt((squares - (parts**2).sum(axis=2)).clip(0))
        return points

    def _centred(self, to_healthy: NDArray[np.float64]) -> NDArray[np.float64]:
        """As if the healthy windows' mean in the kernel's space were the origin."""
        return to_healthy - self._usual - to_healthy.mean(axis=1, keepdims=True) + self._usual.mean()

    def _similarity(self, first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kernel.name == "rbf":
                values = np.exp(-_squared_distances(first, second) / self.width)
            else:
                base = first @ second.T / self.width + self.kernel.offset
                values = base**self.kernel.degree if self.kernel.name == "polynomial" else np.tanh(base)
        if not np.abs(values).max() < 1e150:  # its square must still be a number
            raise VibmonError(f"The {self.kernel.name} kernel overflows. Try a larger width or a lower degree.")
        return values


def _leading(matrix: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """The largest eigenvalues' shares of the positive ones, the values, and their vectors, each pointing up."""
    values, vectors = np.linalg.eigh(matrix)
    values = np.where(values > ROUNDING * values[-1], values, 0)[::-1]
    vectors = vectors[:, ::-1][:, :COMPONENTS]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), range(COMPONENTS)])
    return values[:COMPONENTS] / (values.sum() or 1), values[:COMPONENTS], vectors * signs


def _squared_distances(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return ((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T).clip(0)


def _suitable_width(healthy: NDArray[np.float64], others: NDArray[np.float64]) -> float:
    """The median squared distance between healthy windows, or more: RBF puts all that it cannot reach on one spot."""
    between = _squared_distances(healthy, healthy)
    to_nearest = _squared_distances(others, healthy).min(axis=1)
    return float(max(np.median(between[between > ROUNDING * between.max()]), np.quantile(to_nearest, REACHED_SHARE)))
