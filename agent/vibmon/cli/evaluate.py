"""`vibmon evaluate`: a model's record on recordings of known condition."""

from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.options import (
    ColumnsOption,
    CountsOption,
    FormatOption,
    RateOption,
    SensitivityOption,
    UnitOption,
    ZeroOption,
)
from vibmon.cli.output import Format, print_record, print_rows, watched
from vibmon.errors import VibmonError


def evaluate(
    model: Annotated[Path, typer.Option(help="A model file, as `vibmon train` writes it.")],
    healthy: Annotated[
        list[Path] | None, typer.Option(help="A healthy recording not used in training, or a folder of them. Repeats.")
    ] = None,
    faulty: Annotated[
        list[Path] | None, typer.Option(help="A recording that is faulty throughout, or a folder of them. Repeats.")
    ] = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    sensitivity: SensitivityOption = 1.0,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure a model's false alarms, misses, delay and calibration on your own recordings.

    Example: vibmon evaluate --model pump.npz --healthy good/ --faulty loose.csv --faulty worn.csv
    """
    from vibmon.analysis.evaluation import calibration, overall, tally
    from vibmon.analysis.replay import open_all, replay
    from vibmon.config import Alerts
    from vibmon.monitor.model import Model
    from vibmon.sensors.files import ReadOptions

    good, bad = _files(healthy), _files(faulty)
    if not good and not bad:
        raise VibmonError("Give recordings with --healthy, --faulty or both.")
    if both := {path.resolve() for path in good} & {path.resolve() for path in bad}:
        raise VibmonError(f"{min(both)} is given as both healthy and faulty.")
    loaded, alerts = Model.load(model), Alerts(sensitivity=sensitivity)
    recordings = open_all(good + bad, ReadOptions(rate, unit, counts_per_g, columns, zero=zero), loaded.settings)
    tallies = [
        tally(each.name, at < len(good), loaded.settings.window / each.rate_hz, replay(watched(each), loaded, alerts))
        for at, each in enumerate(recordings)
    ]

    rows = [each.row() for each in tallies]
    if form is Format.CSV:
        print_rows(rows, form)
    elif form is Format.TABLE:
        print_rows(rows, form)
        print()
        print_record(overall(tallies), form)
        if bins := calibration(tallies):
            print()
            print_rows(bins, form)
    else:
        print_record(overall(tallies) | {"calibration": calibration(tallies), "files": rows}, form)


def _files(paths: list[Path] | None) -> list[Path]:
    """The paths, with each folder replaced by its files."""
    files = []
    for path in paths or ():
        found = sorted(each for each in path.glob("[!.]*") if each.is_file()) if path.is_dir() else [path]
        if not found:
            raise VibmonError(f"{path}: the folder holds no files.")
        files += found
    return files
