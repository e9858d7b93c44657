"""One sensor's link: a source of bytes, a parser and a rate check, with whatever goes wrong as a typed fault."""

import logging
import math
import select
import time
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from vibmon.config import SensorConfig
from vibmon.errors import VibmonError
from vibmon.faults import FaultKind, SensorFault
from vibmon.sensors.links.port import BURST_S, LinkError, on_network
from vibmon.sensors.links.rate import RateMeter
from vibmon.sensors.links.reader import Reader
from vibmon.sensors.links.sharing import Lookout
from vibmon.sensors.links.silence import BOOT_S, Silence
from vibmon.sensors.links.source import LATEST_READY_S, Arrival, Failed, Source
from vibmon.sensors.wires import make_parser
from vibmon.sensors.wires.parser import NO_SAMPLES, Samples
from vibmon.sensors.wires.text import load_kernels
from vibmon.snapshot import LinkQuality
from vibmon.units import wrong_unit

SILENT_S = 3.0
SHORT_SHARE = 0.995  # lines of text vary in length, and a window must not wait on a guess that is too long
PAUSE_S = 0.5  # no sensor waits this long between samples
AFTER_STALL_S = 1.0  # what a stall lost shows only in the samples that follow the queued ones
MAX_HELD_SAMPLES = 1 << 19
THEFT_SIGNS = {FaultKind.SILENT, FaultKind.UNREADABLE, FaultKind.TOO_SLOW, FaultKind.WRONG_RATE}

log = logging.getLogger(__name__)


class Delivery(NamedTuple):
    """Samples, or else a fault, which is delivered again at each poll while it lasts."""

    at: float  # by `time.monotonic`, when the last sample arrived
    samples: Samples  # (samples, axes) in g
    after_gap: bool = False  # they do not follow from those before
    fault: SensorFault | None = None


