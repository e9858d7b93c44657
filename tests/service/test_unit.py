"""The unit and the installer, as far as they can be checked without booting: `make test-installer` does the rest."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNIT = ROOT / "systemd/vibmon.service"
WEB_UNIT = ROOT / "systemd/vibmon-web.service"


def run(*words):
    return subprocess.run(words, capture_output=True, text=True)


@pytest.mark.parametrize("source", [UNIT, WEB_UNIT], ids=lambda path: path.name)
def test_systemd_has_nothing_to_say_about_the_unit(tmp_path, vibmon, source):
    unit = tmp_path / source.name
    unit.write_text(source.read_text().replace("/opt/vibmon/current/bin/vibmon", str(vibmon.path)))
    done = run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(("unit", "hides_ports"), [(UNIT, False), (WEB_UNIT, True)], ids=["daemon", "page"])
def test_the_exposure_is_at_most_2_5_and_numba_and_the_network_are_left_alone(unit, hides_ports):
    done = run("systemd-analyze", "security", "--offline=true", "--threshold=25", "--json=short", unit)
    assert done.returncode == 0, done.stdout
    switched_on = {check["json_field"]: check["set"] for check in json.loads(done.stdout)}
    assert switched_on["PrivateDevices"] == switched_on["ProtectClock"] == hides_ports
    needed = ("MemoryDenyWriteExecute", "PrivateNetwork", "IPAddressDeny", "RestrictAddressFamilies_AF_INET_INET6")
    assert not any(switched_on[name] for name in needed)


def test_a_wrong_configuration_ends_with_the_status_that_stops_restarts(tmp_path, vibmon):
    (tmp_path / "vibmon.toml").write_text(
        '[mqtt]\nbroker = "mqtt://127.0.0.1"\n[[sensor]]\nport = "none"\nrate_hz = 1000\n'
    )
    done = vibmon("run", "--config", tmp_path / "vibmon.toml", "--data-dir", tmp_path, fails=True)
    assert f"\nRestartPreventExitStatus={done.returncode}\n" in UNIT.read_text()


def test_the_scripts_pass_shellcheck():
    done = run("shellcheck", *ROOT.glob("systemd/*.sh"), *ROOT.glob("tests/service/*.sh"))
    assert done.returncode == 0, done.stdout
