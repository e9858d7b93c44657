"""`vibmon demo`, with and without its broker."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress

import pytest

from broker import wait_for


def read_until(demo, pattern):
    for line in demo.stdout:
        if found := re.search(pattern, line):
            return found
    pytest.fail(f"the demo ended before {pattern!r}")


def start(command, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "COLUMNS": "300"}
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, start_new_session=True)


def machines(page):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{page}api/machines") as answer,
    ):
        return json.load(answer)


def assert_left_nothing_running(demo):
    assert demo.wait(60) == 0
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)


def test_health_falls_and_the_suggested_commands_work(tmp_path, vibmon):
    with start([vibmon.path, "demo", "--seconds", "15"], tmp_path) as demo:
        subscribe = read_until(demo, r"mosquitto_sub -h 127.0.0.1 -p \d+")[0].split()
        page = read_until(demo, r"http://127.0.0.1:\d+/")[0]
        read_until(demo, r"% +ok ")
        listed = wait_for(lambda: machines(page))
        assert {machine["name"] for machine in listed} == {"Feed pump", "Exhaust fan", "Conveyor"}
        published = subprocess.check_output([*subscribe, "-t", "vibmon/demo/fan/reading", "-C", "1"], timeout=60)
        assert json.loads(published)["condition"] == "warning"
        read_until(demo, r"(WARNING|ALARM): .* Hz")
        data_dir = read_until(demo, r"vibmon history --data-dir (\S+)")[1]
        assert_left_nothing_running(demo)

    def stored(*words):
        return json.loads(vibmon(*words, "--data-dir", data_dir, "--format", "json").stdout)

    health = [reading["health"] for reading in stored("history", "--sensor", "pump-drive-end")]
    judged = [value for value in health if value is not None]
    assert judged[0] > 0.5 > judged[-1]
    assert len(stored("history", "--rollups", "--sensor", "fan")) >= 7 * 24 * 6
    assert {row["sensor"]: row["condition"] for row in stored("status")[1:]} == {
        "pump-free-end": "ok",
        "fan": "warning",
        "conveyor": "ok",
    }


def test_without_amqtt_it_says_how_to_get_a_broker_and_ends_on_ctrl_c(tmp_path):
    without_amqtt = "import sys; sys.modules['amqtt'] = None; from vibmon.cli import main; main()"
    with start([sys.executable, "-c", without_amqtt, "demo", "--seconds", "600"], tmp_path) as demo:
        read_until(demo, r"pip install '\.\[demo\]'")
        read_until(demo, r"% +ok ")
        os.killpg(demo.pid, signal.SIGINT)
        read_until(demo, "has ended")
        assert_left_nothing_running(demo)
