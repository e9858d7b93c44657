"""A support vector machine with the kernel (x·y + 1)², and the sigmoid that makes its output a probability.

With that kernel the decision function is one quadratic form, so the SVM is fitted in the primal, on scipy. It agrees
with scikit-learn's, whose import would add 46 MiB to each training: more than a 512 MB board can spare.
"""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

SHARPNESS = np.geomspace(1, 1e6, 7)  # the hinge loss is the limit of ever sharper logistic ones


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
    from scipy.optimize import minimize
    from scipy.special import expit

    ridges = np.append(np.full(len(start) - 1, ridge), 0)

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        short = sharpness * (margin - signed @ weights)
        total = np.logaddexp(0, short).sum() / sharpness + ridges @ weights**2 / 2
        return total / len(signed), (ridges * weights - expit(short) @ signed) / len(signed)

    return minimize(loss, start, jac=True, tol=1e-9).x


def _with_one(points: Doubles) -> Doubles:
    return np.column_stack([points, np.ones(len(points))])
