"""Listening to an unknown sensor, to find its baud rate, wire format and sample rate."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from vibmon.faults import FaultKind, SensorFault
from vibmon.sensors.links.port import BURST_S, LinkError, Port, on_network
from vibmon.sensors.links.rate import Point, punctual_slope
from vibmon.sensors.links.sharing import other_reader
from vibmon.sensors.links.silence import BOOT_S, Silence
from vibmon.sensors.scale import Scale
from vibmon.sensors.wires.frames import FramesParser
from vibmon.sensors.wires.parser import Parser, Samples
from vibmon.sensors.wires.text import TextParser, load_kernels
from vibmon.sensors.wires.witmotion import WitmotionParser

BAUDS = (921_600, 115_200, 460_800, 230_400, 9600, 57_600, 38_400, 19_200, 250_000, 500_000, 1_000_000, 2_000_000)
RETRIED_BAUDS = 3  # the first few may have been spent on the noise of a reset
TRY_S = 0.6  # at each baud rate
TRY_SLOWLY_S = 5.0  # where the bytes look right, but the sensor is slow to give enough of them
MEASURE_S = 3.0
POLL_S = 0.005
ENOUGH_SAMPLES = 3  # noise does not pass a checksum this often


@dataclass(frozen=True, kw_only=True)
class Heard:
    baud: int
    wire: str
    rate_hz: float
    bytes_per_s: float
    samples: Samples  # (samples, axes) as the wire gives them, unscaled, without the garbled ones
    bad_share: float = 0.0  # of the samples were garbled or lost
    stated: Scale | None = None  # what the sensor itself says of its scale
    columns: tuple[str, ...] = ()  # the axes' places on a line, where only gravity told them

    @property
    def round_rate_hz(self) -> float:
        """The rate without the digits that a few seconds cannot tell."""
        rounder = float(f"{self.rate_hz:.2g}")
        return rounder if math.isclose(rounder, self.rate_hz, rel_tol=0.005) else float(f"{self.rate_hz:.3g}")


def probe(name: str, bauds: Sequence[int] = BAUDS, columns: Sequence[str] = ()) -> Heard:
    """Try `bauds` in turn. Raises LinkError."""
    load_kernels()
    if thief := other_reader(name):
        raise LinkError(thief)
    bauds = bauds[:1] if on_network(name) else bauds
    speeds = "" if on_network(name) else f" at {', '.join(map(str, bauds))} baud"
    fix = "Check the baud rate between the sensor and its server." if on_network(name) else "Give its --baud."
    mismatch = f"the bytes are not `text`, `witmotion` or `frames`{speeds}. {fix}"
    with closing(Port(name, bauds[0])) as port:
        booted_at, silence = time.monotonic() + BOOT_S, Silence(name)
        for tries, baud in enumerate([*bauds, *bauds[:RETRIED_BAUDS]]):
            port.set_baud(baud)
            silence.end()
            parsers: dict[str, Parser] = {
                "frames": FramesParser(1.0),
                "witmotion": WitmotionParser(1.0),
                "text": TextParser(1.0, columns),
            }
            if wire := _recognise(port, parsers, silence, booted_at):
                return _measure(port, baud, wire, parsers[wire])
            refusal = parsers["witmotion"].refusal or parsers["text"].refusal
            if refusal or silence.is_text or (silence.is_total and not tries):
                break
        raise LinkError(silence.explain(time.monotonic(), refusal, mismatch))


def _listen(port: Port) -> Iterator[tuple[float, bytes]]:
    while True:
        time.sleep(POLL_S)
        data = port.read()
        yield time.monotonic(), data


def _recognise(port: Port, parsers: dict[str, Parser], silence: Silence, booted_at: float) -> str | None:
    """A board that is silent, or prints words, has until `booted_at` to send samples."""
    sound = dict.fromkeys(parsers, 0)
    began, first_at = time.monotonic(), math.inf
    for now, data in _listen(port):
        if data:
            first_at = min(first_at, now)
            silence.hear(now, data)
            for wire, parser in parsers.items():
                sound[wire] += len(_sound(parser.feed(data)))
                if sound[wire] >= ENOUGH_SAMPLES:
                    return wire
        if any(sound.values()) or silence.is_text:
            until = max(began + TRY_SLOWLY_S, booted_at)
        else:
            until = first_at + TRY_S if first_at < math.inf else max(began + TRY_S, booted_at)
        if now > until:
            break
    return None


def _measure(port: Port, baud: int, wire: str, parser: Parser) -> Heard:
    points: list[Point] = []
    parts: list[Samples] = []
    count = size_bytes = 0
    until = time.monotonic() + MEASURE_S + 2 * BURST_S * on_network(port.name)
    for now, data in _listen(port):
        size_bytes += len(data)
        if len(part := parser.feed(data)) and (not parts or part.shape[1] == parts[0].shape[1]):
            count += len(part)
            parts.append(_sound(part))
            points.append((now, count))
        if now > until:
            break
    if len(points) < 2 or not any(map(len, parts)):
        words = "the sensor sent a few samples and stopped. Check its power and program."
        raise LinkError(SensorFault(FaultKind.SILENT, f"{port.name}: {words}"))
    samples, rate_hz = np.concatenate(parts), punctual_slope(points)
    return Heard(
        baud=baud,
        wire=wire,
        rate_hz=rate_hz,
        bytes_per_s=rate_hz * size_bytes / count,
        samples=samples,
        bad_share=1 - len(samples) / count,
        stated=parser.stated,
        columns=parser.columns,
    )


def _sound(samples: Samples) -> Samples:
    return samples[np.isfinite(samples).all(axis=1)]
