"""Whether a broker will take this node's messages."""

from contextlib import closing
from dataclasses import dataclass
from uuid import uuid4

from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.limits import BLIND_BYTES
from vibmon.mqtt.session import ANSWER_S, Session, Will
from vibmon.mqtt.topics import topic

# The sizes to try, largest first, and what it means if that one is the largest to get through.
SIZES_BYTES = {
    100_000: None,
    12_000: "It limits the size of a message, so after an outage the backlog goes in smaller batches.",
    1_500: "It refuses messages of 12,000 bytes, so Home Assistant and `vibmon fleet` may not see this node. "
    "Raise its limit to 16,384.",
}
NO_RETAIN = "It keeps no retained messages, so `vibmon fleet` will not list this node. Allow them if you can."
NO_QOS = "It allows only QoS 0, so readings and events are lost when a connection breaks. Allow QoS 1 if you can."


@dataclass(frozen=True)
class BrokerCheck:
    description: str
    caveats: tuple[str, ...]  # what works less well with this broker


def visit(endpoint: Endpoint, will: Will | None = None) -> Session:
    """A connected session for a command, under a client ID of its own so that it displaces no daemon."""
    session = Session(endpoint, f"vibmon{uuid4().hex[:16]}", will)
    require_answers(session, endpoint)
    return session


def require_answers(session: Session, endpoint: Endpoint) -> None:
    """Wait for the broker to answer, and raise if it refused anything."""
    if not session.settle(3 * ANSWER_S) or session.problem:
        raise VibmonError(session.problem or f"Broker {endpoint} does not answer. Check its name and the network.")


def check_broker(config: MqttConfig, node: str = "check") -> BrokerCheck:
    """Log in as the daemon would, and publish test messages. Raises with the cause and the fix if it cannot work."""
    endpoint, name = Endpoint.from_config(config), topic(node, "check")
    with closing(visit(endpoint, Will(name, ""))) as session:
        session.publish(name, "", retain=True)  # an empty message leaves nothing behind
        require_answers(session, endpoint)
    caveats = [_size_caveat(endpoint, name), None if session.limits.retains else NO_RETAIN]
    caveats.append(None if session.limits.qos else NO_QOS)
    blind = "" if endpoint.protocol == "5" else " (which cannot report a denied topic)"
    description = f"{endpoint}, {'TLS' if endpoint.tls else 'unencrypted'}, MQTT {endpoint.protocol}{blind}"
    return BrokerCheck(description, tuple(filter(None, caveats)))


def _size_caveat(endpoint: Endpoint, name: str) -> str | None:
    if endpoint.protocol != "5" and _is_dropped(endpoint, name, BLIND_BYTES):
        raise VibmonError(
            f"Broker {endpoint} drops messages of {BLIND_BYTES:,} bytes, and under MQTT 3.1.1 it need not say so. "
            'Raise its limit to 16,384, or set protocol = "5" under [mqtt].'
        )
    for size_bytes, caveat in SIZES_BYTES.items():
        with closing(visit(endpoint)) as session:
            session.publish(name, " " * size_bytes)
            if session.settle(3 * ANSWER_S) and not session.problem:
                return caveat
    raise VibmonError(f"Broker {endpoint} refuses messages of {min(SIZES_BYTES):,} bytes. Raise its limit to 16,384.")


def _is_dropped(endpoint: Endpoint, name: str, size_bytes: int) -> bool:
    """Whether a message of that size ends the connection, or fails to come back while a small one after it does."""
    with closing(visit(endpoint)) as session:
        session.subscribe(name)
        session.publish(name, " " * size_bytes)
        session.publish(name, " ")
        session.settle(ANSWER_S)
        echoes = session.take_messages(ANSWER_S)
        return bool(session.fault or (echoes and len(echoes[0].payload) < size_bytes))
