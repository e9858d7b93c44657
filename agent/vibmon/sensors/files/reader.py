"""The one way into a recording: finds its format, and settles its rate and unit from the file and the user."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.arrays import npy_source, wav_source
from vibmon.sensors.files.recording import Chunk, ReadOptions, Recording
from vibmon.sensors.files.source import Block, Source, warn
from vibmon.sensors.files.stored import NPY, PARQUET, WAV, StoredFile
from vibmon.sensors.files.timeline import UNITS_S, Pace, Timeline, agree, is_epoch, likely_unit, measure_pace
from vibmon.sensors.lines.names import MAX_AXES
from vibmon.sensors.scale import Scale, parse_zero, scale_advice
from vibmon.units import GRAVITY_TOLERANCE, gravity_unit, looks_biased, wrong_unit

LEVEL_SAMPLES = 4096  # enough to find gravity
JSON_DOCUMENT = re.compile(rb'"(protected|interval_ms)"\s*:|^(\xef\xbb\xbf)?\s*(\{\s*"payload"|\{\s*\n|\[\s*\{)')


@dataclass(frozen=True)
class Timing:
    rate_hz: float
    origin: str  # of the rate, in words
    pace: Pace | None = None  # of the time stamps, where they are used
    unit_s: float = 1.0
    start_s: float | None = None


def open_recording(path: Path, options: ReadOptions) -> Recording:
    """Read the start of a file, or of stdin if `path` is "-", and work out how to read the rest."""
    _check(options)
    file = StoredFile(path)
    with file.explained():
        source = _source(file, options.columns)
        first = next(source.blocks(), None)
        if first is None or not (whole := first.values[np.isfinite(first.values).all(axis=1)]).size:
            raise VibmonError(f"there are no samples in {', '.join(source.axes)}.")
        level = np.median(whole[:: 1 + len(whole) // LEVEL_SAMPLES].astype(float), axis=0)
        scale, unit = _scale(file.name, source, options, level)
        timing = _timing(file.name, source, options, first)

    def chunks() -> Iterator[Chunk]:
        timeline = timing.pace and Timeline(file.name, timing.pace, timing.unit_s, timing.rate_hz)
        count = 0
        with file.explained():
            for block in source.blocks():
                samples = scale.to_g_or_nan(block.values)
                if timeline and block.stamps is not None:
                    yield from timeline.chunks(samples, block.stamps)
                else:
                    yield Chunk(samples, count / timing.rate_hz)
                count += len(samples)

    return Recording(
        name=file.name,
        rate_hz=timing.rate_hz,
        axes=len(source.axes),
        chunks=chunks,
        start_s=timing.start_s,
        samples_hint=source.samples_hint,
        understood={"format": source.kind, "columns": ", ".join(source.axes), "unit": unit, "rate_from": timing.origin},
    )


def _check(options: ReadOptions) -> None:
    for name, value in (("--rate", options.rate_hz), ("--counts-per-g", options.counts_per_g)):
        if value is not None and not 1e-6 < value < 1e12:
            raise VibmonError(f"{name} must be a positive number of a likely size, not {value:g}.")
    if options.unit and options.counts_per_g:
        raise VibmonError("Give --unit or --counts-per-g, not both.")


def _source(file: StoredFile, columns: str | None) -> Source:
    """Each format's libraries are imported only for a file that needs them."""
    if file.start.startswith(NPY):
        return npy_source(file, columns)
    if file.start.startswith(WAV):
        return wav_source(file, columns)
    if file.start.startswith(PARQUET):
        from vibmon.sensors.files.parquet import parquet_source

        return parquet_source(file, columns)
    if JSON_DOCUMENT.search(file.start):
        from vibmon.sensors.files.edge_impulse import json_source

        return json_source(file, columns)
    from vibmon.sensors.files.text import text_source

    return text_source(file, columns)


