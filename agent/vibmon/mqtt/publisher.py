"""The daemon's side of the broker. `now` is `time.monotonic()` throughout."""

import logging
import math
from collections import deque
from collections.abc import Sequence

from vibmon.config import MqttConfig, SensorConfig
from vibmon.errors import VibmonError
from vibmon.mqtt.commands import Command, CommandTopics
from vibmon.mqtt.delivery import Delivery
from vibmon.mqtt.discovery import BIRTH_TOPIC
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.home_assistant import HomeAssistant
from vibmon.mqtt.limits import BLIND_BYTES, RETRY_S
from vibmon.mqtt.session import Session, Will
from vibmon.mqtt.speed import GivenSpeed, SpeedFeed
from vibmon.mqtt.topics import OFFLINE, ONLINE, encode, node_name, topic
from vibmon.reading import Reading
from vibmon.snapshot import BrokerStatus, Snapshot
from vibmon.store.outbox import Outbox
from vibmon.wording import duration

log = logging.getLogger(__name__)

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 10.0  # the wait doubles from one to the other
FIRST_CONNECT_S = 0.5  # waited for at the start, so that a nearby broker gets the first reading live
CLOSE_S = 2.0
LOGGED_RETURNS, RETURNS_S = 5, 600.0  # more outages than this, in that time, are left to the log's filter of repeats


class Publisher:
    """Call it from one thread. Once it is made, nothing waits long or raises for a broker's fault."""

    def __init__(
        self, config: MqttConfig, node: str | None, node_id: str, sensors: Sequence[SensorConfig], outbox: Outbox
    ) -> None:
        if config.commands and config.protocol != "5":
            raise VibmonError(
                'mqtt.commands needs protocol = "5": under 3.1.1 a retained command looks like any other.'
            )
        self.node = node_name(node, node_id)
        self._endpoint = Endpoint.from_config(config)
        self._reading_every_s = config.reading_every_s
        self._outbox = outbox
        self._status_topic = topic(self.node, "status")
        self._commands = CommandTopics(self.node, sensors if config.commands else ())
        self._speeds = {sensor.name: SpeedFeed(sensor) for sensor in sensors if sensor.machine.speed_topic}
        self._home_assistant = HomeAssistant(self.node, sensors, config) if config.home_assistant else None
        self._last_due: dict[str, tuple[float, str]] = {}
        self._details: dict[str, bytes] = {}
        self._problem: str | None = None
        self._retry_s, self._retry_at = FIRST_RETRY_S, math.inf
        self._lost_at: float | None = None  # when the outage began
        self._returns_at = deque([-math.inf] * LOGGED_RETURNS, LOGGED_RETURNS)
        self._introduced_at = -math.inf
        self._delivery: Delivery | None = None  # set while the session is connected and introduced
        self._session = Session(self._endpoint, f"vibmon{node_id}", Will(self._status_topic, OFFLINE))
        self._session.settle(FIRST_CONNECT_S)

    def reading(self, reading: Reading, now: float) -> None:
        """Take every reading, just after the store has stamped it."""
        if not self._delivery:
            self._follow_session(now)
        if self._is_due(reading, now):
            self._outbox.mark_due(reading)
            if self._delivery:
                self._delivery.send_live(reading)
        if self._home_assistant:
            self._home_assistant.update(self._session if self._delivery else None, reading, now)

    def send_events(self) -> None:
        """Send the store's new events now, and not at a later tick."""
        if self._delivery:
            self._delivery.send_events()

    def detail(self, snapshot: Snapshot) -> None:
        name = topic(self.node, snapshot.sensor, "detail")
        self._details[name] = encode(snapshot)
        if self._delivery:
            self._session.publish(name, self._details[name], retain=True)
        if self._home_assistant:
            self._home_assistant.describe(self._session if self._delivery else None, snapshot)

    def tick(self, now: float) -> list[Command]:
        """Call it about once a second, or more often. Gives the commands that have arrived."""
        self._follow_session(now)
        if not self._delivery:
            return []
        self._delivery.tick(now)
        commands = []
        home_assistant_started = False
        for message in self._session.take_messages():
            name = message.topic
            if name == BIRTH_TOPIC:
                home_assistant_started = message.payload == ONLINE.encode()
            elif name in self._commands.names and (command := self._commands.parse(message)):
                commands.append(command)
            for feed in self._speeds.values():
                if feed.topic == name:
                    feed.take(message, now)
        if home_assistant_started and self._home_assistant:
            self._home_assistant.announce(self._session, now)
        return commands

    def speed(self, sensor: str, now: float) -> GivenSpeed:
        """What the sensor's `speed_topic` says, as of the last tick."""
        return self._speeds[sensor].speed(now) if sensor in self._speeds else GivenSpeed()

    def status(self) -> BrokerStatus:
        connected = self._delivery is not None
        return BrokerStatus(broker=str(self._endpoint), node=self.node, connected=connected, fault=self._problem)

    def close(self) -> None:
        """Call it before closing the store, which is told of the last acknowledgements."""
        self.send_events()
        if self._session.connected:
            self._session.publish(self._status_topic, OFFLINE, retain=True)
            self._session.settle(CLOSE_S)
        self._session.close()

    def _is_due(self, reading: Reading, now: float) -> bool:
        last_at, last_state = self._last_due.get(reading.sensor, (-math.inf, None))
        due = now - last_at >= self._reading_every_s or reading.state != last_state
        if due:
            self._last_due[reading.sensor] = now, reading.state
        return due

    def _follow_session(self, now: float) -> None:
        self._session.poll()
        if self._session.connected:
            if not self._delivery:
                self._begin(now)
            elif self._problem and now - self._introduced_at > RETRY_S:
                self._introduce(now)  # what was refused may be allowed by now
            self._report(self._session.problem)
        elif now >= self._retry_at:
            self._retry_s, self._retry_at = min(2 * self._retry_s, LAST_RETRY_S), math.inf
            self._session = self._session.successor()
        elif self._session.fault and self._retry_at == math.inf:
            self._delivery, self._retry_at = None, now + self._retry_s
            self._lost_at = now if self._lost_at is None else self._lost_at
            self._report(self._session.problem)

    def _begin(self, now: float) -> None:
        if self._lost_at is None:
            log.info("Connected to broker %s as %s.", self._endpoint, topic(self.node))
        else:
            extra = {"always": True} if now - self._returns_at[0] > RETURNS_S else None
            log.info("Broker %s is back, after %s.", self._endpoint, duration(now - self._lost_at), extra=extra)
            self._returns_at.append(now)
        self._retry_s, self._lost_at = FIRST_RETRY_S, None
        self._introduce(now)
        batch_bytes = math.inf if self._endpoint.protocol == "5" else BLIND_BYTES
        self._delivery = Delivery(self._session, self.node, self._outbox, batch_bytes)

    def _introduce(self, now: float) -> None:
        """`online` goes last, so that nothing retained from before it passes for current."""
        self._introduced_at = now
        for name in self._commands.names:
            self._session.subscribe(name)
        for name in {feed.topic for feed in self._speeds.values()}:
            self._session.subscribe(name, senders_flag=False)
        if self._home_assistant:
            self._session.subscribe(BIRTH_TOPIC)
            self._home_assistant.announce(self._session, now)
        for name, detail in self._details.items():
            self._session.publish(name, detail, retain=True)
        self._session.publish(self._status_topic, ONLINE, retain=True)

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
