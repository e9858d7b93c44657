"""From a failing motor to a webhook and a mailbox, through the installed command and with no broker."""

import zipfile
from contextlib import suppress
from pathlib import Path

from inboxes import SECRET, MailServer, Webhook
from running import Daemon, Sensor, write_config
from vibmon.daemon.warmup import pretrained_model
from vibmon.monitor.model import Model
from vibmon.sensors.simulator import BPFI, BPFO, NOMINAL_RPM


def children_of(pid):
    """Their command lines and environments."""
    shown = b""
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                shown += b"".join(Path(f"/proc/{child}/{part}").read_bytes() for part in ("cmdline", "environ"))
    return shown


def test_an_alarm_waits_out_an_outage_and_a_kill_and_no_url_gets_out(tmp_path, vibmon):
    port, data = tmp_path / "port", tmp_path / "data"
    machine = {"name": "Feed", "rpm": NOMINAL_RPM, "bpfo": BPFO, "bpfi": BPFI}
    sensor = {"name": "front", "port": port, "model": pretrained_model(), "machine": machine}
    config = write_config(tmp_path / "vibmon.toml", sensor, notify={"urls_file": "urls"})
    daemon, rate_hz = Daemon(data, "--config", config), Model.load(pretrained_model()).settings.rate_hz

    def shown():
        return daemon.snapshots()["front"]

    with Webhook() as hook, MailServer() as mail, Sensor(port, rate_hz=rate_hz) as motor:
        (tmp_path / "urls").write_text(f"{hook.url}\n{mail.url}\n")
        hook.status = 503
        hook.answering.clear()
        with daemon:
            daemon.wait_for(lambda: (shown()["reading"] or {}).get("state") == "ok")
            motor.change(outer_race=1)
            daemon.wait_for(lambda: hook.attempts and mail.messages)
            stalled_at, children = shown()["reading"]["time"], daemon.wait_for(lambda: children_of(daemon.process.pid))
            daemon.wait_for(lambda: shown()["reading"]["time"] > stalled_at)
            hook.answering.set()
            daemon.wait_for(lambda: "Feed (front): alarm" in mail.titles)
            daemon.wait_for(lambda: "URL 1 (JSON)" in daemon.log and not children_of(daemon.process.pid))
            status = vibmon("status", "--data-dir", data).stdout
            vibmon("backup", tmp_path / "backup.zip", "--data-dir", data)
            log = daemon.log
        hook.status = 200
        with daemon:
            daemon.wait_for(lambda: "Feed (front): alarm" in hook.titles)
            motor.change(outer_race=0)
            daemon.wait_for(lambda: shown()["reading"] and shown()["reading"]["condition"] == "alarm")
            motor.unplug()
            vibmon("resolve", "--data-dir", data, "--note", "New bearing")
            daemon.wait_for(lambda: hook.titles[-1] == mail.titles[-1] == "Feed (front): the alarm is over")
            daemon.stop()

    assert hook.titles == mail.titles and hook.titles.count("Feed (front): alarm") == 1
    told = "\n".join(message["message"] for message in hook.messages)
    assert all(words in told for words in ("Finding: ", "outer", "Advice: ", "New bearing")), told
    assert "URL 1 (JSON)" in status and b"vibmon.notify.services" in children
    with zipfile.ZipFile(tmp_path / "backup.zip") as backup:
        stored = [*map(backup.read, backup.namelist()), *(path.read_bytes() for path in data.glob("vibmon.db*"))]
    assert not any(SECRET.encode() in place for place in (*stored, children, (status + log + daemon.log).encode()))
