"""A sensor and its host in words, as labelled lines: what `status`, `fleet` and `watch` show to people."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vibmon.overview import Point
from vibmon.reading import FLAGGED, Event, Reading, State
from vibmon.report.words import CAUSES, losses
from vibmon.snapshot import Acknowledgement, BrokerStatus, LinkQuality, NotifierStatus, Snapshot, StoreStatus
from vibmon.wording import duration

if TYPE_CHECKING:
    from vibmon.report.node import NodeStatus

Line = tuple[str, str]  # a label and its text
Draft = Iterator[tuple[str, str | None]]  # without text where there is nothing to say


def point_lines(point: Point) -> list[Line]:
    """All there is to say of a sensor."""
    return [
        *_said(_verdict(point)),
        *handover_lines(point),
        *_said(_measured(point)),
        *progress_lines(point),
    ]


def handover_lines(point: Point) -> list[Line]:
    """What is wrong, what to do, and what people have said."""
    return _said(_handover(point))


def progress_lines(point: Point) -> list[Line]:
    """The forecast, learning and the link."""
    return _said(_progress(point.known, point.online))


def node_lines(node: "NodeStatus") -> list[Line]:
    lines = [("daemon", str(node.daemon)), ("store", f"{node.folder}, {node.disk.size_mb} MB")]
    if node.broker and not node.broker.fault:
        lines.append(("broker", f"{node.broker.broker}, {'connected' if node.broker.connected else 'connecting'}"))
    if (notifier := node.notifications) and not notifier.fault:
        lines.append(("notify", f"services: {notifier.services}, messages waiting: {notifier.waiting:,}"))
    if node.disk.clock_unset:
        lines.append(("clock", "not synchronised; times are corrected if it is set"))
    return lines + trouble_lines(node.disk, node.broker, node.notifications)


def trouble_lines(disk: StoreStatus | None, broker: BrokerStatus | None, notifier: NotifierStatus | None) -> list[Line]:
    """What is wrong with the host."""
    return _said(_troubles(disk or StoreStatus(), broker or BrokerStatus(), notifier or NotifierStatus()))


def is_quiet(point: Point) -> bool:
    """Whether its numbers say it all."""
    known = point.known
    news = handover_lines(point) or known.learning or (known.forecast and known.forecast.likely_h is not None)
    return point.verdict in (State.OK, State.STOPPED) and not news


def _said(draft: Draft) -> list[Line]:
    return [(label, text) for label, text in draft if text]


def _verdict(point: Point) -> Draft:
    last = point.last_reading
    if point.reading:
        yield "state", point.state
    else:
        yield "state", f"{point.state}; {f'last reading {_when(last.time)}' if last else 'no reading yet'}"
    if last and last.condition and last.condition != point.state:
        yield "condition", f"{last.condition} (the last verdict)"


def _handover(point: Point) -> Draft:
    known = point.known
    alarm = known.alarm if point.condition in FLAGGED else None
    opened = alarm and alarm.event
    cause = (point.reading and point.reading.cause) or (opened and opened.cause)
    yield "fault", point.fault
    yield "cause", CAUSES.get(cause, cause) if cause else None
    if alarm:
        yield "raised", _dated(alarm.event)
        yield "worsened", _dated(alarm.worsened)
    yield "finding", point.finding
    yield "advice", point.advice
    if alarm:
        yield "waits for", alarm.waits_for
        yield "acknowledged", _acknowledged(point.acknowledgement)
    yield "note", _dated(known.note)
    if pause := known.maintenance:
        yield "maintenance", f"until {_when(pause.until)}" + (f": {pause.note}" if pause.note else "")
    yield "speed", known.speed_fault if point.online else None


def _acknowledged(seen: Acknowledgement | None) -> str:
    if not seen:
        return "not yet"
    stamp = ", ".join(filter(None, (seen.who and f"by {seen.who}", _when(seen.time)))) or "yes"
    return f"{stamp}: {seen.note}" if seen.note else stamp


def _measured(point: Point) -> Draft:
    known, reading = point.known, point.reading or Reading()
    if reading.health is not None and reading.severity is not None:
        yield "health", f"{reading.health:.2f}, severity {reading.severity:.2f} (1 warns, 2 alarms)"
    zone = f" (zone {point.zone})" if point.zone else ""
    levels = (
        (reading.velocity_mm_s, "{:.3g} mm/s" + zone),
        (reading.rms_g, "{:.3g} g RMS"),
        (reading.kurtosis, "kurtosis {:.1f}"),
        (reading.speed_rpm, "{:,.0f} rpm"),
    )
    yield "levels", ", ".join(words.format(value) for value, words in levels if value is not None)
    if known.run_h:
        yield "running", f"{duration(known.run_h * 3600)}, starts: {known.starts or 0:,}"
    if known.model:
        yield "model", f"{known.model}{' (provisional)' if known.learning else ''}"


def _progress(known: Snapshot, online: bool) -> Draft:
    yield "forecast", known.forecast.summary if known.forecast else None
    if learning := known.learning:
        share = "" if learning.share is None else f"{learning.share:.0%}: "
        yield "learning", f"{share}seen {learning.running_h:.2f} running hours in {learning.days:.1f} days"
        yield "waiting for", "; ".join(learning.waiting_for)
    if known.link and online:
        yield "link", _link(known.link)


def _link(link: LinkQuality) -> str:
    rate = f"{link.measured_rate_hz:,.0f} samples/s measured, " if link.measured_rate_hz else ""
    return rate + losses(link)


def _troubles(disk: StoreStatus, broker: BrokerStatus, notifier: NotifierStatus) -> Draft:
    yield "broker", broker.fault and f"{broker.broker}, {broker.fault}"
    yield "notify", notifier.fault and f"messages waiting: {notifier.waiting:,}. {notifier.fault}"
    yield "disk", disk.fault and f"not all can be stored: {disk.fault}"
    counts = (
        (disk.lost_readings, "lost", "readings could not be stored"),
        (disk.lost_others, "lost", "events, waveforms or blocks of features could not be stored"),
        (disk.dropped_unsent, "unsent", "readings were dropped before they reached the broker"),
        (notifier.dropped, "unsent", "notifications were dropped before they were delivered"),
    )
    yield from ((label, f"{count:,} {what}") for count, label, what in counts if count)


def _dated(event: Event | None) -> str | None:
    return ": ".join(filter(None, (_when(event.time), event.reason))) if event else None


def _when(time: str | None) -> str:
    """From the spelling that is stored: another node's may be any text, so it is cut and not parsed."""
    return f"{time[:19].replace('T', ' ')} UTC" if time else ""
