"""`vibmon map`: windows drawn on the principal components of healthy running."""

import math
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import typer

from vibmon.cli.destination import check_replaceable, check_suffix
from vibmon.cli.options import (
    ColumnsOption,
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
from vibmon.cli.output import Format, print_rows, say, watched
from vibmon.errors import VibmonError

FIGURE_POINTS = 600  # wide


def map(
    files: Annotated[list[Path] | None, typer.Argument(help="Recordings. Without any, the stored history.")] = None,
    out: Annotated[Path, typer.Option(help="A .png, .svg or .csv file.")] = Path("map.png"),
    healthy: Annotated[
        list[Path] | None, typer.Option(help="A recording to fit on, in place of --model. By default the first file.")
    ] = None,
    model: ModelOption = None,
    colour: Annotated[Literal["state", "mode", "file"], typer.Option(help="What the colours show.")] = "state",
    kernel: Annotated[Literal["rbf", "polynomial", "sigmoid"], typer.Option(help="Kernel PCA's kernel.")] = "rbf",
    width: Annotated[float | None, typer.Option(help="Its width in dB². By default it suits the data.")] = None,
    degree: Annotated[int, typer.Option(min=1, max=10, help="The polynomial's degree.")] = 3,
    offset: Annotated[float, typer.Option(help="The constant in the polynomial and the sigmoid.")] = 1.0,
    window: Annotated[float | None, typer.Option(help="Seconds in a window, where no model says.")] = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    sensor: SensorOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Draw a map of how the machine has run, by linear and by kernel PCA fitted on healthy running.

    Example: vibmon map healthy.csv today.csv --colour file --out map.png
    """
    check_suffix(out, ".png", ".svg", ".csv")
    check_replaceable(out, [*(files or ()), *(healthy or ())])
    if not (width is None or 0 < width < math.inf) or not math.isfinite(offset):
        raise VibmonError("--width must be a number above 0, and --offset a number.")
    if model and (healthy or window):
        raise VibmonError("A model has its own healthy data and window. Leave out --model, or --healthy and --window.")
    if (files or healthy) and (since or until):
        raise VibmonError("--since and --until choose from stored history. Leave them out, or the recordings.")

    from vibmon.analysis.kernel_pca import Kernel
    from vibmon.analysis.replay import open_all, train_on
    from vibmon.monitor.model import Model
    from vibmon.report.maps import recorded_map, stored_map
    from vibmon.sensors.files import ReadOptions
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_span

    chosen, loaded = Kernel(kernel, width, degree, offset), Model.load(model) if model else None
    if paths := files or healthy:
        options = ReadOptions(rate, unit, counts_per_g, columns, zero=zero)
        opened = open_all([*(healthy or ()), *(files or ())], options, loaded.settings if loaded else None)
        to_learn, recordings = opened[: len(healthy or ()) or 1], opened[-len(paths) :]
        loaded = loaded or train_on([watched(each) for each in to_learn], window)
        chart = recorded_map([watched(each) for each in recordings], loaded, chosen)
    else:
        with open_store(data_dir) as store:
            chart = stored_map(store, parse_span(since, until), store.pick_sensor(sensor), loaded, chosen)

    if out.suffix.lower() == ".csv":
        with out.open("w", encoding="utf-8") as file, redirect_stdout(file):
            print_rows(chart.rows(dated=not paths), Format.CSV)
    else:
        chart.sheet(colour, FIGURE_POINTS).as_figure().savefig(out)
    linear, curved = (", ".join(f"{share:.1%}" for share in shares) for shares in chart.maps.shares)
    say(f"{out}: {len(chart.points):,} windows. Shares of the healthy variance:")
    say(f"linear {linear}; {kernel} of width {chart.maps.width:.4g}: {curved}.")
