"""The rows of speed.py for the daemon: simulated sensors on ptys in real time, with the store and a Mosquitto."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from broker import Broker
from running import Daemon, Sensor, cpu_s, memory_mib, write_config
from speed_figures import BASELINE, RATE_HZ, Figure, record, times_less, train_both, train_vibmon, under
from spoilers import FAULTS
from vibmon.config import MAX_SENSORS
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.sensors.simulator.player import Player
from vibmon.sensors.wires.frames import SIMULATOR_COUNTS_PER_G

SETTLE_S = 5  # not counted: the link checks the rate, and the first event and forecast are made
FAST_HZ = 26_667
FRAMES = {"wire": "frames", "counts_per_g": SIMULATOR_COUNTS_PER_G}


class Stream:
    """One-second windows for a pty or a TCP port, with the moment at which the last sample of each was written."""

    def __init__(self, seconds: int, rate_hz: int = RATE_HZ, wire: str = "text", seed: int = 1, tcp=False) -> None:
        self.player, self.rate_hz, self.written_at = Player(wire, listen="127.0.0.1:0" if tcp else None), rate_hz, []
        self._windows = Motor(rate_hz, seed).run(Conditions(), seconds).reshape(seconds, rate_hz, 3)
        self.thread = threading.Thread(target=self.player.play, args=(self._timed(), rate_hz))

    def _timed(self) -> Iterator[np.ndarray]:
        for window in self._windows:
            yield window
            self.written_at.append(time.monotonic())


def play(streams: list[Stream], pids: list[int], seconds: int) -> list[float]:
    """Each process's share of a core, in percent, over `seconds` of steady running."""
    for stream in streams:
        stream.thread.start()
        time.sleep(0.37 / len(streams))  # real sensors are not in step
    time.sleep(SETTLE_S)
    before, started = list(map(cpu_s, pids)), time.monotonic()
    time.sleep(seconds)
    elapsed_s = time.monotonic() - started
    shares = [100 * (cpu_s(pid) - spent_s) / elapsed_s for pid, spent_s in zip(pids, before, strict=True)]
    for stream in streams:
        stream.thread.join()
    time.sleep(0.5)
    return shares


@contextmanager
def monitored(scratch: Path, sensors: list[dict]):
    """A daemon with a broker, and a subscriber to its readings."""
    with Broker(scratch) as broker, broker.subscribe("vibmon/#") as heard:
        named = [{"name": f"s{number}"} | sensor for number, sensor in enumerate(sensors)]
        config = write_config(scratch / "vibmon.toml", *named, mqtt={"broker": broker.address}, node="bench")
        with Daemon(scratch / "data", "--config", config) as daemon:
            time.sleep(1)  # for the ports to open
            yield daemon, broker, heard


def delivery(daemon: Daemon, heard, streams: list[Stream], most_mib: int = 200) -> Iterator[Figure]:
    delays_ms, lost = [], 0
    links = [snapshot["link"] for snapshot in daemon.snapshots().values()]
    for number, (stream, link) in enumerate(zip(streams, links, strict=True)):
        arrivals = [each.timestamp for each in heard.messages if each.topic == f"vibmon/bench/s{number}/reading"]
        delays_ms += [1000 * (arrived - sent) for sent, arrived in zip(stream.written_at, arrivals, strict=False)]
        lost += len(stream.written_at) * stream.rate_hz - link["samples"] + link["garbled"]
    yield Figure("samples lost", str(lost), "none", lost == 0)
    yield under(f"last sample to subscriber, 99th pct. of {len(delays_ms)}", np.percentile(delays_ms, 99), 250, "ms")
    yield under("peak memory", memory_mib(daemon.process.pid, "VmHWM"), most_mib, "MiB")


def beside_the_baseline(scratch: Path, seconds: int = 60, runs: int = 3) -> Iterator[Figure]:
    """Each run is a whole minute, so that what the daemon does once a minute is counted."""
    ours, theirs = train_both(scratch)
    for run in range(runs):
        (folder := scratch / str(run)).mkdir()
        yield from _side_by_side(folder, ours, theirs, seconds)


