"""Load the daemon's kernels before a port opens: compiling takes seconds, in which samples would be lost.

`python -m vibmon.daemon.warmup` fills Numba's cache ahead of the first start.
"""

import os
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from numba.core.event import install_recorder

from vibmon.config import Alerts
from vibmon.daemon.signals import Signals
from vibmon.monitor.model import Model
from vibmon.monitor.pipeline import Pipeline
from vibmon.sensors.wires.text import load_kernels

WINDOWS = 12  # enough for the pipeline to take the machine as running, and to judge it
SECOND_START = "VIBMON_SECOND_START"


def pretrained_model() -> Path:
    """The model of the simulated motor, which is installed with vibmon."""
    return Path(str(files("vibmon_models") / "simulated-motor.npz"))


def warm_up() -> None:
    """Judge some noise. Any model needs the same kernels, so the pretrained one stands in for all."""
    load_kernels()
    model = Model.load(pretrained_model(), with_runs=False)
    settings = model.settings
    pipeline = Pipeline(settings, model, Alerts())
    noise = np.random.default_rng(0).normal(0, 0.1, (settings.window, settings.axes)).astype(np.float32)
    noise[0] = np.nan  # as from a garbled line
    for _ in range(WINDOWS):
        pipeline.feed(noise)


def warm_up_lightly(signals: Signals) -> None:
    """The compiler keeps about 35 MiB for good. So if it had to run, the process starts over, once, from the cache."""
    with install_recorder("numba:compile") as compilations:
        warm_up()
    if compilations.buffer and not os.environ.pop(SECOND_START, None):
        signals.hold()
        if signals.stop:
            sys.exit()
        os.execve(sys.executable, sys.orig_argv, os.environ | {SECOND_START: "1"})


if __name__ == "__main__":
    warm_up()
