"""What the API does for a person, through the functions that the commands call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vibmon.learning import acceptance, teaching
from vibmon.learning.child import Child
from vibmon.store.database import Store, open_store
from vibmon.store.span import Span, parse_duration_s, parse_span
from vibmon.web.site import Site


@dataclass(frozen=True, kw_only=True)
class Order:
    machine: str | None = None
    sensor: str | None = None
    note: str = ""
    who: str = ""

    @property
    def remark(self) -> teaching.Remark:
        return teaching.Remark(self.note, self.who)

    def sensors(self, site: Site) -> list[str]:
        with open_store(site.folder) as store:
            return teaching.pick_sensors(store, self.sensor, self.machine)


@dataclass(frozen=True, kw_only=True)
class MaintenanceOrder(Order):
    length: str


@dataclass(frozen=True, kw_only=True)
class PeriodOrder(Order):
    since: str | None = None
    until: str | None = None
    confirmed: bool = False


def tell(action: Callable[[Store, Sequence[str], teaching.Remark], str], site: Site, order: Order) -> object:
    with open_store(site.folder) as store:
        return {"message": action(store, order.sensors(site), order.remark)}


def start_maintenance(site: Site, order: MaintenanceOrder) -> object:
    length_s = parse_duration_s(order.length)
    return tell(
        lambda store, sensors, remark: teaching.start_maintenance(store, sensors, length_s, remark), site, order
    )


# What follows loads Numba or matplotlib, so it runs in a child that takes their memory away with it.


def propose(site: Site, order: PeriodOrder) -> object:
    job = partial(acceptance.propose, site.folder, order.sensors(site), order.since or None, order.until)
    return Child(job).future.result()


def accept(site: Site, order: PeriodOrder) -> object:
    period = order.since or None, order.until
    job = partial(acceptance.accept, site.folder, order.sensors(site), *period, order.confirmed, order.remark)
    return {"message": Child(job).future.result()}


def report(site: Site, order: PeriodOrder) -> str:
    with open_store(site.folder) as store:
        sensors = order.sensors(site) if order.machine or order.sensor else store.configured_sensors()
    return Child(partial(_render, site.folder, sensors, parse_span(order.since, order.until))).future.result()


def _render(folder: Path, sensors: Sequence[str], span: Span) -> str:
    from vibmon.report.from_store import stored_subject
    from vibmon.report.page import render

    with open_store(folder) as store:
        return render([stored_subject(store, span, sensor, None) for sensor in sensors])
