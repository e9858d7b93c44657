"""A disk that is really full: a small tmpfs in a mount namespace, where this file runs as a script."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from running import VIBMON
from stored import Host
from vibmon.reading import Event, State
from vibmon.store import batch


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def vibmon(*words):
    return subprocess.run([VIBMON, *words], stdout=subprocess.PIPE, text=True, check=True).stdout


def raise_an_alarm_on_a_full_disk(host, disk):
    """Another program takes each byte that comes free."""
    host.start()
    host.run(20)
    host.writer.commit()
    for number in range(40):
        fill(disk)
        host.run(10, state=State.ALARM, condition=State.ALARM)
        host.writer.add_event(Event(sensor="pump", state=State.ALARM, reason=f"Louder {number}."), memory=number)
    assert "No space left" in host.writer.fault
    fill(disk)


def clean_restart(host, disk):
    batch.MAX_READINGS = 100
    raise_an_alarm_on_a_full_disk(host, disk)
    vibmon("acknowledge", "--data-dir", host.folder)
    host.stop()
    fill(disk)
    assert json.loads(vibmon("status", "--data-dir", host.folder, "--format", "jsonl"))["condition"] == "alarm"
    assert "400" in vibmon("status", "--data-dir", host.folder)
    fill(disk)
    writer = host.start()
    assert writer.store.state("pump", "memory") == 39
    assert [reason for reason in host.reasons() if "Louder" in reason] == [f"Louder {n}." for n in range(40)]
    (disk / "filler").unlink()
    host.run(20)
    assert (writer.fault, writer.status().lost_readings, len(host.readings())) == (None, 400, 40)


def crash(host, disk):
    if not os.fork():
        raise_an_alarm_on_a_full_disk(host, disk)
        os._exit(0)
    assert os.wait()[1] == 0
    (disk / "filler").unlink()
    writer = host.start()
    assert (writer.store.state("pump", "memory"), writer.status().lost_readings, len(host.readings())) == (39, 400, 20)


def room_again(host, disk):
    raise_an_alarm_on_a_full_disk(host, disk)
    (disk / "filler").unlink()
    host.run(10)
    writer = host.start()
    assert (writer.status().lost_readings, len(host.readings())) == (0, 430)
    assert host.reasons()[-1] == "Storing has resumed."


@pytest.mark.parametrize("story", [clean_restart, crash, room_again])
def test_a_full_disk_keeps_events_and_open_alarms_and_counts_what_is_lost(tmp_path, story):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("this user may not make a mount namespace")
    script = 'mount -t tmpfs -o size=4m none "$0" && exec "$@" "$0"'
    command = ["unshare", "-rm", "sh", "-c", script, tmp_path, sys.executable, __file__, story.__name__]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])})


if __name__ == "__main__":
    with Host(Path(sys.argv[2], "data"), wall_s=time.time() - 3600) as simulated:
        globals()[sys.argv[1]](simulated, Path(sys.argv[2]))
