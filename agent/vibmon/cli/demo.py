import sys
from typing import Annotated

import typer

WEAR_S = 40


def demo(
    seconds: Annotated[int | None, typer.Option(min=10, help="Let the bearing wear for this long, then end.")] = None,
) -> None:
    """Watch the real daemon and web page catch a wearing bearing on simulated machines.

    It needs no hardware and no root. The bearing wears for 40 s; in a terminal, the page then stays up until Ctrl-C.

    Example: vibmon demo
    """
    from vibmon.daemon.signals import Signals

    signals = Signals()  # before the slow imports

    from vibmon.daemon.demo import run_demo

    run_demo(seconds or WEAR_S, stay=not seconds and sys.stdout.isatty(), signals=signals)
