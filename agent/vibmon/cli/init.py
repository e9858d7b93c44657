import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vibmon.cli.options import BaudOption, ColumnsOption, CountsOption, PortOption, RateOption, UnitOption, ZeroOption
from vibmon.cli.output import say
from vibmon.errors import VibmonError

if TYPE_CHECKING:
    from vibmon.commissioning.findings import Finding


def _machine(meaning: str) -> object:
    return typer.Option(help=meaning, rich_help_panel="The machine")


def _mqtt(meaning: str, *names: str) -> object:
    return typer.Option(*names, help=meaning, rich_help_panel="The broker")


def _secret(meaning: str, name: str) -> object:
    return typer.Option(name, help=meaning, rich_help_panel="Secrets: asked for, or read from standard input")


def init(
    port: PortOption = None,
    sensor: Annotated[str | None, typer.Option(help="A name for the sensor, such as pump.")] = None,
    config: Annotated[Path | None, typer.Option(help="The file to write: the service's, or ./vibmon.toml.")] = None,
    list_ports: Annotated[bool, typer.Option("--list", help="Only list the serial ports.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing, as when there is no terminal.")] = False,
    baud: BaudOption = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    machine: Annotated[str | None, _machine("Its name, if it has several sensors.")] = None,
    rpm: Annotated[float | None, _machine("Shaft speed from the nameplate; on a drive, the highest.")] = None,
    min_rpm: Annotated[float | None, _machine("The lowest speed, if it is on a variable-speed drive.")] = None,
    broker: Annotated[str | None, _mqtt("HOST or HOST:PORT.")] = None,
    username: Annotated[str | None, _mqtt("Its password is asked for, or read from standard input.")] = None,
    tls: Annotated[bool, _mqtt("Encrypt, and verify the broker's certificate.", "--tls")] = False,
    ca_file: Annotated[Path | None, _mqtt("Certificate authority, in place of the system's.")] = None,
    notify: Annotated[bool, _secret("Add a notification URL, and send it a test.", "--notify")] = False,
    web_password: Annotated[bool, _secret("Open the web page to the network, behind it.", "--web-password")] = False,
) -> None:
    """Listen to a sensor, work out its settings, and write the configuration. Run it again to add another.

    Example: vibmon init --broker homeassistant.local --username vibmon
    """
    from vibmon.cli import init_questions as questions
    from vibmon.commissioning import checks, config_file, sensor_checks
    from vibmon.commissioning import sensor as settings
    from vibmon.commissioning.ports import device_of, find_ports, stable_name
    from vibmon.config import SERVICE_CONFIG, Config, load
    from vibmon.store.folder import find_data_dir

    ports, path, asking = find_ports(), config or config_file.default_path(), sys.stdin.isatty() and not yes
    if list_ports:
        questions.list_ports(ports)
        return
    old = load(path) if path.exists() else Config()
    given = settings.given_settings(
        columns, zero, name=sensor, port=port, baud=baud, rate_hz=rate, unit=unit, counts_per_g=counts_per_g
    )
    if about := settings.machine_settings(machine, rpm, min_rpm):
        given["machine"] = about
    found, findings = None, []
    # The node's own settings can be changed while the daemon holds the ports.
    if given or not (old.sensor and (broker or username or notify or web_password)):
        given["port"] = stable_name(port or questions.choose_port(ports, asking), ports)
        say(f"Listening to {given['port']}...")
        found = settings.completed(given, heard := settings.listen(given))
        if asking:
            found = questions.with_scale(found, heard)
        settings.require_scale(found, heard)
        say(f"Found {heard.samples.shape[1]} axes of {settings.in_words(settings.validated(found))}.")
        if asking:
            found = questions.with_machine(found)
        findings.append(sensor_checks.capacity(found["port"], heard.baud, heard.bytes_per_s))

    offering = asking and not old.sensor  # once, and not again for each further sensor
    mqtt = questions.broker(broker, username, tls, ca_file, offer=offering and not old.mqtt.broker)
    secrets = config_file.Secrets(
        questions.broker_password(mqtt["username"]) if "username" in mqtt else None,
        questions.notification_url(notify) if notify or (offering and not old.notify.urls_file) else None,
        questions.web_password(web_password) if web_password or (offering and not old.web.password_file) else None,
    )
    written = config_file.write(path, found, mqtt, secrets)
    say(f"Wrote {path}.")

    for each in written.sensor:
        if found and device_of(each.port) == device_of(found["port"]):
            findings += sensor_checks.bandwidth(found["rate_hz"], each.machine)
    _advise(findings)
    if written.mqtt.broker:
        _report_broker(checks.broker(written, find_data_dir(written.data_dir)))
    if path.absolute() == SERVICE_CONFIG:
        say("Next: sudo systemctl restart vibmon" + " vibmon-web" * bool(secrets.web_password))
    else:
        say(f"Next: vibmon run --config {shlex.quote(str(path))}")
        say(f"For the web page: vibmon serve --config {shlex.quote(str(path))}")


def _advise(findings: "list[Finding]") -> None:
    from vibmon.commissioning.findings import Result

    for finding in findings:
        if finding.result is not Result.OK:
            say(finding.finding)


def _report_broker(checked: "Finding") -> None:
    from vibmon.commissioning.findings import Result

    if checked.result is Result.PROBLEM:
        raise VibmonError(f"{checked.finding} Then run `vibmon init` again.")
    say(f"The broker takes this node's messages: {checked.finding}")
