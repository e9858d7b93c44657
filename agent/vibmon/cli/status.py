from typing import TYPE_CHECKING

from vibmon.cli.options import DataDirOption, FormatOption, SensorOption
from vibmon.cli.output import Format, print_lines, print_rows
from vibmon.wording import printable

if TYPE_CHECKING:
    from vibmon.report.node import NodeStatus

IN_FULL = 3  # with more sensors than this, those with nothing to say share a table
QUIET_TABLE = ("machine", "sensor", "state", "health", "velocity_mm_s", "zone", "speed_rpm")


def status(sensor: SensorOption = None, form: FormatOption = Format.TABLE, data_dir: DataDirOption = None) -> None:
    """Show how each machine is now, worst first, and what needs doing.

    Among many sensors, healthy ones take a line each: --sensor shows one in full.

    Example: vibmon status
    """
    from vibmon.daemon.live import live_snapshots
    from vibmon.report.node import node_status
    from vibmon.report.rows import status_row
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        node = node_status(store, live_snapshots(store.folder), [store.pick_sensor(sensor)] if sensor else ())
    if form is Format.TABLE:
        _print_for_people(node)
    else:
        print_rows((status_row(point, node) for machine in node.machines for point in machine.points), form)


def _print_for_people(node: "NodeStatus") -> None:
    from vibmon.overview import Point, headline
    from vibmon.report.rows import fleet_row
    from vibmon.report.status import is_quiet, node_lines, point_lines

    machines, quiet = node.machines, list[Point]()
    print(printable(headline(machines)), end="\n\n")
    for machine in machines:
        if len(node.points) > IN_FULL and all(map(is_quiet, machine.points)):
            quiet += machine.points
            continue
        print(printable(f"{machine.name}: {machine.verdict}"))
        for point in machine.points:
            if named := point.sensor != machine.name or len(machine.points) > 1:
                print(f"  {printable(point.sensor)}")
            print_lines(point_lines(point), indent=4 if named else 2)
        print()
    if quiet:
        print_rows(map(fleet_row, quiet), Format.TABLE, QUIET_TABLE)
        print()
    print_lines(node_lines(node))
