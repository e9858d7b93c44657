"""The parts of a snapshot that a sensor's stages give."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vibmon.daemon.stages import Stages
from vibmon.monitor.pipeline import Step
from vibmon.snapshot import OpenAlarm, Snapshot, Spectrum


def with_stages(snapshot: Snapshot, stages: Stages, last: Step | None) -> Snapshot:
    pipeline, teacher = stages.pipeline, stages.teacher
    return replace(
        snapshot,
        rate_hz=pipeline.settings.rate_hz,
        reading=last.reading if last else None,
        spectrum=_spectrum(stages, last) if last else None,
        model=teacher.model_id,
        learning=teacher.learning,
        alarm=OpenAlarm(waits_for=pipeline.waits_for),
        acknowledgement=teacher.controls.acknowledgement,
        maintenance=teacher.maintenance,
    )


def _spectrum(stages: Stages, last: Step) -> Spectrum | None:
    settings, model, mode = stages.pipeline.settings, stages.teacher.model, last.reading.mode
    if last.features is None:
        return None
    judged_by_it = last.reading.model == stages.teacher.model_id
    return Spectrum(
        edges_hz=_rounded(settings.band_edges_hz).tolist(),
        db=_rounded(settings.spectrum_db(last.features)).tolist(),
        baseline_db=_rounded(model.baseline_db(mode)).tolist() if model and mode and judged_by_it else None,
    )


def _rounded(values: ArrayLike) -> NDArray[np.float64]:
    return np.round(np.asarray(values, float), 1)
