import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.destination import check_new, check_suffix
from vibmon.cli.options import (
    BaudOption,
    ColumnsOption,
    CountsOption,
    DataDirOption,
    PortOption,
    RateOption,
    UnitOption,
    WireOption,
    ZeroOption,
)
from vibmon.cli.output import progress, say


def record(
    out: Annotated[Path, typer.Option(help="The .csv file to write.")],
    port: PortOption = None,
    sensor: Annotated[str | None, typer.Option(help="In place of --port: a sensor of the running daemon.")] = None,
    data_dir: DataDirOption = None,
    seconds: Annotated[float | None, typer.Option(min=0.01, help="How long; otherwise until Ctrl-C.")] = None,
    baud: BaudOption = None,
    wire: WireOption = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Save a sensor's samples to a file that needs no options to read. Without --wire and --rate, it listens first.

    Example: vibmon record --port /dev/ttyACM0 --seconds 120 --out healthy.csv
    """
    from vibmon.cli.signals import until_interrupted
    from vibmon.commissioning import sensor as settings
    from vibmon.daemon.live import live_samples
    from vibmon.errors import VibmonError
    from vibmon.sensors import saving
    from vibmon.sensors.links import stream
    from vibmon.store.folder import find_data_dir

    check_suffix(out, ".csv")
    check_new(out)
    given = settings.given_settings(
        columns, zero, port=port, baud=baud, wire=wire, rate_hz=rate, unit=unit, counts_per_g=counts_per_g
    )
    with ExitStack() as stack:
        if sensor and not given:
            rate_hz, chunks = stack.enter_context(live_samples(find_data_dir(data_dir), sensor))
            say(f"Recording {sensor} from the daemon, at {rate_hz:g} Hz. Ctrl-C ends it.")
        elif port and not sensor:
            if not (wire and rate):
                say(f"Listening to {port}...")
                given = settings.completed(given, heard := settings.listen(given))
                settings.require_scale(given, heard)
            found, rate_hz = settings.validated(given), given["rate_hz"]
            chunks = stack.enter_context(closing(stream(found, rate_hz)))
            say(f"Recording {settings.in_words(found)}. Ctrl-C ends it.")
        else:
            raise VibmonError("Give --port, or else --sensor, for which the running daemon has the other settings.")
        wanted = saving.first_samples(chunks, (seconds or math.inf) * rate_hz)
        try:
            with until_interrupted():
                saving.save(out, progress(wanted, "Recording"), rate_hz)
        finally:
            say(f"Saved {out}." if out.exists() else "Nothing was saved.")
