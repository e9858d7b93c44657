"""The commands, gathered under their headings."""

from importlib import import_module
from typing import Annotated

import typer

from vibmon.cli.help import Command, Group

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