class Link:
    """It goes by the times in its source's log, so a late `poll` gives what a punctual one would have given."""

    def __init__(self, sensor: SensorConfig, rate_hz: float, axes: int | None, reader: Reader) -> None:
        self.axes = axes
        self.fault: SensorFault | None = None  # its words stay the same while it lasts
        self._sensor, self._rate_hz, self._reader = sensor, rate_hz, reader
        self._parser = make_parser(sensor, axes)
        self._burst_s = BURST_S if on_network(sensor.port) else 0.0
        self._meter = RateMeter(rate_hz, self._burst_s)
        self._silence, self._lookout = Silence(sensor.port), Lookout(sensor.port)
        self._unparsed: list[bytes] = []
        self._held: list[Samples] = []
        self._deliveries: list[Delivery] = []
        self._broke = self._paused = False
        self._samples = self._given_up = self._chatter_seen = self._restarts_seen = 0
        self._sample_bytes = float(self._parser.bytes_per_sample)
        self._now = self._opened_at = self._bytes_at = self._samples_at = self._stalled_at = -math.inf
        if sensor.wire == "text":
            load_kernels()
        self._source = Source(sensor.port, sensor.baud, rate_hz * self._sample_bytes)
        reader.add(self._source)

    def poll(self) -> list[Delivery]:
        """All that has happened since the last call, in order. It never blocks."""
        if not self._source.ready:
            return []
        self._follow_source()
        if self.fault and not (self._deliveries and self._deliveries[-1].fault):
            self._deliveries.append(Delivery(self._now, NO_SAMPLES, fault=self.fault))
        deliveries, self._deliveries = self._deliveries, []
        return deliveries

    def wake_for(self, samples: int) -> None:
        """A caller with no use for fewer samples than this gets them in larger batches, which cost less."""
        self._source.want(max(SHORT_SHARE * samples - 1, 1) * self._sample_bytes if self._all_well() else 1)

    def forget_axes(self) -> None:
        """Accept however many axes the sensor sends next."""
        self.axes = None

    def quality(self) -> LinkQuality:
        counted, measured_hz = self._sensor.wire == "frames", self._meter.measured_hz
        return LinkQuality(
            fault=self.fault.message if self.fault else None,
            fault_kind=self.fault.kind if self.fault else None,
            samples=self._samples,
            garbled=self._parser.garbled,
            lost=self._given_up + (self._parser.lost if counted else self._meter.lost),
            lost_is_estimate=not counted,
            chatter=self._parser.chatter,
            measured_rate_hz=measured_hz and round(measured_hz, 1),
            bytes_per_s=0 if self.fault else round((measured_hz or 0) * self._sample_bytes),
        )

    def close(self) -> list[Delivery]:
        """The last samples, with those that were held back unless their rate looks wrong."""
        self._reader.remove(self._source)
        self._source.close(time.monotonic())
        self._follow_source()
        if self._held and self._meter.suspect:
            words = "%s: the last %d samples are not judged: they did not come at %g Hz. Play a recording in real time."
            log.warning(words, self._sensor.port, sum(map(len, self._held)), self._rate_hz)
        else:
            self._release()
        return [delivery for delivery in self._deliveries if not delivery.fault]

    def _all_well(self) -> bool:
        return self._meter.calm and not (self.fault or self._paused)

    def _follow_source(self) -> None:
        for entry in self._source.take():
            if isinstance(entry, Arrival):
                self._arrive(entry)
                continue
            self._parse()
            self._now = entry.at
            if isinstance(entry, Failed):
                if not self.fault:
                    self._release()
                self._fail(entry.fault)
            else:
                self._parser.reset()
                self._meter.restart()
                self._silence.end()
                self._opened_at = self._samples_at = entry.at
        self._parse()

    def _arrive(self, arrival: Arrival) -> None:
        if arrival.late:
            self._parse()
            self._meter.excuse()
            self._stalled_at = arrival.at
            if (away_s := arrival.at - self._now) > PAUSE_S:
                self._samples_at += away_s  # that was no silence of the sensor's
        self._now = arrival.at
        if arrival.data:
            self._unparsed.append(arrival.data)
            self._bytes_at = arrival.at
        if arrival.short and self._meter.confirmed and not self.fault:
            self._blame_host(self._parser.feed(arrival.data))
            self._unparsed.clear()
        elif not (arrival.data and self._all_well()) or arrival.at - self._samples_at > LATEST_READY_S:
            self._parse()
            self._mind_pause()

    def _parse(self) -> None:
        if not self._unparsed:
            return
        data, self._unparsed = b"".join(self._unparsed), []
        harm = self._parser.garbled + self._parser.lost
        samples = self._parser.feed(data)
        if not (len(samples) and self._all_well()):
            self._silence.hear(self._bytes_at, data)
        if len(samples):
            self._sample_bytes += (len(data) - self._sample_bytes * len(samples)) / max(len(samples), self._rate_hz)
            self._judge(samples, damaged=self._parser.garbled + self._parser.lost > harm)

    def _judge(self, samples: Samples, damaged: bool) -> None:
        """Pass on `samples` unless they show a fault."""
        port, parser, axes = self._sensor.port, self._parser, samples.shape[1]
        booted = self._paused and parser.chatter > self._chatter_seen and self._meter.confirmed and not self._burst_s
        was_reset, self._paused = booted or parser.restarts > self._restarts_seen, False
        self._chatter_seen, self._restarts_seen, self._samples_at = parser.chatter, parser.restarts, self._bytes_at
        if damaged and self._now - self._stalled_at < AFTER_STALL_S and self._meter.confirmed:
            self._blame_host(samples)
            return
        self._samples += len(samples)
        self._meter.add(self._bytes_at, len(samples))
        self.axes = self.axes or axes
        if axes != self.axes:
            fix = "Choose them with --columns, or learn this sensor afresh."
            words = f"wrong number of axes: the sensor sends {axes}, not {self.axes}. {fix}"
            self._fail(SensorFault(FaultKind.WRONG_AXES, f"{port}: {words}"))
        elif was_reset and (not self.fault or self.fault.kind is FaultKind.RESET):
            words = "the sensor was reset. If it happens again, check its power and cable."
            self._fail(SensorFault(FaultKind.RESET, f"{port}: {words}"))
            self._meter.restart()
        elif fault := self._meter.fault(port) or (self._lookout.look(self._now) if damaged else None):
            self._fail(fault)
        else:
            self._held.append(samples)
            if not self._meter.in_doubt or sum(map(len, self._held)) > MAX_HELD_SAMPLES:
                self._release()

    def _mind_pause(self) -> None:
        now, sensor = self._now, self._sensor
        self._paused = now - self._samples_at > PAUSE_S
        # The end of a burst, or of a recording that was pushed through the port. A few stray samples mend nothing.
        if self._paused and ((self._meter.confirmed and not self.fault) or sum(map(len, self._held)) >= self._rate_hz):
            self._release()
        if now - self._samples_at < max(SILENT_S, 2 * self._burst_s):
            return
        if now - self._opened_at < BOOT_S and not self._meter.confirmed and self._silence.may_be_booting(now):
            return
        speed = "" if self._burst_s else f" at {sensor.baud} baud"
        fix = "a wrong baud rate or wire format. `vibmon init` finds both."
        self._fail(self._silence.explain(now, self._parser.refusal, f"the bytes are not `{sensor.wire}`{speed}: {fix}"))
        self._meter.restart()

    def _blame_host(self, samples: Samples) -> None:
        """`samples` lie on both sides of what was lost, so they are given up too."""
        self._samples += len(samples)
        self._given_up += int(np.isfinite(samples).all(axis=1).sum())
        self._meter.add(self._now, len(samples))
        self._meter.excuse()
        words = (
            "samples were lost because this computer stalled, and did not read the port in time. The sensor is not "
            "at fault: look for a lack of memory, swapping or overheating."
        )
        self._fail(SensorFault(FaultKind.HOST_STALLED, f"{self._sensor.port}: {words}"))

    def _release(self) -> None:
        if self._held:
            samples = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
            self._deliveries.append(Delivery(self._samples_at, samples, self._broke))
            self._held, self.fault, self._broke = [], None, False
            self._silence.end()

    def _fail(self, fault: SensorFault) -> None:
        if fault.kind in THEFT_SIGNS:
            fault = self._lookout.look(self._now, afresh=not self.fault) or fault
        if not self.fault or fault.kind is not self.fault.kind:
            self.fault = fault
            self._deliveries.append(Delivery(self._now, NO_SAMPLES, fault=fault))
        self._held.clear()
        self._broke = True


def stream(sensor: SensorConfig, rate_hz: float) -> Generator[Samples, None, None]:
    """A sensor's samples for a caller with nothing else to do. The first fault ends it, as a VibmonError."""
    with closing(Reader()) as reader, closing(Link(sensor, rate_hz, None, reader)) as link:
        first = True
        while select.select([reader], [], []):
            reader.clear()
            for _, samples, _, fault in link.poll():
                if fault:
                    raise LinkError(fault)
                if first and (wrong := wrong_unit(np.ma.masked_invalid(samples).mean(axis=0).filled(0))):
                    raise VibmonError(f"{sensor.port}: {wrong}. Give --unit or --counts-per-g.")
                first = False
                yield samples
