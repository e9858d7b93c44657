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
    """The maximum-likelihood `a` and `b` of logit P(label is +1) = a × decision + b, by Newton's method."""
    from sklearn.linear_model import LogisticRegression

    fit = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-8).fit(decisions[:, None], labels)
    return float(fit.coef_[0, 0]), float(fit.intercept_[0])


def _with_one(points: Doubles) -> Doubles:
    return np.column_stack([points, np.ones(len(points))])
