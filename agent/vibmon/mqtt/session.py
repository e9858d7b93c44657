"""One connection to the broker, served from the caller's loop.

paho's own network thread would wake the process several times for each message, and its reconnection would send old
readings as if they were current. So a thread only opens the connection, and a session that fails is thrown away with
all that it has queued.
"""

import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from vibmon.mqtt.client import LeanClient
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.limits import Limits, Refusals, packet_bytes

KEEPALIVE_S = 30  # the broker declares a silent daemon dead after one and a half times this
ANSWER_S = 5.0  # how long the broker may take over each step of connecting
GIVE_UP_S = 30.0  # an acknowledgement this late means that the connection is dead
READ_S = 0.05  # in one poll, so that a flood of messages cannot stall the caller
MAX_PACKET_BYTES = 100_000  # an MQTT 5 broker withholds anything larger
CAUTIOUS_S = 20.0  # after a session that ends sooner, the next sends one at a time for as long, to find the culprit

FIRST_FAILURE, TOO_LARGE = 0x80, 0x95  # among the reason codes of an answer
DENIALS = {FIRST_FAILURE: "Refused", 0x87: "Not authorized", 0x97: "Quota exceeded"}

LOGIN_ADVICE = "wrong user name or password, or this user may not connect. Check mqtt.username and password_file."
LIMITED_ADVICE = 'A broker without retained messages or QoS 1 needs protocol = "5".'
REFUSALS = {
    "Bad user name or password": LOGIN_ADVICE,
    "Not authorized": LOGIN_ADVICE,
    "Client identifier not valid": f'it may allow no keep-alive of {KEEPALIVE_S} s. Try protocol = "5" under [mqtt].',
    "Unsupported protocol version": 'it does not speak this MQTT version. Try protocol = "3.1.1" under [mqtt].',
}

Answer = Callable[[bool], None]  # told whether the broker accepted


@dataclass(frozen=True)
class Will:
    """What the broker publishes if the connection breaks. It refuses a login whose will is beyond its limits."""

    topic: str
    payload: str
    qos: int = 1
    retain: bool = True


class _Request(NamedTuple):
    topic: str
    made_at: float
    payload: bytes | None = None  # a subscription has none
    retain: bool = False
    answer: Answer | None = None

    @property
    def size_bytes(self) -> int:
        return packet_bytes(self.topic, self.payload or b"")


