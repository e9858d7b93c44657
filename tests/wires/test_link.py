"""A real pseudo-terminal on a simulated clock, so that a busy host changes nothing."""

import os
import re
import select
import socket
import subprocess
import tracemalloc
import tty
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.faults import FaultKind
from vibmon.sensors.links import Link, source
from vibmon.sensors.links.port import LinkError, Port
from vibmon.sensors.wires import ENCODERS

RATE_HZ = 1600
TICK_S = 0.01
every_wire = pytest.mark.parametrize("wire", ENCODERS)


class Rig:
    """It stands in for the reader's thread, and for the daemon."""

    def __init__(self, path, wire="text", axes=3, rate_hz=RATE_HZ, plugged=True):
        self.path, self.wire, self.near = path, wire, None
        self.now, self.sent, self.received, self.faults, self.breaks, self.polls = 100.0, [], [], [], 0, 0
        self.window = RATE_HZ
        self.random = np.random.default_rng(0)
        self.owed, self.patient, self.unsent, self.times = 0, False, b"", []
        scale = 2048 if wire == "frames" else None
        self.link = Link(SensorConfig(port=str(path), wire=wire, counts_per_g=scale), rate_hz, axes, self)
        if plugged:
            self.plug()
        self.poll()

    def add(self, source):
        self.source = source

    def remove(self, _):
        self.source = None

    def plug(self):
        self.near, self.far = os.openpty()
        tty.setraw(self.far)
        os.set_blocking(self.near, False)
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(os.ttyname(self.far))
        self.boot()

    def boot(self):
        self.encoder = ENCODERS[self.wire](self._latest())

    def _latest(self):
        while True:
            yield self.sent[-1]

    def unplug(self):
        self.path.unlink()
        os.close(self.near)
        os.close(self.far)
        self.near = None

    def write(self, data):
        """A sensor drops what the port will not take; a patient writer keeps it for later."""
        data = self.unsent + data
        with suppress(BlockingIOError):
            while data:
                data = data[os.write(self.near, data[:4096]) :]
                select.select([self.far], [], [], 0)  # makes the kernel pass the bytes on now, however busy it is
        self.unsent = data if self.patient else b""

    def poll(self, busy=False):
        self.polls += 1
        while self.source.fetch():
            pass
        self.source.attend(self.now)
        if not busy:
            self.take(self.link.poll())
            self.link.wake_for(self.window - self.count() % self.window)

    def take(self, deliveries):
        for at, samples, after_gap, fault in deliveries:
            if len(samples):
                self.received.append(samples)
                self.times.append((at, self.count()))
                self.breaks += after_gap
            if fault and fault not in self.faults:
                self.faults.append(fault)

    def run(self, seconds, rate_hz=RATE_HZ, axes=3, spoil=bytes, polling=True, busy=False):
        """The sensor sends at `rate_hz`; `spoil` changes its bytes on the way."""
        for _ in range(round(seconds / TICK_S)):
            self.now += TICK_S
            count, self.owed = divmod(self.owed + rate_hz * TICK_S, 1)
            if count and self.near:
                self.sent.append((self.random.integers(-31, 32, (int(count), axes)) / 32).astype(np.float32))
                self.write(spoil(next(self.encoder)))
            if polling and self.now >= self.source.due:
                self.poll(busy)

    def count(self):
        return sum(map(len, self.received))

    def assert_all_arrived(self):
        self.run(1.5, rate_hz=0)
        np.testing.assert_allclose(np.concatenate(self.received), np.concatenate(self.sent), atol=1e-5)
        assert (self.faults, self.breaks) == ([], 0)

    def assert_fault_then_recovery(self, kind, words):
        assert self.link.fault.kind is kind
        assert words in self.link.fault.message
        before = self.count()
        self.run(5)
        assert self.link.fault is None
        assert self.count() > before
        assert self.breaks == 1


class NetworkRig(Rig):
    """The sensor listens on loopback. While `holding`, its bytes wait, as they do on Wi-Fi."""

    def __init__(self, *arguments, **options):
        self.listener, self.peer, self.holding = socket.create_server(("127.0.0.1", 0)), None, False
        self.listener.setblocking(False)
        super().__init__(f"socket://127.0.0.1:{self.listener.getsockname()[1]}", *arguments, **options)

    def plug(self):
        self.near = True
        self.boot()

    def unplug(self):
        self.listener.close()
        self.peer.close()
        self.near = None

    def write(self, data):
        with suppress(BlockingIOError):
            peer, _ = self.listener.accept()
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            peer.setblocking(False)
            if self.peer:
                self.peer.close()
            self.peer = peer
        self.unsent += data
        if not self.holding:
            with suppress(BlockingIOError, ConnectionError):
                self.unsent = self.unsent[self.peer.send(self.unsent) :]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(source, "in_background", lambda work, *arguments: work(*arguments))
    monkeypatch.setattr("vibmon.sensors.links.link.time", SimpleNamespace(monotonic=lambda: made[-1].now))

    def make(*arguments, network=False, **options):
        made.append(NetworkRig(*arguments, **options) if network else Rig(tmp_path / "ttyV0", *arguments, **options))
        return made[-1]

    yield make
    for each in made:
        if each.source:
            each.link.close()
        if each.near:
            each.unplug()


