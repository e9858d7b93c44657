"""Where things are published, and in what form."""

from functools import lru_cache
from urllib.parse import quote

from msgspec.json import Encoder

ROOT = "vibmon"
ONLINE, OFFLINE = "online", "offline"

encode = Encoder(enc_hook=float).encode  # a record as JSON; the hook takes numpy's floats


@lru_cache(maxsize=1024)
def topic(*names: str) -> str:
    """The topic under `vibmon/` with a level for each name. Percent-encoding keeps any name to one level.

    >>> topic("pi", "pump #2/left", "reading")
    'vibmon/pi/pump%20%232%2Fleft/reading'
    """
    return "/".join(quote(name, safe="") for name in (ROOT, *names))


def node_name(configured: str | None, node_id: str) -> str:
    """The host's name is no use here: many are called `raspberrypi`, and a restored node may have another."""
    return configured or f"node-{node_id}"