class Session:
    """Starts connecting at once. Nothing here raises for a broker's fault: it ends up in `problem`."""

    def __init__(
        self,
        endpoint: Endpoint,
        client_id: str,
        will: Will | None = None,
        refusals: Refusals | None = None,
        cautious: bool = False,
    ) -> None:
        self.fault: str | None = None  # why the session is over
        self.limits = Limits()
        self.refusals = refusals or Refusals()
        self._endpoint = endpoint
        self._client_id = client_id
        self._will = will
        self._lesser_will: Will | None = None  # to log in with, where the broker has refused that one
        self._last_accepted = True
        self._started_at = time.monotonic()
        self._cautious_until = self._started_at + cautious * CAUTIOUS_S
        self._queue: deque[_Request] = deque()  # waiting for room
        self._requests: dict[int, _Request] = {}  # unanswered, oldest first
        self._inbox: list[mqtt.MQTTMessage] = []
        self._opened = threading.Event()  # until then the client belongs to the opening thread
        self._poller = select.poll()
        self._client = self._new_client()
        threading.Thread(target=self._open, name="mqtt-connect", daemon=True).start()

    def _new_client(self) -> LeanClient:
        endpoint, client_id, will = self._endpoint, self._client_id, self._will
        protocol = mqtt.MQTTv5 if endpoint.protocol == "5" else mqtt.MQTTv311
        client = LeanClient(client_id, protocol, self._on_answer)
        client.connect_timeout = ANSWER_S
        client.username_pw_set(endpoint.username, cast(str, endpoint.password))  # paho takes bytes too
        if endpoint.tls:
            client.tls_set_context(endpoint.tls)
        if will:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        client.on_connect = lambda _client, _data, _flags, reason, properties: self._on_connect(reason, properties)
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._on_disconnect(reason)
        client.on_subscribe = lambda _client, _data, mid, reasons, _properties: self._on_answer(mid, reasons[0].value)
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        return client

    @property
    def connected(self) -> bool:
        return self._opened.is_set() and not self.fault

    @property
    def is_backed_up(self) -> bool:
        """Whether messages wait for answers to make room."""
        return bool(self._queue)

    @property
    def lag_s(self) -> float:
        """How long the oldest unanswered request has waited."""
        return time.monotonic() - next(iter(self._requests.values())).made_at if self._requests else 0.0

    @property
    def largest_bytes(self) -> float:
        """The largest packet that may get through."""
        return min(self.limits.packet_bytes, self.refusals.largest_bytes)

    @property
    def problem(self) -> str | None:
        """What is wrong and what to do, if anything."""
        if not self.refusals.problem or (self.fault and self._last_accepted):
            return self.fault
        return f"Broker {self._endpoint} {self.refusals.problem}"

    def successor(self) -> "Session":
        """A new attempt, which remembers what was refused."""
        cautious = bool(self._requests) and time.monotonic() - self._started_at < CAUTIOUS_S
        will = self._will and Will(self._will.topic, self._will.payload)
        return Session(self._endpoint, self._client_id, will, self.refusals, cautious)

    def publish(self, topic: str, payload: bytes | str, retain: bool = False, answer: Answer | None = None) -> None:
        data = payload.encode() if isinstance(payload, str) else payload
        self._queue.append(_Request(topic, time.monotonic(), data, retain, answer))
        self._send_queued()
        if self._queue:
            self.poll()  # the answers that make room may be there already

    def subscribe(self, pattern: str, senders_flag: bool = True) -> None:
        """With `senders_flag`, under MQTT 5, a message keeps its retain flag. Otherwise only stored ones have it."""
        if self.connected:
            options = SubscribeOptions(retainAsPublished=senders_flag) if self._endpoint.protocol == "5" else None
            _, mid = self._client.subscribe(pattern, options=options)
            self._requests[mid or 0] = _Request(pattern, time.monotonic())

    def take_messages(self, wait_s: float = 0.0) -> list[mqtt.MQTTMessage]:
        if wait_s and not self._inbox:
            self.poll(wait_s)
        messages, self._inbox = self._inbox, []
        return messages

    def poll(self, wait_s: float = 0.0) -> None:
        """Serve the connection, waiting at most `wait_s` for news."""
        if not self._opened.is_set():
            self._opened.wait(wait_s)
        elif not self.fault:
            self._serve(wait_s)
            if not self.limits.qos:
                self._answer_written()
            self._send_queued()

    def settle(self, wait_s: float) -> bool:
        """Wait at most `wait_s` to be connected with every request answered, and say whether that came about."""
        deadline = time.monotonic() + wait_s
        while not self.fault and (self._requests or not self.connected) and (left_s := deadline - time.monotonic()) > 0:
            self.poll(left_s)
        return self.connected and not self._requests

    def close(self) -> None:
        """Hang up. The last will is withdrawn only if the broker has answered everything."""
        if self.connected and not self._requests:
            self._client.disconnect()
        self._fail("was left.")

    def _send_queued(self) -> None:
        room = 1 if time.monotonic() < self._cautious_until else self.limits.in_flight
        while self._queue and len(self._requests) < room and self.connected:
            request = self._queue.popleft()
            if too_large := request.size_bytes > self.largest_bytes:
                self.refusals.too_large(request.topic)
            if not (too_large or self.refusals.is_resting(request.topic)):
                self._send(request)
            elif request.answer:
                request.answer(False)

    def _send(self, request: _Request) -> None:
        retain = request.retain and self.limits.retains
        mid = self._client.send(request.topic, request.payload or b"", self.limits.qos, retain)
        self._requests[mid] = request
        if not self.limits.qos:
            self._answer_written()

    def _answer_written(self) -> None:
        """At QoS 0 there is no better answer than that a message has left."""
        if not (self.fault or self._client.want_write()):
            for mid in [mid for mid, request in self._requests.items() if request.payload is not None]:
                self._on_answer(mid, 0)

    def _open(self) -> None:
        try:
            self._log_in()
            while self._lesser_will and not self.fault:
                self._will, self._lesser_will = self._lesser_will, None
                self._client = self._new_client()
                self._log_in()
        except ssl.SSLCertVerificationError as error:
            self._fail(f"is not trusted: {error.verify_message}. Check mqtt.ca_file, the broker's name and the clock.")
        except ssl.SSLError as error:
            self._fail(f"failed the TLS handshake ({error.reason}). Check its port and the client certificate.")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            self._fail(f"cannot be reached: {cause}. Check its name and port, `tls`, and that it is running.")
        finally:
            self._opened.set()

    def _log_in(self) -> None:
        properties: Any = None
        if self._endpoint.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = MAX_PACKET_BYTES
        self._poller = select.poll()
        self._client.connect(self._endpoint.host, self._endpoint.port, KEEPALIVE_S, properties=properties)
        if connection := self._socket():
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        deadline = time.monotonic() + ANSWER_S
        while not (self.fault or self._lesser_will or self._client.is_connected()):
            self._serve(ANSWER_S / 10)
            if time.monotonic() > deadline and not self._client.is_connected():
                self._fail("does not answer. Check its port, and whether it needs `tls = true`.")

    def _serve(self, wait_s: float) -> None:
        deadline = time.monotonic() + wait_s + READ_S
        try:
            while True:
                if self._client.want_write():
                    self._client.loop_write()
                if self.fault or not self._ready(wait_s):
                    break
                self._client.loop_read()
                if time.monotonic() > deadline:
                    break
                wait_s = 0.0
            self._client.loop_misc()
        except Exception as error:  # paho raises many kinds for bytes that are not MQTT
            self._fail(f"sent something that is not MQTT ({type(error).__name__}). Check its port.")
        if self.lag_s > GIVE_UP_S or not (self._socket() or self._lesser_will):
            self._fail("stopped answering. Check the network.")

    def _ready(self, wait_s: float) -> bool:
        if not (connection := self._socket()):
            return False
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            return True
        self._poller.register(connection, select.POLLIN | (select.POLLOUT if self._client.want_write() else 0))
        return bool(self._poller.poll(1000 * wait_s))

    def _socket(self) -> socket.socket | None:
        return cast(socket.socket | None, self._client.socket())

    def _fail(self, cause: str) -> None:
        self.fault = self.fault or f"Broker {self._endpoint} {cause}"
        if connection := self._socket():
            connection.close()

    def _on_connect(self, reason: ReasonCode, properties: Properties | None) -> None:
        if not reason.is_failure:
            self.limits = Limits.announced(properties)
        elif reason == "Retain not supported" and self._will and self._will.retain:
            self._lesser_will = replace(self._will, retain=False)
        elif reason == "QoS not supported" and self._will and self._will.qos:
            self._lesser_will = replace(self._will, qos=0)
        else:
            self._fail(f"refused the login: {REFUSALS.get(str(reason), f'{reason}.')}")

    def _on_disconnect(self, reason: ReasonCode) -> None:
        if self._lesser_will or self.fault:
            return
        if not self._opened.is_set():
            limited = "" if self._endpoint.protocol == "5" else f" {LIMITED_ADVICE}"
            self._fail(
                f"hung up before the login. Check its port, `tls`, `protocol` and the client certificate.{limited}"
            )
        elif reason == "Session taken over":
            self._fail("gave this client ID to another host. Run a restored or cloned data folder on one host only.")
        else:
            if time.monotonic() < self._cautious_until and len(self._requests) == 1 and self._last_accepted:
                (last,) = self._requests.values()
                self.refusals.hung_up_on(last.topic, last.size_bytes)
            self._fail("closed the connection." if reason == "Unspecified error" else f"hung up: {reason}.")

    def _on_answer(self, mid: int, code: int) -> None:
        if not (request := self._requests.pop(mid, None)):
            return
        self._last_accepted = code < FIRST_FAILURE
        if self._last_accepted:
            self.refusals.accepted(request.topic)
        elif code == TOO_LARGE:
            self.refusals.too_large(request.topic)
            self.refusals.refused_size(request.size_bytes)
        else:
            self.refusals.denied(request.topic, DENIALS.get(code, f"reason {code:#x}"))
        if request.answer:
            request.answer(self._last_accepted)
