"""What is known now of this host's machines, and of the fleet's."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vibmon.config import MqttConfig
from vibmon.daemon.live import live_snapshots
from vibmon.errors import VibmonError
from vibmon.mqtt.fleet import Fleet
from vibmon.overview import Point
from vibmon.report.node import DaemonState, node_status
from vibmon.report.status import trouble_lines
from vibmon.snapshot import Snapshot
from vibmon.store.database import open_store
from vibmon.store.folder import DATABASE

ASK_EVERY_S = 1.0  # however many pages are open, the daemon is asked no more often
RETRY_S = 5.0
DAEMON_NOTICES = {
    DaemonState.NOT_RUNNING: "The daemon is not running, so nothing watches this host's machines.",
    DaemonState.NOT_ANSWERING: "The daemon does not answer, so the state of this host's machines is unknown.",
}


@dataclass(frozen=True)
class SiteStatus:
    points: Sequence[Point] = ()
    notices: Sequence[str] = ()  # what keeps them from being current or complete


class FleetWatcher:
    """Follows a broker on a thread of its own."""

    def __init__(self, config: MqttConfig) -> None:
        self.status = SiteStatus(notices=["Connecting to the broker."])
        threading.Thread(target=self._follow, args=(config,), daemon=True).start()

    def _follow(self, config: MqttConfig) -> None:
        fleet = None
        while True:
            try:
                fleet = fleet or Fleet(config, live=True)
                fault = fleet.follow(ASK_EVERY_S)
            except VibmonError as error:
                fault = str(error)
            notices = [f"There is no news of the fleet: {fault}"] if fault else []
            self.status = SiteStatus(fleet.points() if fleet else (), notices)
            time.sleep(RETRY_S if fault else 0)


class Site:
    def __init__(self, folder: Path, broker: MqttConfig | None) -> None:
        self.folder = folder
        self._fleet = FleetWatcher(broker) if broker else None
        self._asking, self._asked_at = threading.Lock(), -ASK_EVERY_S
        self._live: Sequence[Snapshot] | None = None

    def live(self) -> Sequence[Snapshot] | None:
        with self._asking:
            if time.monotonic() - self._asked_at >= ASK_EVERY_S:
                self._live, self._asked_at = live_snapshots(self.folder), time.monotonic()
            return self._live

    def status(self) -> SiteStatus:
        own = self._own()
        if not self._fleet:
            return own
        fleet = self._fleet.status
        own_nodes = {point.known.broker.node for point in own.points if point.known.broker}
        others = (point for point in fleet.points if point.node not in own_nodes)
        return replace(own, points=[*own.points, *others], notices=[*own.notices, *fleet.notices])

    def _own(self) -> SiteStatus:
        if self._fleet and not (self.folder / DATABASE).exists():  # a host that only shows the fleet
            return SiteStatus()
        try:
            with open_store(self.folder) as store:
                node = node_status(store, self.live())
        except VibmonError as error:
            return SiteStatus(notices=[str(error)])
        faults = replace(node.disk, lost_readings=0, lost_others=0, dropped_unsent=0)  # old counts are no news
        notifier = node.notifications and replace(node.notifications, dropped=0)
        troubles = [f"{label.capitalize()}: {text}" for label, text in trouble_lines(faults, node.broker, notifier)]
        return SiteStatus(node.points, [*filter(None, [DAEMON_NOTICES.get(node.daemon)]), *troubles])