def _side_by_side(scratch: Path, ours: Path, theirs: Path, seconds: int) -> Iterator[Figure]:
    stream, twin = (Stream(SETTLE_S + seconds + 1) for _ in range(2))
    with stream.player, twin.player, Broker(scratch) as other, other.subscribe("#") as their_readings:
        command = [*BASELINE, "run", twin.player.port, theirs, str(other.port), scratch / "baseline.db"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as baseline:
            try:
                baseline.stdout.readline()
                with monitored(scratch, [{"port": stream.player.port, "model": ours}]) as (daemon, _, heard):
                    our_share, their_share = play([stream, twin], [daemon.process.pid, baseline.pid], seconds)
                    delivered = list(delivery(daemon, heard, [stream]))
            finally:
                baseline.terminate()
    yield Figure("vibmon: 3 × 3,200 Hz as text", f"{our_share:.3f}% of a core")
    yield Figure(
        f"baseline, which judged {len(their_readings.messages)} of {len(twin.written_at)} windows",
        f"{their_share:.3f}% of a core",
    )
    yield times_less("less CPU than the baseline", their_share / our_share, 2)
    yield from delivered


def _load(
    scratch: Path, what: str, streams: list[Stream], sensor: dict, seconds: int, most_percent=3, most_mib=200
) -> Iterator[Figure]:
    with ExitStack() as stack:
        sensors = [sensor | {"port": stack.enter_context(stream.player).port} for stream in streams]
        daemon, _, heard = stack.enter_context(monitored(scratch, sensors))
        (share,) = play(streams, [daemon.process.pid], seconds)
        yield under(what, share, most_percent, "% of a core")
        yield from delivery(daemon, heard, streams, most_mib)


def fast_frames(scratch: Path, seconds: int = 20) -> Iterator[Figure]:
    model = train_vibmon(record(scratch / "healthy.npy", 300, FAST_HZ), FAST_HZ)
    stream = Stream(SETTLE_S + seconds + 1, FAST_HZ, "frames")
    yield from _load(scratch, "3 × 26,667 Hz as frames", [stream], {"model": model} | FRAMES, seconds)


def many_sensors(scratch: Path, seconds: int = 60) -> Iterator[Figure]:
    model = train_vibmon(record(scratch / "healthy.npy", 600))
    streams = [Stream(SETTLE_S + seconds + 1, seed=seed, tcp=seed % 2) for seed in range(1, MAX_SENSORS + 1)]
    what = f"{MAX_SENSORS} sensors at 3 × 3,200 Hz as text, half over TCP"
    yield from _load(scratch, what, streams, {"model": model}, seconds, most_percent=5, most_mib=230)


def start(scratch: Path) -> Iterator[Figure]:
    model = train_vibmon(record(scratch / "healthy.npy", 600))
    with Sensor(scratch / "port", rate_hz=RATE_HZ) as sensor, Broker(scratch) as broker:
        options = "--port", sensor.port, "--model", model, "--broker", broker.address
        starts_s, held_mib = [], []
        for cache in [{"NUMBA_CACHE_DIR": str(scratch / "empty")}, {}, {}, {}]:
            started = time.monotonic()
            with Daemon(scratch / "data", *options, environment=cache) as daemon:
                starts_s.append(time.monotonic() - started)
                held_mib.append(memory_mib(daemon.process.pid))
    yield Figure("until ready, with an empty cache", f"{starts_s[0]:.1f} s")
    yield Figure("memory then, and with a warm cache", f"{held_mib[0]:.0f} and {held_mib[-1]:.0f} MiB")
    yield under("until ready, with a warm cache (median of 3)", np.median(starts_s[1:]), 3, "s")


def sensor_faults(scratch: Path) -> Iterator[Figure]:
    """Seconds until a subscriber has the event, and from the sensor's return until it has a verdict again."""
    model = train_vibmon(record(scratch / "healthy.npy", 600))
    faults = list(FAULTS.items())
    with ExitStack() as stack:
        sensors = [stack.enter_context(Sensor(scratch / f"port{n}", rate_hz=RATE_HZ, seed=n + 1)) for n in range(6)]
        daemon, _, heard = stack.enter_context(monitored(scratch, [{"port": s.port, "model": model} for s in sensors]))

        def seconds_to(topic: str, state: str, since: float) -> float:
            def arrivals() -> list[float]:
                later = (each for each in heard.messages[:] if each.timestamp > since and each.topic.endswith(topic))
                return [each.timestamp for each in later if json.loads(each.payload)["state"] == state]

            return daemon.wait_for(arrivals)[0] - since

        for first in range(0, len(faults), len(sensors)):
            time.sleep(12)  # until an earlier fault is over, as far as events go
            batch = list(enumerate(zip(sensors, faults[first:], strict=False)))
            since = time.monotonic()
            for _, (sensor, (_, spoil)) in batch:
                spoil(sensor)
            told_s = [seconds_to(f"/s{number}/event", "sensor_fault", since) for number, _ in batch]
            since = time.monotonic()
            for _, (sensor, _) in batch:
                sensor.mend()
            for number, (_, (name, _)) in batch:
                yield under(f"{name}: told", told_s[number], 5, "s")
                yield under(f"{name}: resumed", seconds_to(f"/s{number}/reading", "ok", since), 5, "s")
