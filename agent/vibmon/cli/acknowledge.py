from vibmon.cli.options import DataDirOption, NoteOption, SensorOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption


def acknowledge(
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Record that you have seen a warning or alarm. It stays open, and a worse one is still told.

    Example: vibmon acknowledge --note "bearing ordered"
    """
    from vibmon.learning import teaching
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        say(teaching.acknowledge(store, teaching.pick_sensors(store, sensor, machine), teaching.Remark(note, by)))
