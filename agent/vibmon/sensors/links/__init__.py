"""Live sensors. A `Reader` thread moves each `Source`'s bytes; a `Link` parses them and checks their rate."""

from vibmon.sensors.links.link import Delivery, Link, stream
from vibmon.sensors.links.reader import Reader

__all__ = ["Delivery", "Link", "Reader", "stream"]