@every_wire
@pytest.mark.parametrize("clock", [0.93, 1, 1.07])
def test_every_sample_arrives_from_a_clock_that_is_a_little_off(rig, wire, clock):
    rig = rig(wire, axes=None)
    rig.run(15, RATE_HZ * clock)
    quality = rig.link.quality()
    assert quality.measured_rate_hz == pytest.approx(RATE_HZ * clock, rel=0.002)
    assert (quality.garbled, quality.lost, rig.link.axes) == (0, 0, 3)
    rig.assert_all_arrived()


@pytest.mark.parametrize(
    ("wire", "rate_hz", "most_polls"), [("text", 3200, 10), ("frames", 26_667, 20), ("text", 50, 7)]
)
def test_it_wakes_rarely_yet_keeps_up(rig, wire, rate_hz, most_polls):
    rig = rig(wire, rate_hz=rate_hz)
    rig.window = rate_hz
    rig.run(2, rate_hz)
    for _ in range(300):
        rig.run(TICK_S, rate_hz)
        overdue_windows = (sum(map(len, rig.sent)) - 0.17 * rate_hz) // rig.window
        assert rig.count() // rig.window >= overdue_windows
    assert len(rig.received) <= 4 + 5
    assert rig.polls <= 2 + 5 * most_polls
    rig.assert_all_arrived()


def test_absent_at_first(rig):
    rig = rig(plugged=False)
    rig.run(3)
    rig.plug()
    rig.assert_fault_then_recovery(FaultKind.NO_PORT, "no such port. Plug the sensor in")


@every_wire
def test_unplugged_is_one_fault_and_the_device_is_let_go(rig, wire):
    rig = rig(wire)
    rig.run(2)
    descriptors = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    rig.unplug()
    rig.run(4)
    rig.plug()
    rig.assert_fault_then_recovery(FaultKind.NO_PORT, "unplugged")
    assert len(rig.faults) == 1
    assert len(os.listdir("/proc/self/fd")) == descriptors  # noqa: PTH208


@every_wire
def test_silent(rig, wire):
    rig = rig(wire)
    rig.run(2)
    rig.run(4.5, rate_hz=0)
    rig.assert_fault_then_recovery(FaultKind.SILENT, "silent")


def test_a_silent_port_is_left_for_the_device_that_takes_its_name(rig):
    rig = rig()
    rig.run(13.5, rate_hz=0)
    old = rig.near, rig.far
    rig.plug()
    rig.assert_fault_then_recovery(FaultKind.SILENT, "silent")
    for descriptor in old:
        os.close(descriptor)


@pytest.mark.parametrize(("wire", "pause_s", "boot_text"), [("text", 1.5, b"\xffSensor ready\n"), ("frames", 0, b"")])
def test_reset(rig, wire, pause_s, boot_text):
    rig = rig(wire)
    rig.run(2)
    rig.run(pause_s, rate_hz=0)
    rig.write(boot_text)
    rig.boot()
    rig.run(0.3)
    rig.assert_fault_then_recovery(FaultKind.RESET, "was reset")


@every_wire
def test_a_wrong_baud_rate(rig, wire):
    rig = rig(wire)
    rig.run(4.5, spoil=lambda data: rig.random.bytes(len(data)))
    assert rig.count() == 0
    rig.assert_fault_then_recovery(FaultKind.UNREADABLE, "wrong baud rate")


def test_a_sensor_s_own_complaint_is_quoted(rig):
    rig = rig()
    rig.run(13, rate_hz=2, spoil=lambda _: b"MPU6050 not found\r\n")
    rig.assert_fault_then_recovery(FaultKind.UNREADABLE, "'MPU6050 not found'")


@pytest.mark.parametrize("wire", ["text", "frames"])
def test_the_wrong_number_of_axes(rig, wire):
    rig = rig(wire)
    rig.run(2, axes=2)
    assert rig.count() == 0
    rig.assert_fault_then_recovery(FaultKind.WRONG_AXES, "sends 2, not 3")


