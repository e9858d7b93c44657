"""A support vector machine with the kernel (x·y + 1)², and the sigmoid that makes its output a probability."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def fit_svm(points: Doubles, labels: NDArray[np.integer], cost: float) -> Doubles:
    """The decision function for `points` `(points, dimensions)` labelled ±1, as a matrix for `decision`.

    With this kernel the sum over support vectors folds into one quadratic form, so scoring needs none of them.
    """
    from sklearn.svm import SVC

    machine = SVC(C=cost, kernel="poly", degree=2, gamma=1, coef0=1, tol=1e-5, cache_size=1).fit(points, labels)
    support = _with_one(machine.support_vectors_)
    form = support.T * machine.dual_coef_ @ support
    form[-1, -1] += machine.intercept_[0]
    return form


def decision(form: Doubles, points: Doubles) -> Doubles:
    extended = _with_one(points)
    return np.sum(extended @ form * extended, axis=1)


def fit_sigmoid(decisions: Doubles, labels: NDArray[np.integer]) -> tuple[float, float]:
    """Platt scaling: the maximum-likelihood `a` and `b` of logit P(label is +1) = a × decision + b."""
    from scipy.optimize import minimize
    from scipy.special import expit

    signed = labels[:, None] * _with_one(decisions[:, None])

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        margins = signed @ weights
        return float(np.logaddexp(0, -margins).mean()), -expit(-margins) @ signed / len(signed)

    slope, offset = minimize(loss, np.zeros(2), jac=True, tol=1e-9).x
    return float(slope), float(offset)


def _with_one(points: Doubles) -> Doubles:
    return np.column_stack([points, np.ones(len(points))])
