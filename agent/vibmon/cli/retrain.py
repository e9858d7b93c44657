from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli import options
from vibmon.cli.output import say, watched
from vibmon.cli.teaching_options import ByOption, MachineOption
from vibmon.errors import VibmonError


def retrain(
    files: Annotated[list[Path] | None, typer.Argument(help="Healthy recordings, in place of stored history.")] = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    include_flagged: Annotated[
        bool, typer.Option("--include-flagged", help="Learn from that time's warnings and alarms too.")
    ] = False,
    faulty: options.FaultyOption = None,
    rate: options.RateOption = None,
    unit: options.UnitOption = None,
    counts_per_g: options.CountsOption = None,
    zero: options.ZeroOption = None,
    columns: options.ColumnsOption = None,
    note: options.NoteOption = "",
    by: ByOption = "",
    sensor: options.SensorOption = None,
    machine: MachineOption = None,
    data_dir: options.DataDirOption = None,
) -> None:
    """Train a new baseline from stored history or from recordings. A running daemon takes it up at once.

    Example: vibmon retrain --since 14d --until 7d
    """
    from vibmon.analysis.replay import feature_runs, open_all
    from vibmon.learning import retraining
    from vibmon.learning.models import sensor_settings
    from vibmon.learning.teaching import Remark, pick_sensors
    from vibmon.monitor.training import train
    from vibmon.sensors.files import ReadOptions
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_span

    if bool(files) == bool(since) or (files and (until or include_flagged)):
        raise VibmonError("Give either recordings, or --since (and --until) for a time when the machine was healthy.")
    remark, reading = Remark(note, by), ReadOptions(rate, unit, counts_per_g, columns, zero=zero)
    with open_store(data_dir) as store:
        sensors = pick_sensors(store, sensor, machine)
        if len(sensors) > 1 and (files or faulty):
            raise VibmonError(f"Recordings belong to one sensor. Give --sensor with one of: {', '.join(sensors)}.")
        for name in sensors:
            settings = sensor_settings(store, name)
            runs, faulty_runs = (
                feature_runs([watched(one) for one in open_all(paths or (), reading, settings)], settings)
                for paths in (files, faulty)
            )
            if files:
                origin = f"retrained on {files[0].name}" + (f" and {len(files) - 1} more" if files[1:] else "")
            else:
                runs, origin = retraining.stored_runs(store, name, parse_span(since, until), include_flagged)
            say(f"{name}: {retraining.put_to_use(store, name, train(runs, settings, faulty_runs), origin, remark)}")
