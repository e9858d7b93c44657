"""Every node's machines, as the broker knows them."""

import time
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import msgspec
from paho.mqtt.client import MQTTMessage

from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt.check import require_answers, visit
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.session import ANSWER_S
from vibmon.mqtt.topics import ONLINE, ROOT, topic
from vibmon.overview import Point
from vibmon.reading import Reading, epoch_s
from vibmon.snapshot import Snapshot

QUIET_S = 0.5  # MQTT does not mark the last retained message, so a pause this long is taken for the end
NODES_AT_ONCE = 50  # Mosquitto silently drops what it has to queue beyond 1,000 messages, retained ones included


class Fleet:
    """A subscription to every node, or to one. With `live`, readings keep the details current."""

    def __init__(self, config: MqttConfig, node: str | None = None, live: bool = False) -> None:
        self._endpoint = Endpoint.from_config(config)
        self._statuses = topic(node, "status") if node else f"{ROOT}/+/status"
        self._leaves = ("detail", "reading") if live else ("detail",)
        self._online: dict[str, bool] = {}
        self._followed: set[str] = set()
        self._news: dict[tuple[str, str], tuple[Snapshot | None, float | None]] = {}
        self._subscribe()

    def points(self) -> list[Point]:
        """A node that has described no sensor is listed too."""
        bare = self._online.keys() - {node for node, _ in self._news}
        news = self._news | {(node, ""): (None, None) for node in bare}
        return [
            Point(node, sensor, snapshot, seen_s, self._session.connected and self._online.get(node, False))
            for (node, sensor), (snapshot, seen_s) in news.items()
        ]

    def follow(self, seconds: float) -> str | None:
        """Listen for a while. If the broker is lost, say why, and try it again at the next call."""
        deadline = time.monotonic() + seconds
        try:
            if self._session.fault:
                self._subscribe()
        except VibmonError as error:
            time.sleep(seconds)
            return str(error)
        while self._session.connected and (left_s := deadline - time.monotonic()) > 0:
            self._listen(left_s)
        return self._session.fault

    def close(self) -> None:
        self._session.close()

    def _subscribe(self) -> None:
        self._session = visit(self._endpoint)
        if not self._session.limits.retains:
            self._session.close()
            raise VibmonError(f"{self._endpoint} keeps no retained messages, so it cannot list the fleet.")
        self._online.clear()
        self._followed.clear()
        self._session.subscribe(self._statuses)
        require_answers(self._session, self._endpoint)
        learned_at = time.monotonic()
        while self._session.connected and (left_s := learned_at + QUIET_S - time.monotonic()) > 0:
            known = len(self._online) + len(self._news)
            self._listen(left_s)
            if len(self._online) + len(self._news) > known:
                learned_at = time.monotonic()
        require_answers(self._session, self._endpoint)

    def _listen(self, wait_s: float) -> None:
        """Take in the news, then subscribe to the nodes that it brought."""
        for message in self._session.take_messages(wait_s):
            self._note(message)
        for node in self._online.keys() - self._followed:
            for leaf in self._leaves:
                self._session.subscribe(f"{topic(node)}/+/{leaf}")
            self._followed.add(node)
            if len(self._followed) % NODES_AT_ONCE == 0:
                self._session.settle(ANSWER_S)
        self._session.settle(ANSWER_S)

    def _note(self, message: MQTTMessage) -> None:
        match [unquote(level) for level in message.topic.split("/")[1:]], message.payload:
            case [node, "status"], b"":
                self._online.pop(node, None)
            case [node, "status"], status:
                self._online[node] = status == ONLINE.encode()
            case [node, sensor, "detail"], b"":
                self._news.pop((node, sensor), None)
            case [node, sensor, "detail"], payload:
                self._news[node, sensor] = _read_detail(payload)
            case [node, sensor, "reading"], payload if not message.retain:
                snapshot, _ = self._news.get((node, sensor), (None, None))
                with suppress(ValueError, RecursionError):
                    reading = msgspec.json.decode(payload, type=Reading)
                    self._news[node, sensor] = snapshot and replace(snapshot, reading=reading), time.time()


def _read_detail(payload: bytes | bytearray) -> tuple[Snapshot | None, float | None]:
    try:
        snapshot = Snapshot.from_json(payload)
    except ValueError:
        return None, None
    return snapshot, min(max(epoch_s(snapshot.time), 0.0), time.time())
