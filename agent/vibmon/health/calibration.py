"""Drawing each subspace's boundary from held-out healthy distances, and a negative class made from them."""

import numpy as np

from vibmon import tuning
from vibmon.health.modes import Distances
from vibmon.health.probability import Boundary
from vibmon.health.svm import Doubles, decision, fit_sigmoid, fit_svm

SIGNAL, RESIDUAL = slice(0, 2), slice(2, 4)  # the columns of `Distances`

POINTS = 200  # of each class, for the SVM, and as many again for the sigmoid
MIRRORS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])  # quieter is as bad as louder


def least_limits(lasting_share: float) -> Doubles:
    """The room for drift in each distance. `lasting_share` is the part of a typical spread that is not noise."""
    residual = lasting_share * np.array([tuning.BROAD_DRIFT, tuning.NARROW_DRIFT])
    return np.append([tuning.SIGNAL_DRIFT] * 2, residual)


def fit_boundaries(healthy: Distances, faulty: Distances, lasting_share: float) -> tuple[Boundary, Boundary]:
    """The signal and residual boundaries. `faulty` holds distances of known faults, and may be empty."""
    limits = np.hypot(tuning.MARGIN * np.quantile(healthy, 1 - tuning.RARE_SHARE, axis=0), least_limits(lasting_share))
    if len(faulty):
        limits *= _room_for_faults(_reach(healthy / limits).max(axis=1), _reach(faulty / limits).max(axis=1))
    shows_in = _reach(faulty / limits).argmax(axis=1)
    signal, residual = (
        _fit_boundary(healthy[:, part], faulty[shows_in == index, part], limits[part])
        for index, part in enumerate((SIGNAL, RESIDUAL))
    )
    return signal, residual


def _reach(scaled: Distances) -> Doubles:
    """`(points, 2)`: how far out each point lies in each subspace, where the confidence limit is 1."""
    return np.column_stack([np.hypot(*scaled[:, part].T) for part in (SIGNAL, RESIDUAL)])


def _room_for_faults(healthy: Doubles, faulty: Doubles) -> float:
    """The factor that draws the limits in to halfway between health and the known faults, but never into health."""
    top = np.quantile(healthy, 0.99)
    return float(min(1, max(np.sqrt(top * np.quantile(faulty, 0.1)), 1.15 * top)))


def _fit_boundary(healthy: Doubles, faulty: Doubles, limits: Doubles) -> Boundary:
    generator = np.random.default_rng(0)
    # Earlier blocks train the SVM and later ones its sigmoid.
    (points, labels), (held_out, held_out_labels) = (
        _classes(half / limits, faults / limits, generator)
        for half, faults in zip(np.array_split(healthy, 2), np.array_split(faulty, 2), strict=True)
    )
    form = fit_svm(np.concatenate([points * mirror for mirror in MIRRORS]), np.tile(labels, len(MIRRORS)), cost=1)
    slope, offset = fit_sigmoid(decision(form, held_out), held_out_labels)
    # Mirrored classes leave only the form's diagonal: an ellipse around the mode's centre.
    first, second, centre = slope * np.diag(form) + (0, 0, offset)
    return Boundary(
        float(limits[0] * np.sqrt(centre / -first)), float(limits[1] * np.sqrt(centre / -second)), float(centre)
    )


def _classes(healthy: Doubles, faulty: Doubles, generator: np.random.Generator) -> tuple[Doubles, np.ndarray]:
    """Labelled points: the healthy ones, and copies pushed outwards, which are faulty once past the limit."""
    seen = healthy[generator.integers(len(healthy), size=POINTS // 2)]
    seen = seen / np.maximum(np.hypot(*seen.T), 1)[:, None]
    known = faulty[np.hypot(*faulty.T) > 1]
    known = known[generator.integers(max(len(known), 1), size=POINTS // 2 if len(known) else 0)]
    known = known * np.minimum(3 / np.hypot(*known.T), 1)[:, None]  # a far point only slows the solver

    def pushed(count: int, low: float, high: float) -> Doubles:
        # A fault can raise either distance alone, so the copies fan out over the whole quadrant.
        angle = generator.permutation(np.linspace(0, np.pi / 2, count))
        radius = np.linspace(low, high, count) * (1 + tuning.BLUR * generator.standard_normal(count))
        return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

    points = [seen, pushed(POINTS - len(seen), 0.5, 1), pushed(POINTS // 2, 1, 1.5)]
    points.append(known if len(known) else pushed(POINTS // 2, 1.5, 2.5))
    return np.concatenate(points), np.repeat([1, -1], POINTS)
