import os
from typing import Annotated

import typer

from vibmon.cli.options import (
    BaudOption,
    ColumnsOption,
    ConfigOption,
    CountsOption,
    DataDirOption,
    ModelOption,
    PortOption,
    RateOption,
    UnitOption,
    WireOption,
)
from vibmon.cli.output import say


def run(
    config: ConfigOption = None,
    port: PortOption = None,
    wire: WireOption = None,
    baud: BaudOption = None,
    rate: RateOption = None,
    window: Annotated[float | None, typer.Option(help="Seconds in a window; by default the model's, or 1.")] = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    columns: ColumnsOption = None,
    model: ModelOption = None,
    sensor: Annotated[
        str | None, typer.Option(help="The sensor's name, or the one that these options are for.")
    ] = None,
    broker: Annotated[str | None, typer.Option(help="HOST or HOST:PORT. Without one, vibmon only stores.")] = None,
    node: Annotated[str | None, typer.Option(help="Names this host in topics.")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Run the daemon: read the sensors, judge each window, store and publish.

    Options override --config. With neither --config nor --port, it reads the file that `vibmon init` wrote.
    Without a model it learns. SIGHUP reloads the configuration, and SIGTERM ends it.

    Example: vibmon run --port /dev/ttyACM0 --rate 3200 --broker localhost
    """
    from vibmon.daemon.signals import Signals

    signals = Signals()  # before the slow imports

    from vibmon.daemon.logs import start_logging
    from vibmon.daemon.settings import Settings, WrongConfiguration, blaming_configuration

    if not (config or port):
        from vibmon.commissioning.config_file import default_path

        config = default_path() if default_path().exists() else None
    link = {"port": port, "wire": wire, "baud": baud, "columns": columns and columns.split(",")}
    samples = {"rate_hz": rate, "window_s": window, "unit": unit, "counts_per_g": counts_per_g}
    settings = Settings(
        file=config,
        top={"data_dir": data_dir, "node": node},
        mqtt={"broker": broker},
        sensor={"name": sensor, "model": model, **link, **samples},
    )
    start_logging()
    try:
        with blaming_configuration():
            loaded = settings.load()
        from vibmon.daemon.warmup import warm_up_lightly

        warm_up_lightly(signals)

        from vibmon.daemon.loop import run_daemon

        run_daemon(settings, loaded, signals)
    except WrongConfiguration as error:
        say(f"vibmon: {error}")
        raise typer.Exit(os.EX_CONFIG) from None
