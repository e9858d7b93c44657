"""The installed `init`, `doctor`, `record` and `simulate`, on pseudo-terminals and on loopback."""

import json
import os
import select
import subprocess
import termios
import threading
import time
import tty
from contextlib import closing, contextmanager, suppress
from itertools import cycle

import numpy as np
import pytest

from broker import Broker, wait_for
from inboxes import SECRET, Webhook
from running import Daemon
from vibmon.config import load
from vibmon.errors import VibmonError
from vibmon.sensors.links.port import Port
from vibmon.sensors.links.probe import probe
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.sensors.simulator.player import Player
from vibmon.web.password import Password

RATE_HZ = 400
SAMPLES = Motor(RATE_HZ).run(Conditions(), 2)


@contextmanager
def sensor(wire="text", samples=SAMPLES, rate_hz=RATE_HZ, **where):
    with Player(wire, **where) as player:
        playing = threading.Thread(target=player.play, args=(cycle([samples]), rate_hz))
        playing.start()
        try:
            yield player.port
        finally:
            player.stop()
            playing.join()


@contextmanager
def started(*command, **options):
    with subprocess.Popen([*map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def findings(vibmon, *options, fails=False):
    rows = json.loads(vibmon("doctor", "--format", "json", *options, fails=fails).stdout)
    return {row["check"]: (row["result"], row["finding"]) for row in rows}


def test_init_writes_what_doctor_passes_and_the_daemon_runs(vibmon, tmp_path):
    config, data = tmp_path / "vibmon.toml", tmp_path / "data"
    name = 'pump "2" \\ #é'
    with Broker(tmp_path, users={"me": "s3cret word"}) as broker, sensor(samples=SAMPLES * 9.80665) as port:
        login = ("--broker", broker.address, "--username", "me")
        done = vibmon("init", "--port", port, "--config", config, "--sensor", name, *login, input="s3cret word\n")
        (found,) = load(config).sensor
        assert (found.name, found.port, found.wire, found.unit) == (name, port, "text", "m/s2")
        assert found.rate_hz == pytest.approx(RATE_HZ, rel=0.05)
        assert "s3cret" not in config.read_text() + done.stdout + done.stderr
        assert (tmp_path / "mqtt-password").stat().st_mode & 0o777 == 0o600

        daemon = started(vibmon.path, "run", "--config", config, "--data-dir", data)
        with broker.subscribe("vibmon/+/+/reading") as heard, daemon as running:
            wait_for(lambda: len(heard.messages) > 2 or running.poll(), 300)
            checks = findings(vibmon, "--config", config, "--data-dir", data)
            ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
            assert 'pump "2"' in vibmon("doctor", "--config", config, "--data-dir", data, env=ascii_only).stdout
            vibmon("record", "--sensor", name, "--data-dir", data, "--seconds", 2, "--out", tmp_path / "live.csv")
        recorded = np.loadtxt(tmp_path / "live.csv", delimiter=",", skiprows=1)[:, 1:]
        np.testing.assert_allclose(np.sort(recorded, axis=0), np.sort(SAMPLES, axis=0), atol=1e-4)
        assert "the running daemon reads" in checks[f"{name}: port"][1]
        assert checks[f"{name}: losses"][0] == checks["broker"][0] == "ok"
        assert heard.json("#")[0]["rms_g"] == pytest.approx(np.linalg.norm(SAMPLES.std(axis=0)), rel=0.2)


def test_init_asks_in_a_terminal(vibmon, tmp_path):
    near, far = os.openpty()
    shown = bytearray()

    def answer(question, words, hidden=False):
        def asked():
            if select.select([near], [], [], 0.1)[0]:
                shown.extend(os.read(near, 4096))
            return question in shown

        wait_for(asked)
        wait_for(lambda: bool(termios.tcgetattr(far)[3] & termios.ECHO) != hidden)  # hiding discards what was typed
        shown.clear()
        os.write(near, words + b"\n")

    with sensor(samples=(338 + 68 * SAMPLES).round()) as port, Webhook() as phone:
        command = (vibmon.path, "init", "--port", port, "--config", tmp_path / "a.toml")
        with started(*command, stdin=far, stdout=far, stderr=far) as init:
            answer(b"read at 0 g?", b"338")
            answer(b"for 1 g?", b"68")
            answer(b"A name for the machine", b"fan")
            answer(b"speed in rpm", b"1450")
            answer(b"lowest speed", b"600")
            answer(b"MQTT broker", b"")
            answer(b"send alarms", b"nonsense", hidden=True)
            answer(b"send alarms", phone.url.encode(), hidden=True)
            answer(b"open the web page", b"long enough", hidden=True)
            answer(b"same again", b"long enough", hidden=True)
            assert init.wait(60) == 0
    os.close(near)
    os.close(far)
    (found,) = (config := load(tmp_path / "a.toml")).sensor
    assert (found.name, found.wire, found.counts_per_g, found.zero) == ("fan", "text", 68, (338,))
    assert (found.machine.rpm, found.machine.min_rpm) == (1450, 600)
    assert (config.notify.urls_file.read_text(), len(phone.messages)) == (phone.url + "\n", 1)
    assert Password(config.web.password_file).matches("long enough")
    assert {path.stat().st_mode & 0o777 for path in (config.notify.urls_file, config.web.password_file)} == {0o600}


def test_a_sensor_on_the_network_from_init_to_a_notification(vibmon, tmp_path):
    config, data = tmp_path / "vibmon.toml", tmp_path / "data"
    simulate = (vibmon.path, "simulate", "--listen", "127.0.0.1:0", "--wire", "frames", "--rate", RATE_HZ)
    with (
        started(*simulate, stdout=subprocess.PIPE, text=True) as simulator,
        Webhook() as phone,
        Broker(tmp_path, settings=["retain_available false"]) as broker,
    ):
        port = simulator.stdout.readline().strip()
        machine = ("--machine", "Pump 1", "--rpm", 1500, "--min-rpm", 900)
        done = vibmon("init", "--port", port, "--config", config, *machine, "--broker", broker.address)
        assert "retain" in done.stderr
        assert "too low to show misalignment" in done.stderr
        done = vibmon("init", "--config", config, "--notify", input=phone.url + "\n")
        assert SECRET not in done.stdout + done.stderr + config.read_text()
        (found,) = load(config).sensor
        assert (found.port, found.counts_per_g, found.machine_name, found.machine.min_rpm) == (
            port,
            2048,
            "Pump 1",
            900,
        )

        checks = findings(vibmon, "--config", config, "--data-dir", data, "--test-notification")
        advised = {check for check, (result, _) in checks.items() if result != "ok"}
        assert (advised - {"clock"}, len(phone.messages)) == ({"machine: bandwidth", "broker"}, 2)
        scale = ("--wire", "frames", "--rate", RATE_HZ, "--counts-per-g", 2048)
        vibmon("record", "--port", port, *scale, "--seconds", 1, "--out", tmp_path / "a.csv")
        assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + RATE_HZ
        with Daemon(data, "--config", config) as daemon:
            assert daemon.wait_for(lambda: daemon.snapshots()["machine"]["link"]["samples"] > RATE_HZ)
    assert "cannot connect (Connection refused)" in vibmon("init", "--port", port, fails=True, cwd=tmp_path).stderr


@pytest.fixture
def quick_boot(monkeypatch):
    monkeypatch.setattr("vibmon.sensors.links.probe.BOOT_S", 3)


def test_the_probe_waits_for_a_board_that_calibrates():
    with Player() as player:

        def boot():
            time.sleep(0.5)
            player._outlet.write(b"\xff\x00\xfeCalibrating, keep it still\r\n")
            time.sleep(8)
            player.play(cycle([SAMPLES]), RATE_HZ)

        (playing := threading.Thread(target=boot)).start()
        try:
            heard = probe(player.port)
        finally:
            player.stop()
            playing.join()
    assert (heard.wire, heard.rate_hz) == ("text", pytest.approx(RATE_HZ, rel=0.05))


def test_the_probe_names_a_slow_sketch_and_another_reader(quick_boot):
    with sensor(rate_hz=2) as port:
        with pytest.raises(VibmonError, match=r"too slow: the sensor prints about [12]"):
            probe(port)
        with started("cat", port, stdout=subprocess.PIPE) as cat:
            assert cat.stdout.readline()
            with pytest.raises(VibmonError, match=f"'cat', process {cat.pid}"):
                probe(port)


def test_the_baud_rate_is_found():
    """This sensor's bytes make sense only while the port is set to 115,200 baud."""
    near, far = os.openpty()
    tty.setraw(far)
    os.set_blocking(near, False)
    done = threading.Event()

    def send():
        random = np.random.default_rng(0)
        while not done.wait(0.01):
            right = termios.tcgetattr(far)[4] == termios.B115200
            with suppress(BlockingIOError):
                os.write(
                    near, b"X: %d Y: %d Z: 16%d\r\n" % (*random.integers(100, 600, 3),) if right else random.bytes(20)
                )

    sending = threading.Thread(target=send)
    sending.start()
    try:
        heard = probe(os.ttyname(far))
        with pytest.raises(VibmonError, match="--baud"):
            probe(os.ttyname(far), [9600])
    finally:
        done.set()
        sending.join()
        os.close(near)
        os.close(far)
    assert (heard.baud, heard.wire, heard.samples.shape[1]) == (115_200, "text", 3)


def test_doctor_names_each_fault_and_its_fix(vibmon, tmp_path):
    with (
        sensor(samples=SAMPLES * 1000) as one,
        sensor("witmotion") as two,
        sensor(samples=SAMPLES * [1, 0, 1]) as frozen,
        sensor() as held,
        Broker(tmp_path) as broker,
    ):
        broker.stop()
        sensors = {"one": one, "two": two, "frozen": frozen, "held": held, "gone": tmp_path / "gone"}
        tables = "".join(f'[[sensor]]\nname="{name}"\nport="{port}"\nrate_hz=3200\n' for name, port in sensors.items())
        (tmp_path / "a.toml").write_text(f'mqtt.broker = "{broker.address}"\n{tables}')
        (tmp_path / "vibmon.db").write_text("not a database, but long enough to be taken for one")
        with closing(Port(held, 9600)):
            checks = findings(vibmon, "--config", tmp_path / "a.toml", "--data-dir", tmp_path, fails=True)
    problems = {check: words for check, (result, words) in checks.items() if result == "problem"}
    expected = {
        "one: rate": "Correct `rate_hz`",
        "one: scale": "look like mg",
        "frozen: rate": "Correct `rate_hz`",
        "frozen: scale": "never changes",
        "two: wire": 'Set wire = "witmotion"',
        "held: port": "another program",
        "gone: port": "Plug the sensor in",
        "broker": broker.address,
        "disk": "damaged",
    }
    assert problems.keys() == expected.keys()
    assert [check for check, words in expected.items() if words not in problems[check]] == []


def test_a_played_recording_is_recorded_again_and_read_with_no_options(vibmon, tmp_path):
    source, port, out = tmp_path / "source.npy", tmp_path / "port", tmp_path / "out.csv"
    vibmon("simulate", "--out", source, "--seconds", 1, "--rate", RATE_HZ, "--fault", "imbalance")
    playing = (
        vibmon.path,
        "simulate",
        "--play",
        source,
        "--rate",
        RATE_HZ,
        "--loop",
        "--link",
        port,
        "--wire",
        "frames",
    )
    with started(*playing, stdout=subprocess.PIPE, text=True) as simulator:
        assert simulator.stdout.readline().strip() == str(port)
        vibmon("record", "--port", port, "--rate", RATE_HZ, "--seconds", 1, "--out", out)
    assert simulator.returncode == 0
    assert not port.is_symlink()
    info = json.loads(vibmon("info", out, "--format", "json").stdout)
    assert (info["samples"], info["rate_hz"]) == (RATE_HZ, pytest.approx(RATE_HZ))
    assert info["std_g"] == pytest.approx(np.load(source).std(axis=0), rel=0.01)
    assert "never overwritten" in vibmon("record", "--port", port, "--out", out, fails=True).stderr


def test_record_keeps_what_came_before_a_fault(vibmon, tmp_path):
    out = tmp_path / "out.csv"
    with sensor() as port:
        command = [vibmon.path, "record", "--port", port, "--wire", "text", "--rate", str(RATE_HZ), "--out", out]
        recording = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        wait_for(out.exists)
    assert "unplugged" in recording.communicate(timeout=60)[1]
    assert recording.returncode == 1
    assert np.isin(
        np.loadtxt(out, delimiter=",", skiprows=1)[:, 1].round(5), SAMPLES[:, 0].astype(float).round(5)
    ).all()


def test_record_labels_nothing_as_g_that_plainly_is_not(vibmon, tmp_path):
    with sensor(samples=SAMPLES * 9.81) as port:
        done = vibmon(
            "record", "--port", port, "--wire", "text", "--rate", RATE_HZ, "--out", tmp_path / "a.csv", fails=True
        )
    assert "look like m/s2" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("simulate --out a.wav", "ends in .csv or .npy"),
        ("simulate --rpm nan --out a.csv", "--rpm"),
        ("init --port gone --config a.toml", "no such port"),
        ("init --port gone --config a.toml --unit g --counts-per-g 2", "not both"),
        ("init --port socket://nowhere --config a.toml", "socket://HOST:PORT"),
        ("init --port gone --config a.toml --min-rpm 600", "lowest speed"),
        ("init --port gone --config a.toml --zero half", "--zero"),
        ("simulate --listen 7000", "HOST:PORT"),
        ("record --out a.csv", "--sensor"),
        ("record --port gone --out a.csv --wire frames --rate 100", "--counts-per-g"),
    ],
)
def test_mistakes_are_explained_and_leave_no_file(vibmon, tmp_path, words, message):
    assert message in vibmon(*words.split(), cwd=tmp_path, stdin=subprocess.DEVNULL, fails=True).stderr
    assert list(tmp_path.iterdir()) == []
