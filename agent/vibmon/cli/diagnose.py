"""`vibmon diagnose`: which part is at fault."""

import shutil
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vibmon.cli.options import (
    ColumnsOption,
    ConfigOption,
    CountsOption,
    DataDirOption,
    FormatOption,
    RateOption,
    SensorOption,
    SinceOption,
    UnitOption,
    UntilOption,
    ZeroOption,
)
from vibmon.cli.output import Format, print_record, say, table_cell
from vibmon.errors import VibmonError

if TYPE_CHECKING:
    import numpy as np

    from vibmon.analysis.diagnosis import Baseline, Diagnosis
    from vibmon.config import SensorConfig
    from vibmon.sensors.files import ReadOptions
    from vibmon.store.database import Store
    from vibmon.store.records import Waveform
    from vibmon.store.span import Span


def _machine_option(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="The machine (overrides the configuration)")


def diagnose(
    file: Annotated[Path | None, typer.Argument(help="A recording. Without one, the last alarm's waveform.")] = None,
    now: Annotated[bool, typer.Option("--now", help="Take the last seconds from the running daemon.")] = False,
    waveform: Annotated[int | None, typer.Option(help="A stored waveform, by its id in `vibmon waveforms`.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="A recording of the same sensor when all was well.")] = None,
    rpm: Annotated[float | None, _machine_option("Shaft speed, to within 6%; on a drive, the highest.")] = None,
    min_rpm: Annotated[float | None, _machine_option("The lowest speed on a drive; the speed is then found.")] = None,
    bpfo: Annotated[float | None, _machine_option("Outer race order, as a multiple of shaft speed.")] = None,
    bpfi: Annotated[float | None, _machine_option("Inner race order.")] = None,
    bsf: Annotated[float | None, _machine_option("Ball spin order, not doubled.")] = None,
    ftf: Annotated[float | None, _machine_option("Cage order.")] = None,
    balls: Annotated[int | None, _machine_option("Number of rolling elements, in place of the orders.")] = None,
    ball_diameter_mm: Annotated[float | None, _machine_option("Their diameter.")] = None,
    pitch_diameter_mm: Annotated[float | None, _machine_option("Diameter of the circle through their centres.")] = None,
    contact_angle_deg: Annotated[float | None, _machine_option("Contact angle; 0 unless given.")] = None,
    gear_teeth: Annotated[int | None, _machine_option("Teeth of the gear on this shaft.")] = None,
    iso_class: Annotated[
        str | None, _machine_option("ISO 20816-3 class: medium-rigid, medium-flexible, large-rigid or large-flexible.")
    ] = None,
    rate: RateOption = None,
    unit: UnitOption = None,
    counts_per_g: CountsOption = None,
    zero: ZeroOption = None,
    columns: ColumnsOption = None,
    config: ConfigOption = None,
    sensor: SensorOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    data_dir: DataDirOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Name the part at fault in a recording or an alarm: bearing, shaft or gear.

    Example: vibmon diagnose pump.csv --rpm 1480 --baseline pump-when-new.csv
    """
    from vibmon.analysis import diagnosis, outlook
    from vibmon.config import configured_sensor
    from vibmon.sensors.files import ReadOptions
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_span

    if bool(file) + now + (waveform is not None) > 1:
        raise VibmonError("Give one of a recording, --now and --waveform.")
    given = {"rpm": rpm, "min_rpm": min_rpm, "bpfo": bpfo, "bpfi": bpfi, "bsf": bsf, "ftf": ftf, "balls": balls}
    given |= {"ball_diameter_mm": ball_diameter_mm, "pitch_diameter_mm": pitch_diameter_mm}
    given |= {"contact_angle_deg": contact_angle_deg, "gear_teeth": gear_teeth}
    known = configured_sensor(config, sensor) if config else None
    options = ReadOptions(rate, unit, counts_per_g, columns, known.rate_hz if known else None, zero=zero)
    if file:
        described = _described(known, given, iso_class)
        samples, rate_hz = _stretch(file, options, described, "Seconds")
        healthy = _baseline(baseline, options, described) if baseline else None
        found = diagnosis.diagnose(samples, rate_hz, described.machine, described.alerts.iso_class, baseline=healthy)
    else:
        with open_store(data_dir) as store:
            taken = _waveform(store, known.name if known else sensor, parse_span(since, until), now, waveform)
            described = _described(known or outlook.stored_sensor(store, taken.sensor), given, iso_class)
            say(f"The waveform of {table_cell(taken.sensor)} at {taken.time}:")
            if rpm or min_rpm:
                taken = replace(taken, speed_rpm=None)
            if baseline:
                found = outlook.diagnose_waveform(taken, described, _baseline(baseline, options, described))
            else:
                found = outlook.diagnose_stored(store, taken, described)
    _print(found, form)


def _described(known: "SensorConfig | None", given: Mapping[str, object], iso_class: str | None) -> "SensorConfig":
    from vibmon.config import validate

    machine = (known.machine.model_dump() if known else {}) | {k: v for k, v in given.items() if v is not None}
    if given["rpm"] and not given["min_rpm"]:  # the speed at the time, even of a machine on a drive
        machine["min_rpm"] = None
    machine |= {"speed_topic": None, "speed_field": None}
    alerts = {"iso_class": iso_class or (known and known.alerts.iso_class)}
    return validate({"sensor": [{"port": "-", "machine": machine, "alerts": alerts}]}, "the options").sensor[0]


def _baseline(file: Path, options: "ReadOptions", sensor: "SensorConfig") -> "Baseline":
    from vibmon.analysis.diagnosis import Baseline

    return Baseline(*_stretch(file, options, sensor, "Baseline: seconds"))


def _stretch(file: Path, options: "ReadOptions", sensor: "SensorConfig", label: str) -> tuple["np.ndarray", float]:
    from vibmon.analysis.diagnosis import useful_s
    from vibmon.analysis.diagnosis.stretch import roughest_stretch
    from vibmon.sensors.files import open_recording

    recording = open_recording(file, options)
    stretch = roughest_stretch(recording, useful_s(recording.rate_hz, sensor.machine))
    end_s = stretch.offset_s + len(stretch.samples) / recording.rate_hz
    say(f"{label} {stretch.offset_s:.1f} to {end_s:.1f} of {table_cell(recording.name)}, where it shakes hardest.")
    return stretch.samples, recording.rate_hz


def _waveform(store: "Store", sensor: str | None, span: "Span", now: bool, number: int | None) -> "Waveform":
    from vibmon.store.records import WaveformKind
    from vibmon.store.span import Span
    from vibmon.store.waveforms import list_waveforms, load_waveform

    if number is not None:
        return load_waveform(store, number)
    sensor = store.pick_sensor(sensor)
    if now:
        from vibmon.daemon.live import live_waveform

        return live_waveform(store.folder, sensor)
    if alarms := list_waveforms(store, sensor, span, WaveformKind.ALARM):
        return load_waveform(store, alarms[-1].id)
    when = "" if span == Span() else " in that time"
    raise VibmonError(
        f"{sensor} has no stored alarm{when}. "
        "--now takes a waveform from the daemon, and `vibmon waveforms` lists the others."
    )


def _print(found: "Diagnosis", form: Format) -> None:
    if form is not Format.TABLE:
        print_record(found.record(), form)
        return
    width = min(shutil.get_terminal_size().columns, 120)
    print(textwrap.fill(found.summary, width))
    limits = [limit for limit in found.limits if limit not in found.summary]
    for title, lines in ((f"Evidence, from {found.duration_s:.3g} s", found.evidence), ("Limits", limits)):
        if lines:
            print(f"\n{title}")
        for line in lines:
            print(textwrap.fill(line, width, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
