from typing import Annotated

import typer

from vibmon.cli.options import DataDirOption, NoteOption, SensorOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption
from vibmon.errors import VibmonError


def maintenance(
    length: Annotated[str | None, typer.Option("--for", help="How long, at most 30d: 30m, 4h, 2d.")] = None,
    end: Annotated[bool, typer.Option("--end", help="End it early.")] = False,
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Suspend alarms and learning while someone works on the machine. It expires by itself.

    Example: vibmon maintenance --for 4h --note "new coupling"
    """
    from vibmon.learning.teaching import Remark, end_maintenance, pick_sensors, start_maintenance
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_duration_s

    if bool(length) == end:
        raise VibmonError("Give either --for with a length of time, such as 4h, or --end.")
    with open_store(data_dir) as store:
        sensors = pick_sensors(store, sensor, machine)
        if length:
            say(start_maintenance(store, sensors, parse_duration_s(length), Remark(note, by)))
        else:
            say(end_maintenance(store, sensors, Remark(note, by)))
