"""The host's serial ports, each under a name that still means the same sensor after replugging."""

from dataclasses import dataclass
from pathlib import Path

from serial.tools.list_ports import comports

from vibmon.sensors.links.port import on_network

SERIAL_LINKS = Path("/dev/serial")
# Many adapters leave the factory with one number: CP2102s with 0001, and copies of the FT232R with A50285BI.
SHORTEST_SERIAL_NUMBER = 8
SHARED_SERIAL_NUMBERS = ("A50285BI", "00000000")


@dataclass(frozen=True)
class FoundPort:
    device: str
    description: str
    usb: bool
    serial_number: str | None


def find_ports() -> list[FoundPort]:
    """USB ports first."""
    found = [FoundPort(port.device, port.description, port.vid is not None, port.serial_number) for port in comports()]
    return sorted(found, key=lambda port: (not port.usb, port.device))


def stable_name(given: str, ports: list[FoundPort], links: Path = SERIAL_LINKS) -> str:
    """Name an adapter by its serial number if that is its own, and otherwise by the socket that it is plugged into."""
    if on_network(given):
        return given
    path = Path(given).absolute()
    device = path.resolve()
    if path.is_symlink() and path.parent != links / "by-id":  # the user's own choice, or a socket already
        return str(path)
    number = next((port.serial_number for port in ports if Path(port.device) == device), None) or ""
    unique = (
        len(number) >= SHORTEST_SERIAL_NUMBER
        and number not in SHARED_SERIAL_NUMBERS
        and [port.serial_number for port in ports].count(number) == 1
    )
    for folder in ("by-id", "by-path") if unique else ("by-path",):
        for link in sorted((links / folder).glob("*")):
            if link.resolve() == device:
                return str(link)
    return str(path)


def device_of(port: str) -> str:
    """The same for every name of one port."""
    return port if on_network(port) else str(Path(port).resolve())


def may_be_uart(port: str) -> bool:
    """Not a pseudo-terminal, Bluetooth or the network."""
    return not on_network(port) and Path(device_of(port)).name.startswith("tty")


def is_uart(port: str) -> bool:
    """A `ttyACM` may be native USB, where the baud rate means nothing, or a bridge to a real line, as on an Uno."""
    return may_be_uart(port) and not Path(device_of(port)).name.startswith("ttyACM")
