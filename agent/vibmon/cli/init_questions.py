"""What `vibmon init` asks. A secret is never an option's value, which would show in `ps` and the shell's history."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import typer

from vibmon.cli.output import Format, print_rows, say
from vibmon.commissioning.config_file import MqttSettings
from vibmon.commissioning.ports import FoundPort, stable_name
from vibmon.commissioning.sensor import SensorSettings, machine_settings, require_scale, scale_of, validated
from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt.endpoint import Endpoint
from vibmon.notify.check import check_urls
from vibmon.sensors.links.probe import Heard
from vibmon.sensors.scale import parse_zero, scale_advice
from vibmon.units import looks_biased
from vibmon.web.password import SHORTEST

Answer = TypeVar("Answer")


def list_ports(ports: list[FoundPort]) -> None:
    if not ports:
        say("There are no serial ports. Plug the sensor in, with a cable that carries data.")
    rows = (
        {
            "number": number,
            "port": port.device,
            "what": port.description,
            "stable name": stable_name(port.device, ports),
        }
        for number, port in enumerate(ports, 1)
    )
    print_rows(rows, Format.TABLE)


def choose_port(ports: list[FoundPort], asking: bool) -> str:
    list_ports(ports)
    usb = [port.device for port in ports if port.usb]
    if len(usb) == 1:
        return usb[0]
    if not asking:
        raise VibmonError("Which port? Give --port, or have just one USB sensor plugged in.")
    answer: str = typer.prompt("Which port: its number, its path, or socket://HOST:PORT", err=True)
    return {str(number): port.device for number, port in enumerate(ports, 1)}.get(answer, answer)


def with_scale(sensor: SensorSettings, heard: Heard) -> SensorSettings:
    def ask() -> SensorSettings:
        answers = SensorSettings()
        if looks_biased(mean) and "zero" not in sensor:
            zero = _ask("What does an axis read at 0 g? One number, or one for each axis (Enter for 0)")
            answers["zero"] = list(parse_zero(zero))
        answers["counts_per_g"] = typer.prompt("By how much does a value change for 1 g?", type=float, err=True)
        validated(sensor | answers)
        require_scale(sensor | answers, heard)
        return sensor | answers

    if scale_of(sensor).is_given:
        return sensor
    say(scale_advice(mean := heard.samples.mean(axis=0)))
    return _until_right(ask)


def with_machine(sensor: SensorSettings) -> SensorSettings:
    def ask() -> SensorSettings:
        answers, machine = SensorSettings(), sensor.get("machine", {})
        if "name" not in sensor and (name := _ask(f"A name for the {named} (Enter for the default)")):
            answers["name"] = name
        if "rpm" not in machine and (rpm := _ask_number("Its speed in rpm, from the nameplate (Enter if unknown)")):
            min_rpm = _ask_number("Its lowest speed, if it is on a variable-speed drive (Enter if not)")
            answers["machine"] = machine_settings(machine.get("name"), rpm, min_rpm)
        validated(sensor | answers)
        return sensor | answers

    named = "sensor" if "name" in sensor.get("machine", {}) else "machine"
    return _until_right(ask)


def broker(address: str | None, username: str | None, tls: bool, ca_file: Path | None, offer: bool) -> MqttSettings:
    def checked(address: str | None) -> str | None:
        if address:
            Endpoint.from_config(MqttConfig(broker=address, ca_file=ca_file))  # refuses a URL before it is written
        return address

    if not checked(address) and offer:
        address = _until_right(lambda: checked(_ask("MQTT broker, as HOST or HOST:PORT (Enter for none)")))
        username = username or (address and _ask("User name at the broker (Enter for none)"))
    settings = MqttSettings(broker=address) if address else MqttSettings()
    if username:
        settings["username"] = username
    if tls:
        settings["tls"] = tls
    if ca_file:
        settings["ca_file"] = str(ca_file.absolute())
    return settings


def broker_password(username: str) -> str:
    return _secret(f"Password of {username}", "--username")


def notification_url(required: bool) -> str | None:
    def ask() -> str | None:
        question = "Where to send alarms: an Apprise URL such as ntfys://ntfy.sh/A-SECRET-TOPIC"
        if url := _secret(question, "--notify" if required else None).strip():
            say(f"{check_urls([url], send_test=True)}: a test was delivered.")
        return url or None

    return _until_right(ask)


def web_password(required: bool) -> str | None:
    def ask() -> str | None:
        question = "A password, to open the web page to other devices"
        password = _secret(question, "--web-password" if required else None)
        if password and len(password) < SHORTEST:
            raise VibmonError(f"The web page's password needs at least {SHORTEST} characters.")
        if password and sys.stdin.isatty() and password != _secret("The same again", "--web-password"):
            raise VibmonError("The two differ.")
        return password or None

    return _until_right(ask)


def _ask(question: str, hidden: bool = False) -> str:
    return str(typer.prompt(question, default="", show_default=False, hide_input=hidden, err=True))


def _ask_number(question: str) -> float | None:
    return typer.prompt(question, default=0.0, type=float, show_default=False, err=True) or None


def _secret(question: str, needed_by: str | None) -> str:
    """`needed_by` is the option that calls for it; with none, it may be left out."""
    if not needed_by:
        return _ask(f"{question} (not shown; Enter for none)", hidden=True)
    if sys.stdin.isatty():
        return str(typer.prompt(f"{question} (not shown)", hide_input=True, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise VibmonError(
            f"{needed_by} needs its secret on standard input: vibmon init ... < secrets.txt. "
            "Each has a line, in the order --username, --notify, --web-password."
        )
    return line


def _until_right(ask: Callable[[], Answer]) -> Answer:
    """In a terminal, a wrong answer does not cost the earlier ones."""
    while True:
        try:
            return ask()
        except VibmonError as error:
            if not sys.stdin.isatty():
                raise
            say(str(error))
