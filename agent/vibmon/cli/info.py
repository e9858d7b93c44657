"""`vibmon info`: how a recording is understood."""

from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.options import ColumnsOption, CountsOption, FormatOption, RateOption, UnitOption, ZeroOption
from vibmon.cli.output import Format, print_record, progress


def info(
    file: Annotated[Path, typer.Argument(help="Text, .npy, Parquet, WAV or Edge Impulse JSON; - is stdin.")],
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show how a recording is read: its columns, unit, rate, gaps and levels.

    Example: vibmon info pump.csv --unit m/s2
    """
    from vibmon.sensors.files import ReadOptions, open_recording
    from vibmon.sensors.files.summary import summarise

    recording = open_recording(file, ReadOptions(rate, unit, counts_per_g, columns, zero=zero))
    print_record(summarise(recording, progress(recording.chunks(), recording.name)), form)
