from collections.abc import Iterator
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
from vibmon.cli.output import Format, Row, print_rows, say, table_cell, watched
from vibmon.reading import FLAGGED, State

TABLE_COLUMNS = ("file", "offset_s", "state", "health", "severity", "mode", "ri", "ni", "rms_g", "velocity_mm_s")


def score(
    files: Annotated[list[Path], typer.Argument(help="Recordings; each is a fresh stream. - is standard input.")],
    model: Annotated[Path, typer.Option(help="A model file, as `vibmon train` writes it.")],
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    sensitivity: SensitivityOption = 1.0,
    form: FormatOption = Format.TABLE,
) -> None:
    """Give a reading for each window of a recording, as the daemon would. Reasons go to standard error.

    Example: vibmon score today.csv --model pump.npz --format jsonl
    """
    from vibmon.analysis.replay import open_all, replay
    from vibmon.config import Alerts
    from vibmon.monitor.model import Model
    from vibmon.sensors.files import ReadOptions

    loaded = Model.load(model)
    recordings = open_all(files, ReadOptions(rate, unit, counts_per_g, columns, zero=zero), loaded.settings)

    def rows() -> Iterator[Row]:
        for recording in recordings:
            for step in replay(watched(recording), loaded, Alerts(sensitivity=sensitivity)):
                if step.event and step.event.state in (*FLAGGED, State.SENSOR_FAULT):
                    say(table_cell(f"{recording.name} at {step.offset_s:g} s, {step.event.state}: {step.event.reason}"))
                yield {"file": recording.name, "offset_s": step.offset_s, **vars(step.reading)}

    print_rows(rows(), form, TABLE_COLUMNS)
