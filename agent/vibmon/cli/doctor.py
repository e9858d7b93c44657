from dataclasses import asdict
from typing import Annotated, cast

import typer

from vibmon.cli.options import (
    BaudOption,
    ConfigOption,
    DataDirOption,
    FormatOption,
    PortOption,
    RateOption,
    WireOption,
)
from vibmon.cli.output import Format, print_rows, progress, table_cell

COLOURS = {"ok": "green", "advice": "yellow", "problem": "bold red"}


def doctor(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    port: PortOption = None,
    baud: BaudOption = None,
    wire: WireOption = None,
    rate: RateOption = None,
    test_notification: Annotated[bool, typer.Option("--test-notification", help="Send one to each service.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Check the sensors, broker, notifications, disk and clock, and say how to fix each.

    It exits 1 if there is a problem. It leaves a running daemon's ports alone, and asks the daemon instead.
    --port checks that port only.

    Example: vibmon doctor
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from vibmon.commissioning import checks
    from vibmon.commissioning.config_file import default_path
    from vibmon.commissioning.findings import Result
    from vibmon.commissioning.sensor import SensorSettings, given_settings, validated
    from vibmon.config import Config, load
    from vibmon.errors import VibmonError
    from vibmon.store.folder import find_data_dir

    settings = load(config or default_path()) if config or default_path().exists() else Config()
    if given := given_settings(port=port, baud=baud, wire=wire, rate_hz=rate):
        if not port:
            raise VibmonError("--baud, --wire and --rate describe the sensor on --port. Give that too.")
        known = next((sensor.model_dump() for sensor in settings.sensor if sensor.port == port), {})
        settings = settings.model_copy(update={"sensor": (validated(cast(SensorSettings, known) | given),)})
    folder = find_data_dir(data_dir or settings.data_dir)
    findings = list(progress(checks.examine(settings, folder, test_notification), "Checking"))
    if form is Format.TABLE:
        table = Table("check", "result", box=None, pad_edge=False)
        table.add_column("finding", overflow="fold")
        for found in findings:
            result = Text(found.result, COLOURS[found.result])
            table.add_row(Text(table_cell(found.check)), result, Text(table_cell(found.finding)))
        Console(width=None if Console().is_terminal else 1000).print(table)
    else:
        print_rows(map(asdict, findings), form)
    if any(found.result is Result.PROBLEM for found in findings):
        raise typer.Exit(1)
