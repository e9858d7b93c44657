from vibmon.cli.options import DataDirOption, NoteOption, SensorOption
from vibmon.cli.output import say
from vibmon.cli.teaching_options import ByOption, MachineOption


def relearn(
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Learn the machine anew, after a repair or a remount. This clears an open alarm; the old models are kept.

    Example: vibmon relearn --note "bearing replaced"
    """
    from vibmon.learning import teaching
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        say(teaching.relearn(store, teaching.pick_sensors(store, sensor, machine), teaching.Remark(note, by)))
    say("Each new model is compared with the old baseline: one that is far louder or more impulsive is a warning.")
