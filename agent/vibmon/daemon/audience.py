"""The daemon's connection to the broker and its notifier, kept as the configuration wants them."""

from vibmon.config import Config, SensorConfig
from vibmon.mqtt.commands import Command
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.publisher import Publisher
from vibmon.mqtt.speed import GivenSpeed
from vibmon.notify.notifier import Ledger, Notifier
from vibmon.notify.urls import read_urls
from vibmon.store.database import NODE
from vibmon.store.writer import Writer

NO_SPEED = GivenSpeed()
NO_BROKER = GivenSpeed(fault="The speed is ignored: `speed_topic` needs a broker under [mqtt].")


def check_audience(config: Config) -> None:
    """Refuse what can be refused without interrupting anything."""
    if config.mqtt.broker:
        Endpoint.from_config(config.mqtt)
    if config.notify.urls_file:
        read_urls(config.notify.urls_file)


class Audience:
    def __init__(self, writer: Writer) -> None:
        self.publisher: Publisher | None = None
        self.notifier: Notifier | None = None
        self._writer = writer
        self._connected_with: object = None
        self._notifications = writer.saved(NODE, "notifications", Ledger)

    def configure(self, config: Config) -> None:
        """A connection that works is kept, unless its settings have changed."""
        wanted = config.mqtt, config.node, [(sensor.name, sensor.machine) for sensor in config.sensor]
        if wanted != self._connected_with or not (self.publisher and self.publisher.status().connected):
            self._disconnect()
            if config.mqtt.broker:
                writer = self._writer
                self.publisher = Publisher(config.mqtt, config.node, writer.node_id, config.sensor, writer.outbox)
            self._connected_with = wanted
        self._stop_notifying()
        if urls_file := config.notify.urls_file:
            self.notifier = Notifier(urls_file, config.sensor, self._notifications, self._keep_notifications)

    def tick(self, now: float) -> list[Command]:
        """Returns the commands that have come from the broker."""
        if self.notifier:
            self.notifier.tick(now)
        return self.publisher.tick(now) if self.publisher else []

    def given_speed(self, sensor: SensorConfig, now: float) -> GivenSpeed:
        if not sensor.machine.speed_topic:
            return NO_SPEED
        return self.publisher.speed(sensor.name, now) if self.publisher else NO_BROKER

    def close(self) -> None:
        self._stop_notifying()
        self._disconnect()

    def _keep_notifications(self, saved: Ledger) -> None:
        self._notifications = saved
        self._writer.save_state(NODE, "notifications", saved)
        self._writer.commit_soon()

    def _disconnect(self) -> None:
        if self.publisher:
            self.publisher.close()
        self.publisher = None

    def _stop_notifying(self) -> None:
        if self.notifier:
            self.notifier.close()
        self.notifier = None
