import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from vibmon.cli.destination import check_new, check_suffix
from vibmon.cli.options import ColumnsOption, CountsOption, UnitOption, WireOption, ZeroOption
from vibmon.cli.output import progress, say

Fault = Literal["imbalance", "looseness", "outer_race", "inner_race"]

DEFAULT_RATE_HZ = 3200.0


def _machine(meaning: str, least: float = 0, most: float | None = None) -> object:
    return Option(help=meaning, min=least, max=most, rich_help_panel="The machine")


def simulate(
    link: Annotated[Path | None, Option(help="Give the port this name too, as a symbolic link.")] = None,
    listen: Annotated[str | None, Option(help="Be a sensor on the network instead: 127.0.0.1:7000.")] = None,
    wire: WireOption = "text",
    out: Annotated[Path | None, Option(help="Write a .csv or .npy file at full speed, in place of a port.")] = None,
    seconds: Annotated[float | None, Option(min=0, help="When to end: never, or 60 for a file.")] = None,
    rate: Annotated[float | None, Option(min=50, max=200_000, help="Samples a second: 3200, or a recording's.")] = None,
    play: Annotated[list[Path] | None, Option(help="Play this recording in place of the machine; repeatable.")] = None,
    loop: Annotated[bool, Option("--loop", help="Play the recordings again and again.")] = False,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    rpm: Annotated[float, _machine("Shaft speed; 0 is at rest.", most=6000)] = 1500,
    sweep_to: Annotated[float | None, _machine("Sweep between --rpm and this speed.", most=6000)] = None,
    sweep_for: Annotated[float, _machine("Seconds that a sweep takes each way.", least=1)] = 120,
    stop_every: Annotated[float | None, _machine("Run for so many seconds, rest as long, and so on.", least=1)] = None,
    fault: Annotated[Fault | None, Option(help="What goes wrong.", rich_help_panel="The machine")] = None,
    severity: Annotated[float, _machine("How bad the fault gets: 0.1 is slight, 1 severe.", most=10)] = 1,
    fault_after: Annotated[float, _machine("Seconds of health before the fault.")] = 0,
    grow_for: Annotated[float, _machine("Seconds that the fault takes to grow.")] = 0,
    seed: Annotated[int, Option(min=0, help="Chooses the noise.", rich_help_panel="The machine")] = 0,
) -> None:
    """Pose as a sensor on a simulated motor, or play recordings, on a port whose name it prints.

    Example: vibmon simulate --link /tmp/motor --fault outer_race --fault-after 60 --grow-for 120
    """
    from vibmon.cli.signals import until_interrupted
    from vibmon.errors import VibmonError
    from vibmon.sensors import saving
    from vibmon.sensors.files import ReadOptions
    from vibmon.sensors.simulator.player import Player
    from vibmon.sensors.simulator.playlist import Playlist
    from vibmon.sensors.simulator.scenario import STEP_S, Scenario

    if sum(map(bool, (link, listen, out))) > 1:
        raise VibmonError("Give just one of --link, --listen and --out.")
    if out:
        check_suffix(out, ".csv", ".npy")
        check_new(out)
    if play:
        if fault:
            raise VibmonError("--fault belongs to the simulated machine, and cannot be added to a recording.")
        playlist = Playlist(play, ReadOptions(rate, unit, counts_per_g, columns, zero=zero))
        chunks, rate_hz, axes = playlist.chunks(loop), playlist.rate_hz, playlist.axes
    else:
        scenario = Scenario(
            rpm=rpm,
            sweep_to_rpm=sweep_to,
            sweep_s=sweep_for,
            run_s=stop_every or math.inf,
            fault=fault,
            severity=severity,
            fault_after_s=fault_after,
            grow_s=grow_for,
        )
        rate_hz, axes = rate or DEFAULT_RATE_HZ, 3
        chunks = scenario.chunks(rate_hz, seed)
    if seconds is None:
        seconds = 60 if out and (loop or not play) else math.inf
    chunks = saving.first_samples(chunks, seconds * rate_hz)
    with until_interrupted():
        if out:
            saving.save(out, progress(chunks, "Writing", None if play else seconds / STEP_S), rate_hz)
            return
        with Player(wire or "text", link, listen) as player:
            print(player.port, flush=True)
            say(f"Sending `{wire}`, {axes} × {rate_hz:g} Hz. Try: vibmon init --port {player.port}    Ctrl-C ends it.")
            player.play(chunks, rate_hz)
            player.wait_until_read()
