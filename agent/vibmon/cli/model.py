from typing import Annotated, Any

import typer

from vibmon.cli.options import DataDirOption, FormatOption, ModelOption, NoteOption, SensorOption
from vibmon.cli.output import Format, print_record, print_rows, say
from vibmon.cli.teaching_options import ByOption, MachineOption
from vibmon.errors import VibmonError

model = typer.Typer(no_args_is_help=True, help="List, show and roll back models.\n\nExample: vibmon model list")

Number = Annotated[int | None, typer.Argument(help="A number from `vibmon model list`.", show_default=False)]


@model.command("list")
def list_(sensor: SensorOption = None, form: FormatOption = Format.TABLE, data_dir: DataDirOption = None) -> None:
    """List the data folder's models, oldest first, with their healthy levels.

    Example: vibmon model list
    """
    from vibmon.learning.levels import levels
    from vibmon.monitor.model import Model
    from vibmon.store.controls import controls
    from vibmon.store.database import open_store
    from vibmon.store.models import list_models

    rows: list[dict[str, Any]] = []
    with open_store(data_dir) as store:
        for name in [store.pick_sensor(sensor)] if sensor else store.sensors():
            for entry in list_models(store.folder, name):
                try:
                    healthy = levels(Model.load(entry.path, with_runs=False).levels)
                except VibmonError:
                    healthy = "unreadable"
                row = {"model": entry.number, "sensor": name, "active": entry.number == controls(store, name).model}
                rows.append(
                    row
                    | {"provisional": entry.provisional, "time": entry.time, "levels": healthy, "origin": entry.origin}
                )
    if form is Format.TABLE:
        for row in rows:
            row["status"] = ", ".join(flag for flag in ("active", "provisional") if row[flag])
    print_rows(rows, form, ("model", "sensor", "status", "time", "levels", "origin"))
    if not rows:
        say("There is no model yet. `vibmon status` shows how far learning is.")


@model.command()
def show(
    number: Number = None,
    file: ModelOption = None,
    sensor: SensorOption = None,
    form: FormatOption = Format.TABLE,
    data_dir: DataDirOption = None,
) -> None:
    """Show a model's settings and each operating mode's levels; by default the active model's.

    Example: vibmon model show
    """
    from vibmon.monitor.model import Model
    from vibmon.store.controls import model_file
    from vibmon.store.folder import find_data_dir
    from vibmon.store.models import model_path

    if number is not None and file:
        raise VibmonError("Give a model's number or --model, not both.")
    path = model_file(file, data_dir, sensor) if number is None else model_path(find_data_dir(data_dir), number)
    shown = Model.load(path, with_runs=False)
    modes = list(map(vars, shown.levels))
    described = {
        "file": str(path),
        **{name: getattr(shown.settings, name) for name in ("rate_hz", "window_s", "axes", "bands")},
        "provisional": shown.provisional,
        "variable_speed": shown.tones.variable_speed,
        "stopped_below_g": round(10 ** (shown.rest_below_db / 20), 5),
        "clusters": shown.clusterer.count,
        "percent_variation": round(shown.clusterer.variation, 4),
    }
    if form is Format.TABLE:
        print_record(described, form)
        print()
        print_rows(modes, form)
    else:
        print_record(described | {"modes": modes}, form)


@model.command()
def rollback(
    number: Number = None,
    note: NoteOption = "",
    by: ByOption = "",
    sensor: SensorOption = None,
    machine: MachineOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Return to an earlier model; by default the baseline before the active one. No model is ever deleted.

    Example: vibmon model rollback 1
    """
    from vibmon.learning.retraining import roll_back
    from vibmon.learning.teaching import Remark, pick_sensors
    from vibmon.store.database import open_store

    with open_store(data_dir) as store:
        sensors = pick_sensors(store, sensor, machine)
        if len(sensors) > 1 and number is not None:
            raise VibmonError(f"A model belongs to one sensor. Give --sensor with one of: {', '.join(sensors)}.")
        for name in sensors:
            say(f"{name}: {roll_back(store, name, number, Remark(note, by))}")
