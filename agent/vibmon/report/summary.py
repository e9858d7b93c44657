"""One measuring point in words and figures, as the report and the web page both show it."""

from collections.abc import Iterator
from dataclasses import dataclass

from vibmon.overview import NoNews, Point
from vibmon.reading import FLAGGED, Reading, State
from vibmon.report.words import CAUSES, losses
from vibmon.snapshot import Snapshot

WORDS: dict[State | NoNews, tuple[str, str]] = {
    State.STOPPED: ("Stopped", "The machine stands still, so there is nothing to judge."),
    State.OK: ("Healthy", "The machine vibrates as it did when it was learned."),
    State.LEARNING: ("Learning", "vibmon is learning how this machine normally runs, and gives no verdict yet."),
    State.UNFAMILIAR: ("Unfamiliar", "The machine runs in a way that was never learned."),
    State.SENSOR_FAULT: ("Sensor fault", "The sensor's samples cannot be trusted."),
    State.WARNING: ("Warning", "The machine vibrates differently from its baseline."),
    State.ALARM: ("Alarm", "The machine vibrates very differently from its baseline."),
    NoNews.OFFLINE: ("Not watched", "No daemon answers for this sensor, so its state is unknown."),
    NoNews.SILENT: ("No news", "The last reading is old, so the state is unknown."),
    NoNews.UNKNOWN: ("No news", "Nothing readable has come from this sensor."),
    NoNews.STARTING: ("No readings", "There is no reading for this sensor yet."),
}


@dataclass(frozen=True)
class Fact:
    label: str
    text: str = ""
    time: str | None = None  # apart from the text, so that a browser can show it in its own zone
    brief: bool = False  # also shown in a list of machines


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    unit: str
    brief: bool = False


@dataclass(frozen=True)
class Summary:
    verdict: State | NoNews
    headline: str
    explanation: str
    facts: tuple[Fact, ...]
    notices: tuple[str, ...]  # what a reader must know to trust the verdict
    tiles: tuple[Tile, ...]  # the present levels
    learning: tuple[Fact, ...]
    link: tuple[Fact, ...]


def summarise(point: Point) -> Summary:
    headline, meaning = WORDS[point.verdict]
    known = point.known
    return Summary(
        point.verdict,
        headline,
        point.reason or meaning,
        tuple(_facts(point, known)),
        tuple(_notices(point)),
        tuple(_tiles(point.reading or Reading(), point.zone)),
        tuple(_learning(known)),
        tuple(_link(known)),
    )


def _facts(point: Point, known: Snapshot) -> Iterator[Fact]:
    if point.reading and point.reading.cause and point.verdict not in FLAGGED:
        yield Fact("Cause", CAUSES[point.reading.cause], brief=True)
    if finding := point.finding:
        yield Fact("Finding", finding[0].upper() + finding[1:], brief=True)
    if point.verdict in FLAGGED and (alarm := known.alarm):
        if alarm.event:
            yield Fact("Since", time=alarm.event.time)
        if alarm.worsened:
            yield Fact("Worsened", alarm.worsened.reason, alarm.worsened.time)
        if alarm.waits_for:
            yield Fact("Waits for", alarm.waits_for)
    if known.forecast and known.forecast.likely_h is not None:
        yield Fact("Forecast", known.forecast.summary, brief=True)
    if seen := point.acknowledgement:
        yield Fact(
            "Acknowledged",
            f"{seen.note or 'yes'} ({seen.who})" if seen.who else seen.note or "yes",
            seen.time,
            brief=True,
        )
    if known.note:
        yield Fact("Note", known.note.reason, known.note.time, brief=True)
    if pause := known.maintenance:
        yield Fact("Maintenance", "alarms are suspended" + (f" ({pause.note})" if pause.note else ""), brief=True)
        yield Fact("Until", time=pause.until)
    if known.learning and known.learning.share is not None:
        yield Fact("Learning", f"{known.learning.share:.0%} done", brief=True)
    if not point.reading and point.last_reading:
        yield Fact("Last reading", time=point.last_reading.time)


def _notices(point: Point) -> Iterator[str]:
    if point.state != point.verdict:
        yield f"{point.fault or WORDS[point.state][1]} The {point.verdict} stays open."
    if reading := point.reading:
        if reading.provisional:
            yield "The verdict is provisional, since learning has not ended."
        if reading.clock_unset:
            yield "The host's clock is not set, so the times may be wrong."
        if point.known.speed_fault:
            yield point.known.speed_fault


def _tiles(reading: Reading, zone: str | None) -> Iterator[Tile]:
    tiles = (
        ("Velocity", reading.velocity_mm_s, ",.2f", f"mm/s, zone {zone}" if zone else "mm/s"),
        ("Severity", reading.severity, ",.2f", "1 warns, 2 alarms"),
        ("Health", reading.health, ".2f", "of 1"),
        ("Acceleration", reading.rms_g, ".3f", "g RMS"),
        ("Kurtosis", reading.kurtosis, ".1f", "3 is plain noise"),
        ("Speed", reading.speed_rpm, ",.0f", "rpm"),
    )
    for label, value, form, unit in tiles:
        if value is not None:
            yield Tile(label, format(value, form), unit, brief=label in ("Velocity", "Severity"))


def _learning(known: Snapshot) -> Iterator[Fact]:
    if progress := known.learning:
        yield Fact("Seen", f"{progress.running_h:.2f} running hours in {progress.days:.1f} days")
        if progress.waiting_for:
            yield Fact("Waits for", "; ".join(progress.waiting_for))
    if known.model:
        yield Fact("Baseline", f"Model {known.model}, {'provisional' if progress else 'complete'}")
    if known.run_h:
        yield Fact("Run time", f"{known.run_h:,.1f} h")
        yield Fact("Starts", f"{known.starts or 0:,}")


def _link(known: Snapshot) -> Iterator[Fact]:
    if known.port:
        yield Fact("Port", known.port)
    if link := known.link:
        yield Fact("Samples", f"{link.samples:,} since the daemon started")
        yield Fact("Losses", losses(link))
        if link.measured_rate_hz and known.rate_hz:
            yield Fact("Rate", f"{link.measured_rate_hz:,.1f} Hz measured, {known.rate_hz:,g} Hz nominal")
        if link.fault:
            yield Fact("Fault", link.fault)
