"""paho's client, without its bookkeeping for QoS 1.

For each message paho builds a condition variable and the tables of every property and reason code, which takes longer
than the sending. A session tracks its own messages and never resends one. This rests on paho's private parts, so its
version is bounded in pyproject.toml.
"""

from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion


class LeanClient(Client):
    def __init__(self, client_id: str, protocol: MQTTProtocolVersion, on_puback: Callable[[int, int], None]) -> None:
        """`on_puback` is given a message's ID and the reason code."""
        super().__init__(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False)
        self._on_puback = on_puback

    def send(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """Returns the message's ID. At QoS 0 there will be no answer."""
        mid = self._mid_generate()
        self._send_publish(mid, topic.encode(), payload, qos, retain, info=None if qos else MQTTMessageInfo(mid))
        return mid

    def _handle_pubackcomp(self, cmd: str) -> MQTTErrorCode:
        packet = self._in_packet["packet"]
        self._on_puback(packet[0] << 8 | packet[1], packet[2] if len(packet) > 2 else 0)
        return MQTTErrorCode.MQTT_ERR_SUCCESS