@every_wire
@pytest.mark.parametrize("ratio", [1 / 32, 0.5, 0.8, 1.25, 2, 4])
def test_a_wrong_rate_is_named_and_never_passed_on(rig, wire, ratio):
    rig = rig(wire)
    rig.run(5, RATE_HZ * ratio)
    assert rig.count() == 0
    told_hz = int(re.search(r"about (\d+) Hz, not 1600 Hz", rig.link.fault.message)[1])
    assert told_hz == pytest.approx(RATE_HZ * ratio, rel=0.03)
    rig.assert_fault_then_recovery(FaultKind.WRONG_RATE, "wrong sample rate")


@pytest.mark.parametrize("ratio", [0.5, 0.8, 2])
@pytest.mark.parametrize("before_s", [6, 6.2, 6.4, 6.6, 6.8])
def test_a_rate_that_changes(rig, ratio, before_s):
    rig = rig()
    rig.run(before_s)
    rig.run(5, RATE_HZ * ratio)
    assert ratio == 0.8 or rig.count() < (before_s + 1) * RATE_HZ  # under a window passes at another setting
    rig.assert_fault_then_recovery(FaultKind.WRONG_RATE, "wrong sample rate")


@pytest.mark.parametrize(("before_s", "after_s"), [(0, 0), (0, 6), (5.3, 6)])
@pytest.mark.parametrize("speed", [1.5, 4, 10])
def test_a_recording_pushed_fast_for_a_few_seconds_is_no_fault(rig, before_s, after_s, speed):
    rig = rig()
    rig.patient = True
    rig.run(before_s)
    rig.run(3, RATE_HZ * speed)
    rig.run(after_s)
    rig.assert_all_arrived()


@pytest.mark.parametrize("speed", [1, 5])
def test_held_samples_are_passed_on_at_the_end(rig, speed):
    rig = rig()
    rig.patient = True
    rig.run(0.4, RATE_HZ * speed)
    while rig.unsent or select.select([rig.far], [], [], 0)[0]:
        rig.write(b"")
        rig.poll()
    assert rig.count() == 0
    rig.take(rig.link.close())
    np.testing.assert_allclose(np.concatenate(rig.received), np.concatenate(rig.sent), atol=1e-5)


def test_held_samples_of_a_doubtful_rate_are_logged_as_lost_at_the_end(rig, caplog):
    rig = rig()
    rig.run(2, RATE_HZ / 2)
    rig.poll()
    assert (rig.link.close(), rig.count()) == ([], 0)
    assert f"the last {RATE_HZ} samples are not judged" in caplog.text


def test_delayed_samples_are_neither_a_fault_nor_lost(rig):
    rig = rig()
    rig.run(10)
    for _ in range(4):
        rig.run(1, rate_hz=0)
        rig.run(1, 2 * RATE_HZ)
    rig.run(10)
    assert rig.link.quality().lost == 0
    rig.assert_all_arrived()


@every_wire
def test_a_host_that_falls_behind_counts_its_losses_and_does_not_blame_the_sensor(rig, wire):
    rig = rig(wire)
    rig.run(10)
    for _ in range(5):
        rig.run(3.5, polling=False)
        rig.run(0.5)
    rig.run(15)
    rig.run(0.3, rate_hz=0)
    missing = sum(map(len, rig.sent)) - sum(np.isfinite(samples[:, 0]).sum() for samples in rig.received)
    assert missing > RATE_HZ
    assert rig.link.quality().lost == pytest.approx(missing, rel=0.05)
    assert [fault.kind for fault in rig.faults] == [FaultKind.HOST_STALLED]
    assert "cable" not in rig.faults[0].message
    assert rig.link.fault is None
    assert np.isfinite(np.concatenate(rig.received)).all()


def test_a_stall_of_a_quarter_second_is_blamed_on_the_host_too(rig):
    rig = rig("frames", rate_hz=26_667)
    rig.run(3, 26_667)
    rig.run(0.25, 26_667, polling=False)
    rig.run(3, 26_667)
    assert [fault.kind for fault in rig.faults] == [FaultKind.HOST_STALLED]
    assert np.isfinite(np.concatenate(rig.received)).all()


@every_wire
def test_a_busy_consumer_gets_every_sample_with_the_time_at_which_it_came(rig, wire):
    rig = rig(wire)
    rig.run(3)
    rig.run(25, busy=True)
    rig.run(3)
    rig.assert_all_arrived()
    at, count = np.transpose(rig.times)
    np.testing.assert_allclose(at - 100, count / RATE_HZ, atol=0.16)
    assert np.diff(at).max() < 1.5


@pytest.mark.parametrize("says", [b"", b".", b"Calibrating, 10% done\r\n"])
@every_wire
def test_a_board_that_calibrates_is_waited_for(rig, wire, says):
    rig = rig(wire)
    rig.write(b"\xff\x00MPU6050 found\r\n")
    rig.run(10, rate_hz=2, spoil=lambda _: says)
    rig.sent.clear()
    rig.write(b"\r\n")
    rig.run(3)
    rig.assert_all_arrived()


