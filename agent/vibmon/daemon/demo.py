"""`vibmon demo`: the real daemon and web page, as child processes, on simulated machines. One's bearing wears."""

import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.text import Text

from vibmon.config import load
from vibmon.daemon.demo_past import store_past
from vibmon.daemon.demo_plant import SENSORS, WEARING, DemoSensor, write_config
from vibmon.daemon.live import live_snapshots
from vibmon.daemon.signals import Signals
from vibmon.daemon.warmup import pretrained_model
from vibmon.errors import VibmonError
from vibmon.monitor.model import Model
from vibmon.reading import FLAGGED, Event, Reading, State
from vibmon.sensors.simulator import Motor
from vibmon.sensors.simulator.player import Player
from vibmon.sensors.wires.parser import Samples
from vibmon.snapshot import Snapshot

HOST = "127.0.0.1"  # the broker and the page ask for no password, so they must not be reachable from elsewhere
HEALTHY_SHARE = 0.15  # of the demo passes before the wear begins
LOOK_EVERY_S = 0.2
BAR_CELLS = 20
COLOURS = {"ok": "green", "warning": "yellow", "alarm": "red", "sensor_fault": "magenta"}

console = Console(highlight=False, markup=False)


class Wear:
    """None until `start`, however long the daemon takes to start."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None

    def start(self) -> None:
        self._since = self._since or time.monotonic()

    @property
    def progress(self) -> float:
        """0 at the first reading, and 1 once the time is up."""
        return (time.monotonic() - self._since) / self._seconds if self._since else 0.0

    @property
    def size(self) -> float:
        """From 0 to 1, slowly at first, as a spall grows."""
        return min(max((self.progress - HEALTHY_SHARE) / (1 - HEALTHY_SHARE), 0.0), 1.0) ** 1.5


def run_demo(seconds: float, stay: bool, signals: Signals) -> None:
    """With `stay`, all goes on running after the bearing has worn, until a signal comes."""
    folder, wear = Path(tempfile.mkdtemp(prefix="vibmon-demo-")), Wear(seconds)
    console.print("Three simulated machines run, and then the feed pump's bearing wears. Ctrl-C ends the demo.\n")
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(len(SENSORS)))
        players = {sensor.name: stack.enter_context(Player("frames")) for sensor in SENSORS}
        config = folder / "vibmon.toml"
        write_config(config, {name: player.port for name, player in players.items()}, _offer_broker())
        console.print("Simulating their past week. The first start takes longer, to compile.\n")
        store_past(folder, load(config))
        for sensor in SENSORS:
            stack.enter_context(_playing(threads, players[sensor.name], sensor, wear))
        address = f"{HOST}:{_free_port()}"
        children = {
            "run": stack.enter_context(_child(config, "run")),
            "serve": stack.enter_context(_child(config, "serve", "--listen", address)),
        }
        _suggest("Open the page in a browser:", f"http://{address}/")
        _suggest("Or see it in another terminal:", f"{_vibmon()} watch --data-dir {shlex.quote(str(folder))}")
        looks = _looks(folder, children, signals)
        _follow(looks, wear)
        if stay and wear.progress >= 1:
            _suggest("\nThe machines run on until Ctrl-C. Acknowledge the alarm on the page:", f"http://{address}/")
            for _ in looks:
                pass
    _say_what_next(folder)


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def _offer_broker() -> str | None:
    """Start a broker if there is one to start, and return its address."""
    if not find_spec("amqtt"):
        _suggest(
            "There is no MQTT broker in this install. For one, in vibmon's source folder:", "pip install '.[demo]'"
        )
        return None
    from vibmon.daemon.demo_broker import start_broker

    port = _free_port()
    start_broker(address := f"{HOST}:{port}")
    _suggest("Subscribe, with Debian's mosquitto-clients:", f"mosquitto_sub -h {HOST} -p {port} -v -t 'vibmon/#'")
    return address


@contextmanager
def _playing(threads: ThreadPoolExecutor, player: Player, sensor: DemoSensor, wear: Wear) -> Iterator[None]:
    rate_hz = Model.load(pretrained_model(), with_runs=False).settings.rate_hz
    motor, now = Motor(rate_hz, seed=time.time_ns()), sensor.conditions(0)

    def chunks() -> Iterator[Samples]:
        while True:
            yield motor.run(replace(now, outer_race=wear.size) if sensor.name == WEARING else now, 0.2)

    playing: Future[None] = threads.submit(player.play, chunks(), rate_hz)
    try:
        yield
    finally:
        player.stop()
        playing.result()


@contextmanager
def _child(config: Path, name: str, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "vibmon", name, "--config", str(config), *options]
    with config.with_name(f"{name}.log").open("w") as log, subprocess.Popen(command, stderr=log) as child:
        try:
            yield child
        finally:
            child.terminate()


def _looks(folder: Path, children: dict[str, subprocess.Popen[bytes]], signals: Signals) -> Iterator[Snapshot | None]:
    """The wearing sensor's snapshot, several times a second, until a signal comes."""
    while not (signals.stop or signals.take_reload()):
        for name, child in children.items():
            if child.poll() is not None:
                raise VibmonError(f"`vibmon {name}` stopped:\n{(folder / f'{name}.log').read_text()}")
        yield next((each for each in live_snapshots(folder) or () if each.sensor == WEARING), None)
        time.sleep(LOOK_EVERY_S)


