"""A machine's shaft speed as given over MQTT while that is fresh, and otherwise as found from its vibration."""

from concurrent.futures import Future

from vibmon.config import SensorConfig
from vibmon.daemon import analyst
from vibmon.daemon.stages import Stages
from vibmon.daemon.waveform import Recorder
from vibmon.monitor.pipeline import Step
from vibmon.mqtt.speed import GivenSpeed

SETTLE_S = 5.0  # of running before the first search: enough samples for one


class Speed:
    def __init__(self) -> None:
        self.fault: str | None = None  # why the given one is ignored
        self._found_rpm: float | None = None
        self._search: Future[float | None] | None = None
        self._wait_s = SETTLE_S  # of running, until the next search
        self._way: object = None

    def observe(self, step: Step, window_s: float, on_drive: bool) -> None:
        """What was found lapses at a stop, and on a drive when the way of running changes."""
        way = step.reading.mode, step.reading.cause
        if not step.running:
            self._found_rpm, self._search, self._wait_s = None, None, SETTLE_S
        elif on_drive and way != self._way:
            self._found_rpm, self._search, self._wait_s = None, None, min(self._wait_s, SETTLE_S)
        self._way = way
        self._wait_s -= window_s * step.running

    def follow(self, given: GivenSpeed, sensor: SensorConfig, stages: Stages) -> None:
        """Tell the pipeline the speed of the samples that it is about to get."""
        self.fault = given.fault
        if given.rpm is None:
            self._find(sensor, stages.recorder)
            stages.pipeline.set_speed(self._found_rpm, given=False)
        else:
            self._found_rpm = None
            stages.pipeline.set_speed(given.rpm, given=True)

    def _find(self, sensor: SensorConfig, recorder: Recorder) -> None:
        if self._search and self._search.done():
            self._found_rpm, self._search = self._search.result(), None
        if sensor.machine.rpm and self._wait_s <= 0 and not self._search and (waveform := recorder.recent()):
            self._search, self._wait_s = analyst.find_speed(sensor, waveform), analyst.SPEED_EVERY_S
