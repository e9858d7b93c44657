"""The demo's MQTT broker: amqtt, in a thread that ends with the process."""

import asyncio
import logging
import threading

from amqtt.broker import Broker


def start_broker(address: str) -> None:
    """Returns once it listens on that HOST:PORT, for any client."""
    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # they take a subscriber's Ctrl-C for an error
    loop = asyncio.new_event_loop()
    loop.run_until_complete(_listen(address))
    threading.Thread(target=loop.run_forever, daemon=True).start()


async def _listen(address: str) -> None:
    listeners = {"default": {"type": "tcp", "bind": address}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