def _follow(looks: Iterator[Snapshot | None], wear: Wear) -> None:
    """Print each reading and each alarm, until the time is up."""
    shown: Snapshot | None = None
    for snapshot in looks:
        if wear.progress >= 1:
            return
        if not snapshot or not snapshot.reading:
            continue
        if not shown:
            wear.start()
            heading = f"{'wear':>4}  {'state':12}  {'health':{BAR_CELLS + 5}}  severity  novelty   rms_g"
            console.print(heading, style="bold")
        if not shown or snapshot.reading != shown.reading:
            _show_reading(snapshot.reading, wear.size)
        if shown and snapshot.event and snapshot.event != shown.event:
            _show_event(snapshot.event)
        shown = snapshot


def _show_reading(reading: Reading, wear: float) -> None:
    line = Text(f"{wear:4.0%}  ")
    line.append(f"{reading.state:12}  ", COLOURS.get(reading.state))
    if reading.health is not None:
        bar = "█" * round(reading.health * BAR_CELLS)
        line.append(f"{bar:·<{BAR_CELLS}}", COLOURS.get(reading.state))
        line.append(f" {reading.health:4.2f}  {reading.severity:8.2f}  {reading.ni!s:>7}  {reading.rms_g:6.3f}")
    console.print(line)


def _show_event(event: Event) -> None:
    if event.state in (*FLAGGED, State.SENSOR_FAULT):
        words = "\n".join(filter(None, (event.reason, event.finding and f"Finding: {event.finding}.", event.advice)))
        console.print(f"\n{event.state.upper()}: {words}\n", style=f"bold {COLOURS[event.state]}")


def _say_what_next(folder: Path) -> None:
    vibmon, data = _vibmon(), f"--data-dir {shlex.quote(str(folder))}"
    console.print()
    _suggest(
        f"The demo has ended. Its data stays in {folder}. Try:",
        f"{vibmon} events {data}",
        f"{vibmon} history {data}",
        f"{vibmon} report {data} --out demo.html",
        f"{vibmon} serve {data}",
    )
    _suggest("With a sensor of your own:", f"{vibmon} init")


def _suggest(heading: str, *commands: str) -> None:
    console.print(heading)
    for command in commands:
        console.print(f"    {command}", style="cyan", soft_wrap=True)
    console.print()


def _vibmon() -> str:
    """The command as the user can type it: under `make demo` it is not on the path."""
    own = Path(sys.executable).with_name("vibmon")
    return "vibmon" if shutil.which("vibmon") or not own.exists() else shlex.quote(str(own))
