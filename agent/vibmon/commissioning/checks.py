"""What `vibmon doctor` looks at: each sensor, and then the node."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vibmon.commissioning.findings import Finding, Result
from vibmon.commissioning.ports import device_of, find_ports
from vibmon.commissioning.sensor_checks import check_sensor
from vibmon.config import Config
from vibmon.daemon.live import live_snapshots
from vibmon.errors import VibmonError
from vibmon.mqtt.check import check_broker
from vibmon.mqtt.topics import node_name
from vibmon.notify.check import check_urls
from vibmon.notify.urls import read_urls
from vibmon.reading import iso_time
from vibmon.snapshot import Snapshot
from vibmon.store.clock import Clock
from vibmon.store.database import open_store
from vibmon.store.folder import DATABASE, NODE_ID, node_id

LEAST_FREE_MB = 50
SENSORS_AT_ONCE = 8  # each takes seconds of listening, and more at once could disturb the timing


def examine(config: Config, folder: Path, send_test: bool) -> Iterator[Finding]:
    """With `send_test`, each notification service gets a message."""
    snapshots = live_snapshots(folder) or []
    live = {device_of(snapshot.port): snapshot for snapshot in snapshots}
    if not config.sensor:
        names = ", ".join(port.device for port in find_ports()) or "none"
        yield Finding("sensor", Result.PROBLEM, f"None is configured. Run `vibmon init`. Serial ports here: {names}.")
    with ThreadPoolExecutor(SENSORS_AT_ONCE) as pool:
        for findings in pool.map(lambda sensor: check_sensor(sensor, live.get(device_of(sensor.port))), config.sensor):
            yield from findings
    yield broker(config, folder)
    yield Finding("notifications", *_notifications(config, snapshots, send_test))
    yield Finding("disk", *_disk(config, folder, snapshots))
    yield Finding("clock", *_clock())


def broker(config: Config, folder: Path) -> Finding:
    if not config.mqtt.broker:
        return Finding("broker", Result.OK, "None is configured.")
    # Brokers often grant topics by node, so try the real name where there is one yet.
    node = node_name(config.node, node_id(folder) if os.access(folder / NODE_ID, os.R_OK) else "new")
    try:
        checked = check_broker(config.mqtt, node)
    except VibmonError as error:
        return Finding("broker", Result.PROBLEM, str(error))
    words = " ".join((f"{checked.description}.", *checked.caveats))
    return Finding("broker", Result.ADVICE if checked.caveats else Result.OK, words)


def _notifications(config: Config, snapshots: Sequence[Snapshot], send_test: bool) -> tuple[Result, str]:
    if not config.notify.urls_file:
        words = "None are set up, so an alarm reaches no phone or inbox. `vibmon init --notify` sets them up."
        return Result.PROBLEM if send_test else Result.ADVICE, words
    try:
        services = check_urls(read_urls(config.notify.urls_file), send_test)
    except VibmonError as error:
        return Result.PROBLEM, str(error)
    if send_test:
        return Result.OK, f"{services}: a test was delivered."
    if snapshots and (status := snapshots[0].notifications) and status.fault:
        return Result.PROBLEM, status.fault
    return Result.OK, f"{services}. `vibmon doctor --test-notification` sends a test."


def _disk(config: Config, folder: Path, snapshots: Sequence[Snapshot]) -> tuple[Result, str]:
    if snapshots and (disk := snapshots[0].disk) and disk.fault:
        return Result.PROBLEM, disk.fault
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.access(path, os.F_OK))
    if not snapshots and not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        return Result.PROBLEM, f"This user cannot write to {existing}. Run as its owner, or give another --data-dir."
    used_mb = 0.0
    if os.access(folder / DATABASE, os.F_OK):
        used_mb = (folder / DATABASE).stat().st_size / 1e6
        try:
            with open_store(folder) as store:
                store.sensors()
        except VibmonError as error:
            return Result.PROBLEM, str(error)
    free_mb = shutil.disk_usage(existing).free / 1e6
    words = f"{folder}: {used_mb:,.0f} MB used of a cap of {config.storage.max_mb:,.0f}, and {free_mb:,.0f} MB free."
    if free_mb < max(config.storage.max_mb - used_mb, LEAST_FREE_MB):
        result = Result.PROBLEM if free_mb < LEAST_FREE_MB else Result.ADVICE
        return result, f"{words} Free some space, or lower `max_mb` under [storage]."
    return Result.OK, words


def _clock() -> tuple[Result, str]:
    now = iso_time(time.time())
    if Clock(None).unset:
        fix = "Connect the network and run `sudo timedatectl set-ntp true`; times are then corrected."
        return Result.ADVICE, f"It reads {now} and is not yet set. {fix}"
    return Result.OK, now
