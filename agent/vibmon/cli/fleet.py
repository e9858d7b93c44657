from typing import Annotated

import typer

from vibmon.cli.options import ConfigOption, FormatOption
from vibmon.cli.output import Format, print_lines, print_rows, say
from vibmon.wording import printable

TABLE = ("node", "machine", "sensor", "state", "condition", "health", "velocity_mm_s", "zone", "seen")


def fleet(
    broker: Annotated[str | None, typer.Option(help="HOST or HOST:PORT. A login and TLS come from --config.")] = None,
    config: ConfigOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List the machines of every node on a broker, worst first.

    Findings, acknowledgements and notes follow the table.

    Example: vibmon fleet --broker homeassistant.local
    """
    from contextlib import closing

    from vibmon.mqtt.endpoint import broker_settings
    from vibmon.mqtt.fleet import Fleet
    from vibmon.overview import by_machine, headline
    from vibmon.report.rows import fleet_row
    from vibmon.report.status import handover_lines

    with closing(Fleet(broker_settings(broker, config))) as nodes:
        machines = by_machine(nodes.points())
    points = [point for machine in machines for point in machine.points]
    if not machines:
        say("No vibmon node has published to this broker, or this user may not read `vibmon/#`.")
    if form is not Format.TABLE or not machines:
        print_rows(map(fleet_row, points), form)
        return
    print(printable(headline(machines)), end="\n\n")
    print_rows(map(fleet_row, points), form, TABLE)
    for point in points:
        if lines := handover_lines(point):
            print(f"\n{printable(point.title)}")
            print_lines(lines, indent=2)
