"""The row of speed.py for a small board's worst moment: a first start, and then all that can run at once."""

import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

from broker import Broker
from running import VIBMON, Daemon, Sensor, children, write_config
from speed_figures import RATE_HZ, SPEEDS_RPM, Figure, under
from stored import Host
from taught import Rig
from vibmon.daemon.warmup import pretrained_model
from vibmon.features.settings import FeatureSettings
from vibmon.sensors.simulator import NOMINAL_RPM

LEARNED_H = 23  # at 24 the daily training would already have been done
MOST_MIB = 380
MAPPING = re.compile(r"^\w+-\w+ (\S+ \S+ \S+ \d+).*?^Rss: +(\d+).*?^Anonymous: +(\d+)", re.M | re.S)


class SlowService(BaseHTTPRequestHandler):
    """It takes its time to answer, so that the process that delivers is there while the others are at their peak."""

    def do_POST(self) -> None:
        time.sleep(60)
        with suppress(OSError):
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)

    def log_message(self, *_: object) -> None:
        pass


def pss_mib(processes: dict[str, int]) -> dict[str, float]:
    """What their PSS would be with nothing else running: this script, for one, shares their libraries.

    So a mapped file's pages count once, as many as the process with most of them holds.
    """
    held_kib, files_kib = Counter(), Counter()
    for name, pid in processes.items():
        with suppress(OSError):  # it has just ended
            for place, resident, own in MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
                shared_kib = int(resident) - int(own)
                held_kib[name] += int(own) + max(shared_kib - files_kib[place], 0)
                files_kib[place] = max(files_kib[place], shared_kib)
    return {name: kib / 1024 for name, kib in held_kib.items()}


def family(name: str, pid: int) -> dict[str, int]:
    """A process and its children, by what they run."""
    found = {name: pid}
    for child in children(pid):
        with suppress(OSError, TypeError):
            module = re.search(r"(?:from|-m)[ \0]([\w.]+)", Path(f"/proc/{child}/cmdline").read_text())[1]
            found[f"{name}: {module}"] = child
    return found


def watch_a_day(folder: Path, hours: int) -> None:
    """Leaves the features of a fan that has run at three speeds, with the training still to come."""
    with Host(folder) as host:
        rig = Rig(host, FeatureSettings(RATE_HZ, 1.0, 3), "fan")
        host.wall_s = time.time() - 3600 * (hours + 1)
        rig.start(provisional_h=1000, running_h=1000)
        for stretch in range(6 * hours):
            rig.run(600, rpm=SPEEDS_RPM[stretch % len(SPEEDS_RPM)])
        rig.stop()


def life_cycle(scratch: Path, hours: int = LEARNED_H) -> Iterator[Figure]:
    """The fan's baseline is trained while the pump's alarm is being delivered and the page is being looked at."""
    folder = scratch / "data"
    watch_a_day(folder, hours)
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(scratch))
        service = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), SlowService))
        threading.Thread(target=service.serve_forever, daemon=True).start()
        stack.callback(service.shutdown)
        (urls := scratch / "urls").write_text(f"json://127.0.0.1:{service.server_port}/?rto=60\n")
        urls.chmod(0o600)
        pump = {"name": "pump", "port": scratch / "pump", "model": pretrained_model(), "machine": {"rpm": NOMINAL_RPM}}
        fan = {"name": "fan", "port": scratch / "fan", "rate_hz": RATE_HZ}
        stack.enter_context(Sensor(pump["port"], rate_hz=RATE_HZ)).change(outer_race=0.8)
        stack.enter_context(Sensor(fan["port"], rate_hz=RATE_HZ, seed=5))
        settings = {"mqtt": {"broker": broker.address}, "notify": {"urls_file": urls}}
        config = write_config(scratch / "vibmon.toml", pump, fan, **settings, learning={"provisional_h": 1000})

        command = [VIBMON, "serve", "--data-dir", folder, "--listen", "127.0.0.1:0"]
        page = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(page.terminate)
        address = re.search(r"http://[\d.:]+", page.stderr.readline())[0]
        daemon = Daemon(folder, "--config", config, environment={"NUMBA_CACHE_DIR": str(scratch / "empty")})
        daemon.start(ready=False)
        stack.callback(daemon.kill)
        peak: dict[str, float] = {}

        def measure() -> bool:
            now = pss_mib(family("daemon", daemon.process.pid) | family("serve", page.pid))
            if sum(now.values()) > sum(peak.values()):
                peak.clear()
                peak.update(now)
            time.sleep(0.1)
            return True

        daemon.wait_for(lambda: measure() and "READY=1" in daemon.told, 600)
        urlopen(f"{address}/api/machines").close()
        yield under("summed PSS while the kernels compile", sum(peak.values()), MOST_MIB, "MiB")
        daemon.wait_for(lambda: measure() and daemon.snapshots()["pump"]["notifications"]["waiting"], 120)
        write_config(config, pump, fan, **settings, learning={"days": 0, "running_h": hours / 2, "provisional_h": 1000})
        models = len(list(folder.glob("models/*.npz")))
        daemon.reload()
        daemon.wait_for(lambda: measure() and len(list(folder.glob("models/*.npz"))) > models, 600)
        yield under("while it trains, notifies and serves", sum(peak.values()), MOST_MIB, "MiB")
        yield from (Figure(f"  {name}", f"{mib:.0f} MiB") for name, mib in peak.items())
        daemon.stop()
