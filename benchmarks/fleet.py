"""`vibmon fleet` against many simulated nodes, each with its own connection to a Mosquitto on loopback.

    python benchmarks/fleet.py [--nodes 500] [--sensors 1]

The nodes' readings are made up; the connections, last wills, broker and command are the real ones.
Exits 0 if every machine is listed, in its true state, worst first.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from broker import Broker
from nodes import made_up_reading
from vibmon.config import MAX_SENSORS, MqttConfig
from vibmon.mqtt.endpoint import Endpoint
from vibmon.mqtt.session import Session, Will
from vibmon.mqtt.topics import OFFLINE, ONLINE, topic
from vibmon.overview import WORST_FIRST
from vibmon.reading import State, iso_time

MAX_NODES = 900  # a socket each, under the usual limit of 1,024 open files
SHARES = {State.OK: 80, State.STOPPED: 10, State.LEARNING: 4, State.WARNING: 3, State.SENSOR_FAULT: 2, State.ALARM: 1}
DEAD_EVERY = 50
LEVELS_DB = [[-61.25] * 64] * 3  # gives a detail its real size


def start_node(endpoint: Endpoint, node: str, states: dict[str, State]) -> Session:
    session = Session(endpoint, node, Will(topic(node, "status"), OFFLINE))
    session.settle(30)
    for sensor, state in states.items():
        severity = {State.WARNING: 1, State.ALARM: 2}.get(state, 0) + round(random.random(), 3)
        reading = made_up_reading(sensor, state, severity=severity, health=round(1 / (1 + severity**6), 3))
        spectrum = {"edges_hz": list(range(0, 1625, 25)), "db": LEVELS_DB, "baseline_db": LEVELS_DB}
        detail = {"sensor": sensor, "time": iso_time(time.time()), "reading": vars(reading), "spectrum": spectrum}
        session.publish(topic(node, sensor, "detail"), json.dumps(detail), retain=True)
    session.publish(topic(node, "status"), ONLINE, retain=True)
    if not session.settle(30):
        sys.exit(f"{node}: {session.problem}")
    return session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=500, choices=range(1, MAX_NODES + 1), metavar=f"1..{MAX_NODES}")
    parser.add_argument(
        "--sensors", type=int, default=1, choices=range(1, MAX_SENSORS + 1), metavar=f"1..{MAX_SENSORS}"
    )
    options = parser.parse_args()
    random.seed(0)
    with TemporaryDirectory() as folder, Broker(Path(folder), max_queued=1000) as broker:  # Mosquitto's default
        endpoint, sessions, truth = Endpoint.from_config(MqttConfig(broker=broker.address)), [], {}
        for number in range(options.nodes):
            node, dead = f"node-{number:03}", number % DEAD_EVERY == DEAD_EVERY - 1
            drawn = random.choices(list(SHARES), list(SHARES.values()), k=options.sensors)
            states = {f"pump-{index}": State.OK if dead else state for index, state in enumerate(drawn)}
            sessions.append(start_node(endpoint, node, states))
            if dead:
                sessions[-1].publish(topic(node, "check"), "")
                sessions[-1].close()  # with a message unanswered, so the broker sends the last will
            truth |= {(node, sensor): "offline" if dead else state for sensor, state in states.items()}
        command = [Path(sys.executable).with_name("vibmon"), "fleet", "--broker", broker.address]
        started = time.perf_counter()
        rows = json.loads(subprocess.check_output([*command, "--format", "json"]))
        seconds = time.perf_counter() - started
        print(*subprocess.check_output(command, text=True).splitlines()[:12], "...", sep="\n")
    ranks = [WORST_FIRST.index(row["state"]) for row in rows]
    right = {(row["node"], row["sensor"]): row["state"] for row in rows} == truth and ranks == sorted(ranks)
    print(f"{len(rows)} of {len(truth)} machines in {seconds:.1f} s, {'all right' if right else 'WRONG'}:", end=" ")
    print(", ".join(f"{count} {state}" for state, count in Counter(row["state"] for row in rows).items()))
    sys.exit(not right)


if __name__ == "__main__":
    main()
