"""Options that the teaching commands share."""

from typing import Annotated

import typer

MachineOption = Annotated[str | None, typer.Option("--machine", help="A machine's name: all of its sensors.")]
ByOption = Annotated[
    str,
    typer.Option("--by", envvar=["SUDO_USER", "USER"], show_envvar=False, help="Your name; by default your login."),
]
