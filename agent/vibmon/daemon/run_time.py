"""A machine's running hours and number of starts."""

from dataclasses import dataclass

from vibmon.monitor.pipeline import Step
from vibmon.reading import Cause, State


@dataclass
class RunTime:
    """A start is rest followed by running, past the ramp. A sensor fault or a daemon's restart adds none."""

    running_s: float = 0.0
    starts: int = 0
    at_rest: bool = False

    def add(self, step: Step, window_s: float) -> None:
        if step.running:
            self.running_s += window_s
        if step.running and step.reading.cause is not Cause.STARTING:
            self.starts += self.at_rest
            self.at_rest = False
        elif step.reading.state is State.STOPPED or step.reading.cause is Cause.STANDSTILL:
            self.at_rest = True
