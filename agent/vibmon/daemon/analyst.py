"""The speed, the diagnosis and the forecast, which take too long for the daemon's loop and so run in a thread."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from vibmon import heap
from vibmon.analysis import diagnosis, outlook
from vibmon.analysis.diagnosis import Finding
from vibmon.config import SensorConfig
from vibmon.snapshot import Forecast
from vibmon.store.database import Store, open_store
from vibmon.store.records import Waveform
from vibmon.store.waveforms import healthy_waveform

SPEED_EVERY_S = 30.0

Result = TypeVar("Result")

log = logging.getLogger(__name__)

_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="analyst")


def name_fault(
    folder: Path, sensor: SensorConfig, waveform: Waveform, later: Future[Waveform] | None = None
) -> Future[Finding | None]:
    """What is wrong with the machine that has just been flagged, or None if nothing can be named.

    A sudden fault fills too little of `waveform`. So if that names none, the answer waits for `later`.
    """
    answer: Future[Finding | None] = Future()

    def look(at: Waveform, then: Future[Waveform] | None) -> None:
        healthy = _with_store(sensor.name, "baseline", folder, lambda store: healthy_waveform(store, at))
        baseline = outlook.as_baseline(healthy)
        found = _guarded(sensor.name, "diagnosis", lambda: outlook.diagnose_waveform(at, sensor, baseline))
        heap.trim()
        if then and found and not found.names_fault:
            then.add_done_callback(lambda whole: _thread.submit(look, whole.result(), None))
        else:
            answer.set_result(found.told if found else None)

    if sensor.machine.rpm or waveform.speed_rpm:
        _thread.submit(look, waveform, later)
    else:
        answer.set_result(None)
    return answer


def find_speed(sensor: SensorConfig, waveform: Waveform) -> Future[float | None]:
    """In rpm."""
    samples = outlook.waveform_samples(waveform)
    return _thread.submit(
        _guarded, sensor.name, "speed", lambda: diagnosis.find_speed(samples, waveform.rate_hz, sensor.machine)
    )


def forecast(folder: Path, sensor: str) -> Future[Forecast | None]:
    """From the sensor's stored history."""
    return _thread.submit(_with_store, sensor, "forecast", folder, lambda store: outlook.stored_forecast(store, sensor))


def _with_store(sensor: str, what: str, folder: Path, work: Callable[[Store], Result]) -> Result | None:
    def opened() -> Result:
        with open_store(folder) as store:
            return work(store)

    return _guarded(sensor, what, opened)


def _guarded(sensor: str, what: str, work: Callable[[], Result]) -> Result | None:
    try:
        return work()
    except Exception as error:  # readings and alarms go out regardless
        log.warning("%r: there is no %s: %r", sensor, what, error)
        return None
