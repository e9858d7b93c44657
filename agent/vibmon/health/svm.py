"""A support vector machine with the kernel (x·y + 1)², and the sigmoid that makes its output a probability.

With that kernel the decision function is one quadratic form, so the SVM is fitted in the primal, by the same steps
as the sigmoid. It agrees with scikit-learn's, whose import would add 56 MiB to each training on a 512 MB board.
"""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

SHARPNESS = np.geomspace(1, 1e6, 7)  # the hinge loss is the limit of ever sharper logistic ones
STEP_SHARES = np.append(0, np.geomspace(1, 1e-8, 17))
MAX_STEPS = 100


def fit_svm(points: Doubles, labels: NDArray[np.integer], cost: float) -> Doubles:
    """The decision function for `points` `(points, dimensions)` labelled ±1, as a matrix for `decision`."""
    extended = _with_one(points)
    products = (extended[:, :, None] * extended[:, None, :]).reshape(len(points), -1)
    weights = np.zeros(products.shape[1])
    for sharpness in SHARPNESS:
        weights = _fit_logistic(labels[:, None] * products, weights, margin=1, sharpness=sharpness, ridge=1 / cost)
    return weights.reshape(extended.shape[1], -1)


def decision(form: Doubles, points: Doubles) -> Doubles:
    extended = _with_one(points)
    return np.sum(extended @ form * extended, axis=1)


def fit_sigmoid(decisions: Doubles, labels: NDArray[np.integer]) -> tuple[float, float]:
    """Platt scaling: the maximum-likelihood `a` and `b` of logit P(label is +1) = a × decision + b."""
    slope, offset = _fit_logistic(labels[:, None] * _with_one(decisions[:, None]), np.zeros(2))
    return float(slope), float(offset)


def _fit_logistic(
    signed: Doubles, start: Doubles, margin: float = 0, sharpness: float = 1, ridge: float = 0
) -> Doubles:
    """The weights for which `signed @ weights` falls least short of `margin`. The last is a bias, without a ridge."""
    weights, ridges = start, np.append(np.full(len(start) - 1, ridge), 0)
    for _ in range(MAX_STEPS):  # Newton's method, with a line search
        pull = 0.5 + 0.5 * np.tanh(sharpness * (margin - signed @ weights) / 2)
        curvature = signed.T * (sharpness * pull * (1 - pull)) @ signed + np.diag(ridges + 1e-6)
        tried = weights + STEP_SHARES[:, None] * np.linalg.solve(curvature, pull @ signed - ridges * weights)
        losses = (
            np.logaddexp(0, sharpness * (margin - tried @ signed.T)).sum(axis=1) / sharpness + tried**2 @ ridges / 2
        )
        if losses.min() > losses[0] * (1 - 1e-12):
            break
        weights = tried[losses.argmin()]
    return weights


def _with_one(points: Doubles) -> Doubles:
    return np.column_stack([points, np.ones(len(points))])
