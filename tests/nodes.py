"""A node without sensors: the real store and publisher, fed with made-up readings on a clock of its own."""

from broker import wait_for
from vibmon.config import Machine, MqttConfig, SensorConfig, StorageConfig
from vibmon.mqtt.publisher import Publisher
from vibmon.reading import STATE_CODES, Event, Reading, State
from vibmon.snapshot import Snapshot
from vibmon.store.writer import Writer

VERDICTS = (State.OK, State.WARNING, State.ALARM)


def made_up_reading(sensor, state=State.OK, **values):
    usual = {"health": 0.98, "health_signal": 0.9, "health_residual": 0.8, "severity": 0.25, "mode": 1, "model": 1}
    usual |= {"cluster_id": 3, "om": 2.5, "ri": 170, "si": 150, "fi": 900, "di": 300, "ni": 0, "ns": 12}
    usual |= {"rms_g": 0.0521, "peak_g": 0.213, "kurtosis": 3.02, "velocity_mm_s": 1.43, "condition": state}
    values = usual | values if state in VERDICTS else values
    return Reading(sensor=sensor, state=state, state_code=STATE_CODES[state], **values)


def sensor_config(name, machine=None, **about_machine):
    return SensorConfig(name=name, port=name, machine=Machine(name=machine, **about_machine))


class Node:
    def __init__(self, folder, broker, name="pi", sensors=("pump",), **settings):
        self.now = 0.0
        self.commands = []
        sensors = [sensor_config(sensor) if isinstance(sensor, str) else sensor for sensor in sensors]
        self._machines = {sensor.name: sensor.machine_name for sensor in sensors}
        self.writer = Writer(folder, StorageConfig(), list(self._machines), publishing=True)
        config = MqttConfig(broker=broker, **settings)
        self.publisher = Publisher(config, name, self.writer.node_id, sensors, self.writer.outbox)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.publisher.close()
        self.writer.close()

    def read(self, state=State.OK, sensor="pump", **values):
        reading = self.writer.add_reading(made_up_reading(sensor, state, **values))
        self.publisher.reading(reading, self.now)
        return reading

    def tell(self, reason, sensor="pump", state=State.ALARM, **values):
        event = self.writer.add_event(Event(sensor=sensor, state=state, reason=reason, **values))
        self.publisher.send_events()
        return event

    def describe(self, reading, event=None, **parts):
        names = {"sensor": reading.sensor, "machine": self._machines[reading.sensor]}
        self.publisher.detail(Snapshot(time=reading.time, reading=reading, event=event, **names | parts))

    def until(self, condition, step_s=1.0):
        """Tick, moving the node's clock on each time, until `condition` gives something true."""

        def ticked():
            self.now += step_s
            self.commands += self.publisher.tick(self.now)
            return condition()

        return wait_for(ticked)

    def connect(self):
        self.until(lambda: self.publisher.status().connected)
        return self

    def fault(self):
        return self.until(lambda: self.publisher.status().fault)

    def drain(self):
        self.until(lambda: not self.writer.outbox.waiting() and not self.writer.outbox.unsent_events())
