"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vibmon.cli.output import Format
from vibmon.units import Unit

FormatOption = Annotated[Format, typer.Option("--format", help="A table for people, the others for programs.")]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="The TOML configuration.")]
DataDirOption = Annotated[Path | None, typer.Option("--data-dir", help="The daemon's data folder.")]
SensorOption = Annotated[str | None, typer.Option("--sensor", help="The sensor's name, where there are several.")]
SinceOption = Annotated[str | None, typer.Option("--since", help="A time, or how long ago: 2027-01-02T08:00, 2h, 7d.")]
UntilOption = Annotated[str | None, typer.Option("--until", help="A time, or how long ago.")]
ModelOption = Annotated[Path | None, typer.Option("--model", help="A model file, as `vibmon train` writes it.")]
RateOption = Annotated[float | None, typer.Option("--rate", help="Samples a second, where the data does not say.")]
UnitOption = Annotated[Unit | None, typer.Option("--unit", help="Unit of the samples, where the data does not say.")]
CountsOption = Annotated[float | None, typer.Option("--counts-per-g", help="Scale of raw counts, in place of --unit.")]
ZeroOption = Annotated[
    str | None, typer.Option("--zero", help="What an analog sensor reads at 0 g: 338, or for each axis 338,340,352.")
]
ColumnsOption = Annotated[
    str | None, typer.Option("--columns", help="The axes' columns, by name or by number from 1: ax,ay,az or 2,3,4.")
]
NoteOption = Annotated[str, typer.Option("--note", help="Your own words, kept with the event.")]
PortOption = Annotated[str | None, typer.Option("--port", help="The sensor's serial port, or socket://HOST:PORT.")]
BaudOption = Annotated[int | None, typer.Option("--baud", min=1, help="Means nothing on native USB or a pty.")]
WireOption = Annotated[
    Literal["text", "witmotion", "frames"] | None, typer.Option("--wire", help="The format that the sensor sends.")
]
SensitivityOption = Annotated[
    float, typer.Option("--sensitivity", min=0.25, max=4, help="2 flags a change half as large.")
]
FaultyOption = Annotated[list[Path] | None, typer.Option("--faulty", help="A recording of a known fault; repeatable.")]
