"""Step 1, measure: how far the recent signal is from the baseline, and how likely the machine is to be healthy."""

from typing import NamedTuple

from vibmon import tuning
from vibmon.features.settings import Floats
from vibmon.health.ewma import Ewma, Located
from vibmon.health.probability import joint_logit
from vibmon.monitor.model import Model


class Measurement(NamedTuple):
    """It depends on the recent windows alone, and not on any verdict."""

    severity: float
    logit: float  # of being healthy; the next two are those of each subspace
    signal_logit: float
    residual_logit: float
    mode: int
    features: Floats  # the average; later windows overwrite it
    kept_noise: float  # the share of one window's variance that is left in it
    windows: int  # that it has run for
    new_windows: int  # that joined it just now: 0 while a strange one is held back, and several after a jump


def measure(model: Model, average: Ewma, sensitivity: float, new_windows: int = 1) -> Measurement:
    signal, residual = model.severities(average.distances(), sensitivity)
    logits = model.signal.logit(signal), model.residual.logit(residual)
    return Measurement(
        max(signal, residual),
        joint_logit(*logits),
        *logits,
        average.mode,
        average.features,
        average.kept_noise,
        average.windows,
        new_windows,
    )


class RobustEwma:
    """An EWMA that a knock does not disturb and a jump restarts. Knocks that keep coming are measured by themselves."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._average, self._bursts = Ewma(model.modes), Ewma(model.modes)
        self._held: list[Located] = []
        self._burst_share = 0.0

    def add(self, features: Floats, sensitivity: float) -> Measurement:
        model, average = self._model, self._average
        window, taken, bursts = average.locate(features), 1, 0
        if not average.windows or max(model.severities(average.distances_to(window))) < 1:
            average.add(window)
            # Only those between two stretches of steady running: a ramp's end is no burst.
            if self._held and average.windows > tuning.STEADY_WINDOWS:
                bursts = len(self._held)
                for held in self._held:
                    self._bursts.add(held)
            self._held = []
        elif len(self._held) + 1 < tuning.JUMP_WINDOWS:
            self._held.append(window)
            taken = 0
        else:
            # One may hold a knock and another the end of a ramp. Both look impulsive, so impacts must show in all.
            average.restart([*self._held, window], unanimous=model.settings.impulsiveness)
            self._held, taken = [], tuning.JUMP_WINDOWS
            self._bursts, self._burst_share = Ewma(model.modes), 0.0  # a mean of several speeds resembles none
        self._burst_share += (bursts - self._burst_share) * tuning.BURST_SHARE / tuning.AVERAGE_SPAN
        steady = measure(model, average, sensitivity, taken)
        if self._burst_share <= tuning.BURST_SHARE:
            return steady
        return max(steady, measure(model, self._bursts, sensitivity), key=lambda each: each.severity)

    def forget_held(self) -> None:
        """The machine stopped, so the strange windows before that were its coast-down."""
        self._held = []
