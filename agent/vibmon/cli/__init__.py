"""The `vibmon` command: one thin file for each command or group.

Those files import the numeric libraries inside their functions, so that `--help` and `status` start at once.
"""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any, cast

import typer

from vibmon.cli.help import Command, Group
from vibmon.cli.output import say
from vibmon.errors import VibmonError

# Each name is a module here, which holds a function, or a Typer group, of the same name.
COMMANDS = {
    "Start": ("demo", "init", "run", "doctor"),
    "Look": (
        *("status", "watch", "serve", "history", "events", "report"),
        *("diagnose", "waveforms", "map", "clusters", "fleet"),
    ),
    "Teach": ("acknowledge", "note", "resolve", "accept", "retrain", "relearn", "maintenance", "model"),
    "Recordings": ("record", "info", "train", "score", "evaluate", "cluster", "simulate"),
    "Data": ("backup", "restore"),
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("vibmon"))
        raise typer.Exit


def _vibmon(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Watch a pump, fan or gearbox through an accelerometer, and say when it changes.

    Example: vibmon demo
    """


def build_app(wanted: str = "") -> typer.Typer:
    """The application with the `wanted` command alone, or with all if there is none of that name."""
    app = typer.Typer(
        cls=Group,
        callback=_vibmon,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    headings = {name: heading for heading, names in COMMANDS.items() for name in names}
    for name in [wanted] if wanted in headings else headings:
        command = getattr(import_module(f"vibmon.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            for inner in command.registered_commands:
                inner.cls = Command
            app.add_typer(command, name=name, cls=Group, rich_help_panel=headings[name])
        else:
            app.command(name, cls=Command, rich_help_panel=headings[name])(command)
    return app


def _spare_status() -> None:
    """A quarter of its time would go to NumPy, which sqlite-utils imports if it can, and to freeing memory at exit."""
    sys.modules.setdefault("numpy", cast(Any, None))
    gc.disable()
    atexit.register(gc.freeze)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more threads only spin on a small machine
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # or a child would import a random.py from the working folder
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # a locale may lack a dash, or a letter of a name
    if (wanted := "".join(sys.argv[1:2])) == "status":
        _spare_status()
    try:
        build_app(wanted)()
    except (VibmonError, OSError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        say(f"vibmon: {named or error}")
        sys.exit(1)
