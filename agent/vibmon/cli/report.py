"""`vibmon report`: one page to send to someone."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.destination import check_replaceable
from vibmon.cli.options import (
    ColumnsOption,
    ConfigOption,
    CountsOption,
    DataDirOption,
    ModelOption,
    RateOption,
    SensorOption,
    SinceOption,
    UnitOption,
    UntilOption,
    ZeroOption,
)
from vibmon.cli.output import progress, say, watched
from vibmon.cli.teaching_options import MachineOption
from vibmon.errors import VibmonError


def report(
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings. Without any, the stored history.")] = None,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    model: ModelOption = None,
    config: ConfigOption = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    sensor: SensorOption = None,
    machine: MachineOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write one self-contained page: the verdict, what changed, which part, and how long is left.

    Example: vibmon report --since 30d --out pump.html
    """
    check_replaceable(out, files or (), config)
    if files and (since or until or machine):
        raise VibmonError("--since, --until and --machine choose from stored history. Leave them out, or the files.")
    if model and not files:
        raise VibmonError("--model judges recordings. Name some, or leave it out to report on the stored history.")

    if not files:
        gc.disable()  # each collection would walk through all the libraries again, and there are few cycles to find

    from vibmon.config import SensorConfig, configured_sensor, load
    from vibmon.report.page import render

    if files:
        from vibmon.analysis.replay import open_all, replay
        from vibmon.monitor.model import Model
        from vibmon.report.from_recordings import recorded_subject
        from vibmon.sensors.files import ReadOptions
        from vibmon.store.controls import model_file

        loaded, described = (
            Model.load(model_file(model, data_dir, sensor)),
            configured_sensor(config, sensor) if config else SensorConfig(port=""),
        )
        recordings = open_all(files, ReadOptions(rate, unit, counts_per_g, columns, zero=zero), loaded.settings)
        replays = ((each.name, replay(watched(each), loaded, described.alerts)) for each in recordings)
        subjects = [recorded_subject(replays, loaded, described)]
    else:
        from vibmon.learning.teaching import pick_sensors
        from vibmon.report.from_store import stored_subject
        from vibmon.store.database import open_store
        from vibmon.store.span import parse_span

        span, described_as = parse_span(since, until), {one.name: one for one in load(config).sensor} if config else {}
        with open_store(data_dir) as store:
            names = pick_sensors(store, sensor, machine) if sensor or machine else store.configured_sensors()
            subjects = [
                stored_subject(store, span, name, described_as.get(name)) for name in progress(names, "Reading history")
            ]
    out.write_text(render(subjects), encoding="utf-8")
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")
