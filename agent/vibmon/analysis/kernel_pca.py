"""Linear and kernel PCA, fitted on healthy windows, with any others projected into the same coordinates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels
from sklearn.preprocessing import KernelCenterer

from vibmon.errors import VibmonError
from vibmon.thinning import spaced

COMPONENTS = 3
LEAST_WINDOWS = 10
FIT_WINDOWS = 1000  # the kernel matrix is this many squared, and its eigenvalues take this many cubed
REACHED_SHARE = 0.99  # the rest may be knocks, which should not flatten the map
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
        self._linear = PCA(COMPONENTS, svd_solver="full").fit(sample)
        self._basis = sample - self._linear.mean_
        self.kernel = kernel
        self.width = kernel.width or _suitable_width(sample, others[spaced(len(others), FIT_WINDOWS)].astype(float))
        gram = self._similarity(self._basis, self._basis)
        self._mean_similarity = gram.mean()
        self._curved = KernelPCA(COMPONENTS, kernel="precomputed", eigen_solver="dense").fit(gram)
        # Negative eigenvalues are no variance. RBF has none, so there the trace is their sum, at far less cost.
        centred = KernelCenterer().fit_transform(gram)
        variance = centred.trace() if kernel.name == "rbf" else np.linalg.eigvalsh(centred).clip(0).sum()
        if not variance > 0:
            raise VibmonError(f"At a width of {self.width:g} every window looks alike. Try a smaller one.")
        self.shares = np.array([self._linear.explained_variance_ratio_, self._curved.eigenvalues_ / variance])

    def project(self, windows: NDArray[np.floating]) -> NDArray[np.float64]:
        """`(windows, 2, 4)`: the three components, then the distance that they leave out.

        Both methods centre on the healthy windows, never on these.
        """
        points = np.empty((len(windows), 2, COMPONENTS + 1))
        for start in range(0, len(windows), BATCH):
            batch, out = windows[start : start + BATCH].astype(float), points[start : start + BATCH]
            centred = batch - self._linear.mean_
            to_healthy = self._similarity(centred, self._basis)
            to_itself = 1.0 if self.kernel.name == "rbf" else self._similarity(centred, centred).diagonal()
            parts = np.stack([self._linear.transform(batch), self._curved.transform(to_healthy)], axis=1)
            squares = np.c_[(centred**2).sum(axis=1), to_itself - 2 * to_healthy.mean(axis=1) + self._mean_similarity]
            out[..., :-1], out[..., -1] = parts, np.sqrt((squares - (parts**2).sum(axis=2)).clip(0))
        return points

    def _similarity(self, first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
        settings = {"gamma": 1 / self.width, "degree": self.kernel.degree, "coef0": self.kernel.offset}
        with np.errstate(over="ignore", invalid="ignore"):
            values = pairwise_kernels(first, second, self.kernel.name, filter_params=True, **settings)
        if not np.abs(values).max() < 1e150:  # its square must still be a number
            raise VibmonError(f"The {self.kernel.name} kernel overflows. Try a larger width or a lower degree.")
        return values


def _suitable_width(healthy: NDArray[np.float64], others: NDArray[np.float64]) -> float:
    """The median squared distance between healthy windows, or more: RBF puts all that it cannot reach on one spot."""
    between = euclidean_distances(healthy, squared=True)
    to_nearest = euclidean_distances(others, healthy, squared=True).min(axis=1)
    return float(max(np.median(between[between > 0]), np.quantile(to_nearest, REACHED_SHARE)))
