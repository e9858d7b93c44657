from vibmon.cli.options import DataDirOption, NoteOption, SensorOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption


def resolve(
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Close a warning or alarm, and keep the baseline. It reopens if the fault is still there.

    Example: vibmon resolve --note "mounting bolt tightened"
    """
    from vibmon.learning import teaching
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        say(teaching.resolve(store, teaching.pick_sensors(store, sensor, machine), teaching.Remark(note, by)))
