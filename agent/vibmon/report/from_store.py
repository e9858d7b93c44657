"""A sensor's history, gathered for the report."""

import time
from collections.abc import Iterator
from dataclasses import replace

from vibmon.analysis.outlook import stored_forecast, stored_sensor
from vibmon.config import SensorConfig
from vibmon.overview import SILENT_S
from vibmon.reading import Reading, epoch_s
from vibmon.report.maps import stored_model
from vibmon.report.node import node_status
from vibmon.report.status import trouble_lines
from vibmon.report.subject import Subject, after, as_of
from vibmon.report.summary import Fact
from vibmon.report.trend import POINTS, stored_trend
from vibmon.report.waveform import DiagnosedWaveform, waterfall
from vibmon.report.windows import stored_blocks
from vibmon.report.words import moment
from vibmon.snapshot import Snapshot
from vibmon.store import history
from vibmon.store.database import Store
from vibmon.store.span import Span
from vibmon.store.waveforms import list_waveforms, load_waveform


def stored_subject(store: Store, span: Span, sensor: str, described: SensorConfig | None) -> Subject:
    """The verdict is the one at the end of `span`. `described` takes the place of the daemon's configuration."""
    until_s = None if span.until == Span.until else epoch_s(span.until)
    described = described or stored_sensor(store, sensor) or SensorConfig(port="")
    node = node_status(store, None, [sensor])
    known, events = node.points[0].known, list(history.events(store, Span(until=span.until), sensor))
    if until_s is not None:
        bare = Snapshot(sensor=sensor, time=span.until, machine=known.machine)
        known = after(bare, history.last_before(store, sensor, span.until), events)
    known = replace(
        known,
        machine=described.machine.name or known.machine,
        iso_class=described.alerts.iso_class or known.iso_class,
        forecast=stored_forecast(store, sensor, until_s),
    )
    trend = stored_trend(store, span, sensor)
    model, settings = stored_model(store, sensor)
    blocks = list(stored_blocks(store, span, sensor, settings, POINTS)) if settings else []
    entries = list_waveforms(store, sensor, span)
    evidence = DiagnosedWaveform.stored(store, load_waveform(store, entries[-1].id), described) if entries else None
    seen_s = node.points[0].seen_s
    stale_s = seen_s if until_s is None and seen_s is not None and time.time() - seen_s > SILENT_S else None
    notices = [] if until_s is None else list(_past_notices(known.reading, len(trend["at_s"]) > 0))
    if stale_s is not None:
        notices.append(f"This is not current: nothing has been stored since {moment(stale_s)} UTC.")
    return Subject(
        point=as_of(known, evidence) if known.reading else replace(as_of(known), seen_s=None),
        dated=True,
        alerts=described.alerts,
        trend=trend,
        events=[event for event in events if event.time and event.time >= span.since],
        blocks=blocks,
        newest=blocks[-1] if blocks else None,
        settings=settings,
        model=model,
        evidence=evidence,
        diagnosed=f"From the waveform kept at {moment(epoch_s(entries[-1].time))} UTC."
        if entries
        else "A waveform is kept each day of running and at each warning or alarm, and this period has none.",
        waterfall=list(waterfall(store, entries, evidence.worst_axis, described.machine.rpm)) if evidence else (),
        stale=stale_s is not None,
        notices=notices,
        quality=[Fact(label.capitalize(), text) for label, text in trouble_lines(node.disk, None, None)],
    )


def _past_notices(reading: Reading | None, has_history: bool) -> Iterator[str]:
    if reading:
        yield "This is the verdict at the end of the period. The baseline and the clusters are today's."
    elif has_history:
        yield "Only roll-ups remain of this period. The events below give its verdicts."
