from dataclasses import asdict

from vibmon.cli.options import DataDirOption, FormatOption, SensorOption, SinceOption, UntilOption
from vibmon.cli.output import Format, print_rows, say


def events(
    since: SinceOption = None,
    until: UntilOption = None,
    sensor: SensorOption = None,
    form: FormatOption = Format.TABLE,
    data_dir: DataDirOption = None,
) -> None:
    """Print what happened and why: changes of condition, sensor faults, new models and notes.

    Example: vibmon events --since 7d
    """
    from vibmon.store import history
    from vibmon.store.database import open_store
    from vibmon.store.span import parse_span

    span = parse_span(since, until)
    with open_store(data_dir) as store:
        rows = [asdict(event) for event in history.events(store, span, sensor and store.pick_sensor(sensor))]
    if form is Format.TABLE:
        for row in rows:
            finding = row["finding"] and f"Finding: {row['finding']}."
            row["reason"] = " ".join(filter(None, (row["reason"], finding, row["advice"])))
    print_rows(rows, form, ("time", "sensor", "kind", "state", "reason"))
    if not rows:
        say(f"No events are stored{' for that time' if since or until else ' yet'}.")
