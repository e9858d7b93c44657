"""`vibmon waveforms`: list the stored waveforms, or export one."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.options import DataDirOption, FormatOption, SensorOption, SinceOption, UntilOption
from vibmon.cli.output import Format, print_rows, say, table_cell
from vibmon.errors import VibmonError


def waveforms(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="The one to export, with --out.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new .csv, .wav or .npy file, in g.")] = None,
    sensor: SensorOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    form: FormatOption = Format.TABLE,
    data_dir: DataDirOption = None,
) -> None:
    """List the stored waveforms (alarm, daily and baseline), or export one.

    Example: vibmon waveforms 12 --out pump.wav
    """
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_span
    from vibmon.store.waveforms import list_waveforms

    if (number is None) != (out is None):
        raise VibmonError("To export, give both a waveform's id and --out. `vibmon waveforms` lists the ids.")
    if number is not None and out:
        _export(number, out, data_dir)
        return
    span = parse_span(since, until)
    with open_store(data_dir) as store:
        names = [store.pick_sensor(sensor)] if sensor else store.sensors()
        entries = [entry for name in names for entry in list_waveforms(store, name, span)]
    print_rows((asdict(entry) for entry in sorted(entries, key=lambda one: (one.time, one.id))), form)
    if not entries:
        say(f"No waveforms are stored{' for that time' if since or until else ' yet'}.")


def _export(number: int, out: Path, data_dir: Path | None) -> None:
    from vibmon.analysis.outlook import waveform_samples
    from vibmon.cli.destination import check_new, check_suffix
    from vibmon.sensors.saving import save
    from vibmon.store.database import open_store
    from vibmon.store.waveforms import load_waveform

    check_suffix(out, ".csv", ".wav", ".npy")
    check_new(out)
    with open_store(data_dir) as store:
        waveform = load_waveform(store, number)
    samples = waveform_samples(waveform)
    if out.suffix.lower() == ".wav":
        import soundfile

        soundfile.write(out, samples, round(waveform.rate_hz), "FLOAT")
    else:
        save(out, [samples], waveform.rate_hz)
    say(f"Wrote {len(samples):,} samples of {table_cell(waveform.sensor)} at {waveform.rate_hz:g} Hz, in g, to {out}.")
