"""The `vibmon` command: one thin file for each command or group.

Those files import the numeric libraries inside their functions, so that `--help` and `status` start at once.
"""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import Any, cast

from vibmon.errors import VibmonError


def main() -> None:
    from vibmon.cli.app import build_app  # late: each child process imports this file again, and needs no Typer
    from vibmon.cli.output import say

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more threads only spin on a small machine
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # or a child would import a random.py from the working folder
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")  # a locale may lack a dash, or a letter of a name
    atexit.register(gc.freeze)  # or the last collection would walk through all the libraries' objects
    if (wanted := "".join(sys.argv[1:2])) == "status":
        sys.modules.setdefault("numpy", cast(Any, None))  # sqlite-utils would import it, which is a quarter of the time
        gc.disable()
    try:
        build_app(wanted)()
    except (VibmonError, OSError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        say(f"vibmon: {named or error}")
        sys.exit(1)
