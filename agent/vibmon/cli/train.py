from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.destination import check_replaceable
from vibmon.cli.options import ColumnsOption, CountsOption, FaultyOption, RateOption, UnitOption, ZeroOption
from vibmon.cli.output import Format, print_rows, say, watched


def train(
    files: Annotated[list[Path], typer.Argument(help="Recordings of the healthy machine, in every way that it runs.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    rate: RateOption = None,
    window: Annotated[float | None, typer.Option(help="Seconds in a window; 1 by default.")] = None,
    faulty: FaultyOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Learn a model from healthy recordings.

    Example: vibmon train slow.csv fast.csv --rate 3200 --out pump.npz
    """
    from vibmon.analysis.replay import open_all, train_on
    from vibmon.sensors.files import ReadOptions

    paths = [*files, *(faulty or ())]
    check_replaceable(out, paths, is_model=True)
    recordings = list(map(watched, open_all(paths, ReadOptions(rate, unit, counts_per_g, columns, zero=zero))))
    model = train_on(recordings[: len(files)], window, recordings[len(files) :])
    model.save(out)
    say(f"Wrote {out}. It knows these ways of running:")
    print_rows(map(vars, model.levels), Format.TABLE)
