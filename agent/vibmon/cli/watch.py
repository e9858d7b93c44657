from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vibmon.cli.options import ConfigOption, DataDirOption, SensorOption
from vibmon.errors import VibmonError

if TYPE_CHECKING:
    from vibmon.report.terminal import Frame

REFRESH_S = 1.0


def watch(
    sensor: SensorOption = None,
    data_dir: DataDirOption = None,
    broker: Annotated[str | None, typer.Option(help="Watch through this broker, not the local daemon.")] = None,
    config: ConfigOption = None,
    node: Annotated[str | None, typer.Option(help="Watch this node alone, through the broker.")] = None,
) -> None:
    """Show each sensor live: state, health, indexes, spectrum and link. Ctrl-C ends it.

    It asks the local daemon, unless --broker, --config or --node is given. Into a pipe it prints one view.

    Example: vibmon watch --sensor pump
    """
    from vibmon.report.terminal import show

    show(_from_broker(broker, config, node) if broker or config or node else _from_daemon(data_dir), sensor)


def _from_daemon(data_dir: Path | None) -> Iterator["Frame"]:
    import time
    from dataclasses import replace

    from vibmon.daemon.live import live_snapshots
    from vibmon.overview import Point
    from vibmon.store.folder import find_data_dir

    folder = find_data_dir(data_dir)
    points: list[Point] = []
    while True:
        if snapshots := live_snapshots(folder):
            points = [Point("", each.sensor, each, time.time(), online=True) for each in snapshots]
            yield points, None
        elif points:
            yield [replace(point, online=False) for point in points], "The daemon does not answer."
        else:
            raise VibmonError(f"No daemon answers in {folder}. Start `vibmon run`, or give --data-dir or --broker.")
        time.sleep(REFRESH_S)


def _from_broker(broker: str | None, config: Path | None, node: str | None) -> Iterator["Frame"]:
    from vibmon.mqtt.endpoint import broker_settings
    from vibmon.mqtt.fleet import Fleet

    nodes, fault = Fleet(broker_settings(broker, config), node, live=True), None
    while True:
        yield nodes.points(), fault
        fault = nodes.follow(REFRESH_S)
