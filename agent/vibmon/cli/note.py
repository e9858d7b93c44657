from typing import Annotated

import typer

from vibmon.cli.options import DataDirOption, SensorOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption


def note(
    text: Annotated[str, typer.Argument(help="Your words, in quotes.", show_default=False)],
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Leave a note for the next shift. `status` and `fleet` show the last one, and `events` all of them.

    Example: vibmon note "greased the drive-end bearing"
    """
    from vibmon.learning.teaching import Remark, add_note, pick_sensors
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        say(add_note(store, pick_sensors(store, sensor, machine), Remark(text, by)))