@pytest.mark.parametrize(("wire", "rate_hz"), [("text", 0.3), ("text", 2), ("text", 20), ("witmotion", 10)])
def test_too_slow_is_one_fault(rig, wire, rate_hz):
    rig = rig(wire)
    rig.run(40, rate_hz)
    assert (rig.count(), len(rig.faults)) == (0, 1)
    assert f"about {rate_hz} " in rig.link.fault.message
    rig.assert_fault_then_recovery(FaultKind.TOO_SLOW, "too slow")


def test_another_program_that_reads_the_port_is_named(rig):
    rig = rig()
    rig.run(2)
    with subprocess.Popen(["cat", rig.path], stdout=subprocess.PIPE) as cat:
        rig.write(b"\n")
        assert os.read(cat.stdout.fileno(), 1)
        rig.run(4.5, rate_hz=0)
        cat.terminate()
    rig.assert_fault_then_recovery(FaultKind.PORT_IN_USE, f"'cat', process {cat.pid}")


def test_a_reader_that_takes_only_some_frames_is_named_too(rig):
    rig = rig("frames")
    rig.run(2)
    with subprocess.Popen(["sleep", "60"], stdin=rig.far) as other:
        rig.run(0.1, spoil=lambda _: b"")
        rig.run(2)
        other.terminate()
    assert [fault.kind for fault in rig.faults] == [FaultKind.PORT_IN_USE]
    assert np.isfinite(np.concatenate(rig.received)).all()


@every_wire
@pytest.mark.parametrize("seed", range(4))
def test_the_network_may_hold_samples_back_for_two_seconds(rig, wire, seed):
    """With seed 0, everything comes in bursts. A line that is no sample comes with each."""
    rig, random = rig(wire, network=True), np.random.default_rng(seed)
    for _ in range(15):
        rig.holding = True
        rig.run(random.uniform(0.3, 2) if seed else 2)
        rig.holding = False
        rig.write(b"still here\n" if wire == "text" else b"")
        while rig.unsent:
            rig.run(TICK_S)
        rig.run(random.uniform(0, 1.5) if seed else 0)
    rig.run(2)
    assert rig.link.quality().lost == 0
    rig.assert_all_arrived()


def test_a_peer_that_hangs_up_is_called_again(rig):
    rig = rig(network=True)
    rig.run(2)
    rig.peer.close()
    rig.holding = True
    rig.run(0.7, rate_hz=0)
    assert "connection was closed" in rig.link.fault.message
    rig.run(1, rate_hz=0)
    rig.holding = False
    rig.assert_fault_then_recovery(FaultKind.NO_PORT, "socket://127.0.0.1")


def test_a_peer_that_died_without_a_word_is_called_again(rig):
    rig = rig(network=True)
    rig.run(15)
    with rig.peer as dead:
        rig.run(7, rate_hz=0)
        rig.peer = None
        rig.assert_fault_then_recovery(FaultKind.SILENT, "silent")
        assert dead.recv(1) == b""


def test_a_line_without_end_takes_bounded_memory(rig):
    rig = rig()
    tracemalloc.start()
    rig.run(13, rate_hz=100, spoil=lambda _: b"1" * 5000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000  # of 6 MB sent
    assert rig.link.fault


def test_a_queue_that_fills_between_two_calls_on_the_consumer_is_still_emptied(rig, monkeypatch):
    rig = rig()
    rig.patient = True
    rig.run(3.5)
    monkeypatch.setattr(source, "MAX_QUEUED_BYTES", 2000)
    before = rig.count()
    rig.run(3)
    assert rig.count() > before


def test_a_port_has_one_reader(rig):
    rig = rig()
    rig.run(1)
    with pytest.raises(LinkError, match="another program"):
        Port(str(rig.path), 9600)
    rig.run(1)
    rig.assert_all_arrived()


def test_a_file_is_no_port(tmp_path):
    (tmp_path / "file").write_text("1,2,3\n")
    with pytest.raises(LinkError, match="cannot be used as a serial port"):
        Port(str(tmp_path / "file"), 9600)


def test_frames_need_a_scale():
    with pytest.raises(VibmonError, match="--counts-per-g"):
        Link(SensorConfig(port="port", wire="frames"), RATE_HZ, 3, None)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may open any port")
def test_permission_denied(rig):
    rig = rig(plugged=False)
    rig.plug()
    rig.path.chmod(0)
    rig.run(1, rate_hz=0)
    rig.path.chmod(0o600)
    rig.assert_fault_then_recovery(FaultKind.NO_PERMISSION, "dialout group")