def _scale(name: str, source: Source, options: ReadOptions, level: np.ndarray) -> tuple[Scale, str]:
    """The file's scale, and that in words. `level` is each axis's steady value."""
    given = Scale(options.unit, options.counts_per_g, parse_zero(options.zero))
    own = Scale(source.unit or source.default_unit, zero=given.zero)
    steady = level - given.zeros(len(level))
    if source.counts and not given.counts_per_g:
        raise VibmonError("the file holds a converter's counts. Give --counts-per-g.")
    if not (given.is_given or own.is_given):
        raise VibmonError(f"the file does not state its unit. {scale_advice(steady)}")

    def is_gravity(scale: Scale) -> bool:
        return abs(math.hypot(*steady) / scale.per_g - 1) <= GRAVITY_TOLERANCE

    scale = given if given.is_given else own
    if source.unit and scale.per_g != own.per_g:
        # A header can be wrong, but an option may also be meant for other files of the same command.
        scale = given if is_gravity(given) and not is_gravity(own) else own
        taken = f"{given}, which gravity bears out" if scale is given else own
        warn(name, f"the file states {source.unit} and the options say {given}. It is read as {taken}.")
    if fault := wrong_unit(steady / scale.per_g):
        if scale is own or (looks_biased(steady) and not scale.zero):
            raise VibmonError(f"{fault}. Give --unit or --counts-per-g{', and --zero' * looks_biased(steady)}.")
        warn(name, f"{fault}. Check --unit or --counts-per-g.")
    elif scale.unit and len(level) == MAX_AXES and not is_gravity(scale) and (likely := gravity_unit(steady)):
        warn(name, f"the unit may be wrong: if the samples hold gravity, they are in {likely}, not {scale.unit}.")
    return (
        scale,
        f"{scale}, {'from the options' if scale is given else 'from the file' if source.unit else 'by default'}",
    )


def _timing(name: str, source: Source, options: ReadOptions, first: Block) -> Timing:
    own = _by_stamps(name, source, options, first)
    if not own and source.rate_hz:
        own = Timing(source.rate_hz, "the file's header")
    if not options.rate_hz:
        if not own and not options.default_rate_hz:
            raise VibmonError("the file has neither usable time stamps nor a stated sample rate. Give --rate.")
        return own or Timing(options.default_rate_hz or 0, "the model")
    if not own:
        return Timing(options.rate_hz, "--rate")
    if not agree(own.rate_hz, options.rate_hz):
        raise VibmonError(
            f"--rate is {options.rate_hz:g} Hz, but going by {own.origin} the rate is {own.rate_hz:.5g} Hz. "
            "Leave out --rate or, if the file's clock is wrong, correct the file."
        )
    return Timing(options.rate_hz, f"--rate; {own.rate_hz:.6g} Hz by {own.origin}", own.pace, own.unit_s, own.start_s)


def _by_stamps(name: str, source: Source, options: ReadOptions, first: Block) -> Timing | None:
    if not source.clock or first.stamps is None or not (pace := measure_pace(first.stamps)):
        return None
    start = float(first.stamps[np.isfinite(first.stamps)][0])
    origin, unit_s = f"the time stamps in {source.clock.name!r}", source.clock.unit_s
    if not unit_s:
        expected_hz = source.rate_hz or options.rate_hz or options.default_rate_hz
        if pace.period == 1 and (given_hz := source.rate_hz or options.rate_hz) and not agree(given_hz, 1000):
            warn(name, f"{origin} rise by 1 a row, and are taken as row numbers, not as milliseconds.")
            return None
        if not (unit := likely_unit(pace, start, expected_hz)):
            warn(name, f"{origin} give no likely rate in s, ms, µs or ns, and are not used.")
            return None
        origin, unit_s = f"{origin} (taken as {unit})", UNITS_S[unit]
        rate_hz = 1 / (pace.period * unit_s)
        if unit != "s" and not is_epoch(start * unit_s) and not expected_hz:
            warn(name, f"{origin} give {rate_hz:.5g} Hz. If that is wrong, give --rate.")
    start_s = start * unit_s + (source.clock.epoch_s or 0)
    rate_hz = float(f"{1 / (pace.period * unit_s):.6g}")
    if pace.paused and not options.rate_hz:
        warn(name, f"{origin} come in bursts. They are read as one unbroken stream, at their mean of {rate_hz:g} Hz.")
    if source.rate_hz and not agree(rate_hz, source.rate_hz):
        warn(name, f"the header states {source.rate_hz:g} Hz, but {origin} give {rate_hz:g} Hz, which is used.")
    return Timing(rate_hz, origin, pace, unit_s, start_s if is_epoch(start_s) else None)
