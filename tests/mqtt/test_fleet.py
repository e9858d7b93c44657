"""`vibmon fleet` and `vibmon watch`, against nodes on a real broker."""

import json
import time
from contextlib import ExitStack, closing
from dataclasses import replace

from rich.console import Console

from broker import Broker, wait_for
from nodes import Node, made_up_reading
from vibmon.config import MqttConfig
from vibmon.mqtt.fleet import Fleet
from vibmon.overview import Point
from vibmon.reading import Event, State, iso_time
from vibmon.report.terminal import view
from vibmon.snapshot import Acknowledgement, LinkQuality, OpenAlarm, Snapshot, Spectrum

SPECTRUM = Spectrum(edges_hz=[0, 100, 200, 300, 400], db=[[-80, -20, -80, -80]], baseline_db=[[-80] * 4])
LINK = LinkQuality(samples=6400, garbled=7, lost=3, lost_is_estimate=True, measured_rate_hz=3190.5)


def described(node, state=State.OK, **values):
    node.connect().describe(node.read(state, **values))
    node.tell("Delivered after the detail.")
    node.drain()
    return node


def test_the_worst_come_first_and_a_dead_node_is_never_healthy(tmp_path, broker, vibmon):
    def start(name):
        return Node(tmp_path / name, broker.address, name)

    for name, state in (("gone well", State.OK), ("gone sick", State.ALARM)):
        with start(name) as node:
            described(node, state)
    broker.publish("vibmon/garbled/status", "online", retain=True)
    broker.publish("vibmon/garbled/pump/detail", '{"reading": {"state": "ok"', retain=True)
    with ExitStack() as running:
        described(running.enter_context(start("well")))
        described(running.enter_context(start("warned")), State.WARNING, severity=1.2)
        described(running.enter_context(start("bad")), State.ALARM, severity=2.5)
        described(running.enter_context(start("worse")), State.ALARM, severity=9.0)
        described(running.enter_context(start("unplugged")), State.SENSOR_FAULT, condition=State.OK)
        stale = running.enter_context(start("stale")).connect()
        stale.describe(replace(stale.read(), time=iso_time(time.time() - 3600)))
        rows = json.loads(vibmon("fleet", "--broker", broker.address, "--format", "json").stdout)
    assert [(row["node"], row["state"], row["condition"], row["health"]) for row in rows] == [
        ("worse", "alarm", "alarm", 0.98),
        ("bad", "alarm", "alarm", 0.98),
        ("gone sick", "offline", "alarm", None),
        ("warned", "warning", "warning", 0.98),
        ("unplugged", "sensor_fault", None, None),
        ("gone well", "offline", None, None),
        ("stale", "silent", None, None),
        ("garbled", "unknown", None, None),
        ("well", "ok", "ok", 0.98),
    ]


def test_the_next_shift_sees_each_machine_with_its_finding_and_who_acknowledged_it(tmp_path, broker, vibmon):
    alarm = OpenAlarm(event=Event(reason="Louder.", finding="imbalance", advice="Balance it."))
    seen = Acknowledgement(condition=State.ALARM, who="day shift", note="Parts ordered.")
    with Node(tmp_path, broker.address, sensors=("free", "fan", "drive")).connect() as node:
        node.describe(node.read(sensor="free"), machine="pump")
        node.describe(node.read(State.WARNING, "fan"))
        node.describe(node.read(State.ALARM, "drive"), machine="pump", alarm=alarm, acknowledgement=seen)
        node.tell("Delivered after the details.", "fan")
        node.drain()
        needs, table, drive = vibmon("fleet", "--broker", broker.address).stdout.split("\n\n")
    assert needs == "pump (alarm): Balance it. 1 more machine needs attention."
    assert [line.split()[1:3] for line in table.splitlines()[1:]] == [
        ["pump", "drive"],
        ["pump", "free"],
        ["fan", "fan"],
    ]
    assert drive.startswith("pi / pump / drive\n") and "imbalance" in drive and "by day shift: Parts ordered." in drive


def test_a_broker_that_retains_nothing_is_explained(tmp_path, vibmon):
    with Broker(tmp_path, settings=["retain_available false"]) as broker:
        assert "keeps no retained" in vibmon("fleet", "--broker", broker.address, fails=True).stderr


def test_an_empty_or_absent_broker_is_explained(broker, vibmon):
    assert "No vibmon node" in vibmon("fleet", "--broker", broker.address).stderr
    assert "No node has published" in vibmon("watch", "--broker", broker.address).stdout
    broker.stop()
    assert "cannot be reached" in vibmon("fleet", "--broker", broker.address, fails=True).stderr


def test_watch_needs_a_daemon(tmp_path, vibmon):
    assert "No daemon answers" in vibmon("watch", "--data-dir", tmp_path, fails=True).stderr


def test_watch_shows_a_node_and_keeps_its_text_as_text(tmp_path, broker, vibmon):
    with Node(tmp_path, broker.address, "[blink]pi").connect() as node:
        event = node.tell("Louder \x1b[2J[/bold] on x.")
        node.describe(node.read(), event, spectrum=SPECTRUM, link=LINK)
        screen = vibmon("watch", "--broker", broker.address, "--node", "[blink]pi").stdout
    for expected in (
        "[blink]pi / pump",
        " OK ",
        "98%",
        "RI 170",
        "1.43 mm/s",
        "7 garbled, about 3 lost",
        "[2J[/bold]",
        "▁█",
        "400 Hz",
    ):
        assert expected in screen
    assert "\x1b" not in screen


def test_a_watched_node_follows_readings_and_the_loss_of_the_broker(tmp_path, broker):
    with Node(tmp_path, broker.address) as node:
        described(node)
        with closing(Fleet(MqttConfig(broker=broker.address), live=True)) as fleet:

            def state():
                node.until(lambda: True)
                fleet.follow(0.05)
                return fleet.points()[0].state

            wait_for(fleet.points)
            node.describe(node.read(State.WARNING))
            node.read(State.ALARM)
            wait_for(lambda: state() == "alarm")
            broker.stop()
            wait_for(lambda: state() == "offline")
            broker.start()
            wait_for(lambda: state() == "warning")


def test_the_view_fits_any_terminal():
    now = time.time()
    detail = Snapshot(sensor="pump", time=iso_time(now), reading=made_up_reading("pump"), spectrum=SPECTRUM)
    machines = [Point("", f"pump{number}", detail, now, online=True) for number in range(8)]
    for width, height in ((5, 3), (40, 10), (80, 24), (200, 60)):
        console = Console(width=width, height=height, force_terminal=True)
        lines = console.render_lines(view(machines, None, console))
        assert len(machines) <= len(lines) <= max(height, len(machines))
