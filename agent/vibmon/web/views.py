"""What the API tells. Each view takes the site and a typed query, and gives what is sent as JSON."""

import sys
import time
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta

from vibmon.analysis.outlook import stored_sensor
from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.overview import MachineStatus, Point, by_machine, headline
from vibmon.reading import AXIS_NAMES, iso_time
from vibmon.report import waveform as waveform_plots
from vibmon.report.spectra import band_spectra
from vibmon.report.summary import summarise
from vibmon.report.timelines import Timelines, announced, time_scale
from vibmon.report.trend import POINTS, stored_trend
from vibmon.report.windows import stored_blocks, stored_settings
from vibmon.store import history
from vibmon.store.database import Store, open_store
from vibmon.store.span import Span
from vibmon.store.waveforms import list_waveforms, load_waveform
from vibmon.web.site import Site

LATEST_S = 2**33  # the year 2242
Axis = Literal["x", "y", "z"]


@dataclass(frozen=True)
class Nothing:
    pass


@dataclass(frozen=True, kw_only=True)
class OfSensor:
    sensor: str


@dataclass(frozen=True, kw_only=True)
class Period(OfSensor):
    length_s: Annotated[float, Meta(ge=1, le=LATEST_S)] | None = None  # by default, all that is stored
    until_s: Annotated[float, Meta(ge=0, le=LATEST_S)] | None = None  # by default, now
    indexes: bool = False


@dataclass(frozen=True, kw_only=True)
class Last(OfSensor):
    limit: Annotated[int, Meta(ge=1, le=sys.maxsize)] = 100


@dataclass(frozen=True, kw_only=True)
class OfAxis(OfSensor):
    axis: Axis = "x"


@dataclass(frozen=True, kw_only=True)
class OfWaveform:
    id: int
    axis: Axis | None = None  # by default, the worst


def machines(site: Site, _: Nothing) -> object:
    return list(map(_machine, by_machine(site.status().points)))


def overview(site: Site, _: Nothing) -> object:
    status = site.status()
    listed = by_machine(status.points)
    words = headline(listed)
    if status.notices and not any(machine.todo for machine in listed):
        words = "No machine is known to need attention, but see the notice." if listed else "No machine is known."
    return {"headline": words, "notices": status.notices, "machines": list(map(_machine, listed))}


def _machine(machine: MachineStatus) -> object:
    points = list(map(_point, machine.points))
    return {
        "name": machine.name or machine.node,
        "node": machine.node,
        "condition": machine.condition,
        "verdict": machine.verdict,
        "headline": summarise(machine.worst).headline,
        "todo": machine.todo,
        "points": points,
    }


def _point(point: Point) -> object:
    known = point.known
    plain = ("sensor", "state", "condition", "zone", "reason", "finding", "advice", "reading")
    return {name: getattr(point, name) for name in plain} | {
        "seen": point.seen_s and iso_time(point.seen_s),
        "acknowledged": point.acknowledgement,
        "maintenance": known.maintenance,
        "learning": known.learning,
        "link": known.link,
        "last_event": known.event and known.event.time,
        "summary": summarise(point),
    }


def trends(site: Site, query: Period) -> object:
    now_s = time.time()
    until_s = min(query.until_s or now_s, now_s)
    since_s = max(until_s - (query.length_s or until_s), 0)
    span = Span(iso_time(since_s), iso_time(until_s))
    with open_store(site.folder) as store:
        sensor = store.pick_sensor(query.sensor)
        trend, settings = stored_trend(store, span, sensor, query.indexes, quick=True), stored_settings(store, sensor)
        blocks = list(stored_blocks(store, span, sensor, settings, POINTS)) if settings else []
        events, alerts = list(history.events(store, span, sensor)), _described(store, sensor).alerts
    plots = []
    if len(trend["at_s"]):
        since_s = since_s if query.length_s else float(trend["at_s"][0])
        timelines = Timelines(trend, events, time_scale(since_s, until_s), alerts)
        plots += [*timelines.verdicts(), *timelines.levels(blocks, settings)]
        plots += timelines.indexes() if query.indexes else ()
    return {"since": since_s, "until": until_s, "now": now_s, "plots": plots}


def spectrum(site: Site, query: OfSensor) -> object:
    live = next((one for one in site.live() or () if one.sensor == query.sensor), None)
    if not live or not live.spectrum or (live.link and live.link.fault):
        return []
    return list(band_spectra(live.spectrum, live.alarm.event.bands if live.alarm and live.alarm.event else ()))


def events(site: Site, query: Last) -> object:
    with open_store(site.folder) as store:
        stored = history.events(store, Span(), store.pick_sensor(query.sensor), newest_first=True)
        return [asdict(event) | {"announces": announced(event)} for event in islice(stored, query.limit)]


def waveforms(site: Site, query: OfSensor) -> object:
    with open_store(site.folder) as store:
        return list_waveforms(store, store.pick_sensor(query.sensor))[::-1]


def waveform(site: Site, query: OfWaveform) -> object:
    with open_store(site.folder) as store:
        stored = load_waveform(store, query.id)
        found = waveform_plots.DiagnosedWaveform.stored(store, stored, _described(store, stored.sensor))
    axis, diagnosis = AXIS_NAMES.index(query.axis) if query.axis else found.worst_axis, found.diagnosis
    if axis >= stored.axes:
        raise VibmonError(f"This waveform has no {query.axis} axis.")
    return {
        "axes": AXIS_NAMES[: stored.axes],
        "axis": AXIS_NAMES[axis],
        "summary": diagnosis.summary,
        "evidence": [line for line in diagnosis.evidence + diagnosis.limits if line not in diagnosis.summary],
        "plots": list(found.plots(axis)),
    }


def waterfall(site: Site, query: OfAxis) -> object:
    with open_store(site.folder) as store:
        entries = list_waveforms(store, store.pick_sensor(query.sensor))
        rpm = _described(store, query.sensor).machine.rpm
        return list(waveform_plots.waterfall(store, entries, AXIS_NAMES.index(query.axis), rpm))


def _described(store: Store, sensor: str) -> SensorConfig:
    return stored_sensor(store, sensor) or SensorConfig(port="")
