"""The first two steps on a stored block of windows, for learning."""

from typing import NamedTuple

import numpy as np

from vibmon.features.settings import Floats
from vibmon.health.ewma import Ewma
from vibmon.monitor.explain import Circumstances, explain
from vibmon.monitor.measure import measure
from vibmon.monitor.model import Model
from vibmon.reading import Cause


class Assessment(NamedTuple):
    severity: float
    cause: Cause | None  # None within the limits
    mode: int  # counted from 1
    damage: bool = False  # louder, noisier or more impulsive than any speed explains
    in_place: bool = True  # the tones are where the mode has them


def assess(model: Model, features: Floats, sensitivity: float = 1.0) -> Assessment:
    """Of the average of `features` `(windows, size)`."""
    average = Ewma(model.modes)
    for window in np.asarray(features, np.float32):
        average.add(average.locate(window))
    seen = measure(model, average, sensitivity)
    if seen.severity < 1:
        return Assessment(seen.severity, None, seen.mode + 1)
    found = explain(model, seen, Circumstances(variable_speed=model.variable_speed, sensitivity=sensitivity))
    return Assessment(seen.severity, found.cause, found.mode + 1, found.damage, found.in_place)
