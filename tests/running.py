"""The real `vibmon run` as a child process, and simulated sensors on ptys to feed it."""

import ctypes
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import tomlkit

from broker import wait_for
from vibmon.daemon.live import live_snapshots
from vibmon.sensors.simulator import Conditions, Motor
from vibmon.sensors.simulator.player import Player

VIBMON = Path(sys.executable).with_name("vibmon")
RATE_HZ, WINDOW_S = 1000, 0.25  # light on the host, and a test gets four verdicts a second
START_S = 600  # the first daemon compiles every kernel, beside other tests


class Daemon:
    """Runs while it is entered. The test stands in for systemd, so `told` holds the daemon's notifications."""

    def __init__(self, data_dir, *options, environment=()):
        self.data_dir = data_dir
        self._command = [VIBMON, "run", "--data-dir", data_dir, *map(str, options)]
        self._environment = dict(environment)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, ready=True):
        self._systemd, name = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), uuid.uuid4().hex
        self._systemd.bind(f"\0{name}")
        self.told, self._lines = [], []
        environment = os.environ | self._environment | {"NOTIFY_SOCKET": f"@{name}"}
        self.process = subprocess.Popen(self._command, stderr=subprocess.PIPE, text=True, env=environment)
        self._readers = [threading.Thread(target=read) for read in (self._read_log, self._read_notifications)]
        for reader in self._readers:
            reader.start()
        if ready:
            try:
                self.wait_for(lambda: "READY=1" in self.told, START_S)
            except BaseException:
                self.kill()
                raise
        return self

    def stop(self):
        """SIGTERM must end it cleanly."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        self.kill()
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self._systemd.shutdown(socket.SHUT_RD)
        for reader in self._readers:
            reader.join()

    def reload(self):
        before = self.told.count("RELOADING=1")
        self.process.send_signal(signal.SIGHUP)
        self.wait_for(lambda: self.told.count("RELOADING=1") > before and self.told.count("READY=1") > before + 1)

    def wait_for(self, condition, timeout_s=60):
        """Like `broker.wait_for`, but it fails at once if the daemon ends, and with the daemon's log."""
        deadline = time.monotonic() + timeout_s
        while not (result := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, f"waited in vain\n{self.log}"
            assert "Traceback" not in self.log, self.log
            time.sleep(0.05)
        return result

    def wait_for_port(self, port):
        """Until the daemon has opened the serial port, and has thrown away what lay in it before."""
        files = Path(f"/proc/{self.process.pid}/fd")
        self.wait_for(lambda: os.path.realpath(port) in map(os.path.realpath, files.iterdir()))
        time.sleep(0.3)

    @property
    def log(self):
        return "".join(self._lines)

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self._lines.append(line)

    def _read_notifications(self):
        with self._systemd:
            while message := self._systemd.recv(4096):
                self.told += message.decode().splitlines()

    def snapshots(self):
        """By sensor, each as it is published."""
        live = wait_for(lambda: live_snapshots(self.data_dir))
        return {each.sensor: json.loads(json.dumps(each.to_plain())) for each in live}

    def stored(self, command):
        """What `vibmon history` or `vibmon events` gives."""
        printed = subprocess.check_output([VIBMON, command, "--data-dir", self.data_dir, "--format", "jsonl"])
        return [json.loads(line) for line in printed.splitlines()]

    def query(self, sql):
        with closing(sqlite3.connect(self.data_dir / "vibmon.db")) as db:
            return db.execute(sql).fetchall()


def memory_mib(pid, field="VmRSS"):
    """0 for a process that has ended."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status.get(field, "0").split()[0]) / 1024


def children(pid):
    """Those of all its threads."""
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has just ended
            found += map(int, path.read_text().split())
    return found


def cpu_s(pid):
    """The CPU time of a process's threads, also of those that have ended, to the nanosecond."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


class Sensor:
    """A simulated motor behind a pty at `port`, plugged in while it is entered.

    `spoil_samples` and `spoil_bytes` are functions that the test may swap while it plays.
    """

    def __init__(self, port, wire="text", rate_hz=RATE_HZ, seed=1):
        self.port, self._wire, self._rate_hz = port, wire, rate_hz
        self._motor = Motor(rate_hz, seed)
        self._motor.run(Conditions(), 0.1)  # compiled before anyone waits for it
        self._conditions = Conditions()
        self.player = None

    def __enter__(self):
        self.mend()
        return self

    def __exit__(self, *_):
        self.unplug()

    def change(self, **conditions):
        self._conditions = replace(self._conditions, **conditions)

    def mend(self):
        """Plug it in, and undo any spoiling."""
        self.spoil_samples = self.spoil_bytes = lambda unspoiled: unspoiled
        if self.player:
            return
        self.player = Player(self._wire, self.port)
        encode = self.player._encode
        self.player._encode = lambda chunks: (self.spoil_bytes(data) for data in encode(chunks))
        self._thread = threading.Thread(target=self.player.play, args=(self.chunks(), self._rate_hz))
        self._thread.start()

    def unplug(self):
        if self.player:
            self.player.stop()
            self._thread.join()
            self.player.__exit__()
        self.player = None

    def chunks(self):
        while True:
            yield self.spoil_samples(self._motor.run(self._conditions, 0.2))


def write_config(path, *sensors, **settings):
    """Each sensor is a dictionary of its keys."""
    plain = json.loads(json.dumps(settings | {"sensor": sensors}, default=str))
    path.write_text(tomlkit.dumps(plain))
    return path
