import sys
from typing import Annotated

import typer

from vibmon.cli.options import DataDirOption, NoteOption, SensorOption, SinceOption, UntilOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption
from vibmon.errors import VibmonError


def accept(
    since: SinceOption = None,
    until: UntilOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Accept it even if it held warnings or alarms.")] = False,
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Say "this was normal": add a period to the baseline. Without times, the last day's new speeds and loads.

    Example: vibmon accept --since 2h --note "new product, higher speed"
    """
    from vibmon.learning import acceptance
    from vibmon.learning.teaching import Remark, pick_sensors
    from vibmon.store.database import open_store

    remark = Remark(note, by)
    with open_store(data_dir) as store:
        sensors = pick_sensors(store, sensor, machine)
    proposal = acceptance.propose(store.folder, sensors, since, until)
    say(proposal.words)
    if proposal.risk and not yes:
        if not sys.stdin.isatty():
            raise VibmonError(f"{proposal.risk} Give --yes to confirm.")
        typer.confirm(f"{proposal.risk} Accept it?", abort=True, err=True)
    say(acceptance.accept(store.folder, sensors, proposal.since, proposal.until, yes or bool(proposal.risk), remark))
