"""What commands print: data to stdout, messages and progress to stderr."""

import csv
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from io import TextIOWrapper
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from vibmon.wording import printable

if TYPE_CHECKING:
    from vibmon.sensors.files import Chunk, Recording

Item = TypeVar("Item")
Row = Mapping[str, Any]

PAGE_ROWS = 1000  # column widths are taken from this many rows, so that a table of any length streams
LABEL_CELLS = 12


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"


def say(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


def progress(items: Iterable[Item], description: str, total: float | None = None) -> Iterable[Item]:
    """`items`, with a progress bar if a person is watching."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    def tracked() -> Iterable[Item]:
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, total, description=escape(printable(description)))

    return tracked()


def watched(recording: "Recording") -> "Recording":
    """The same recording, showing progress as it is read."""

    def chunks() -> Iterator["Chunk"]:
        rest = recording.chunks()
        for first in rest:
            total = recording.samples_hint and recording.samples_hint / max(len(first.samples), 1)
            yield from progress(chain([first], rest), recording.name, total)

    return replace(recording, chunks=chunks)


def print_rows(rows: Iterable[Row], form: Format, table_columns: Sequence[str] = ()) -> None:
    """Stream rows that share their keys. A table shows only `table_columns`, if any are given."""
    if form is Format.JSONL:
        sys.stdout.writelines(_json(row) + "\n" for row in rows)
    elif form is Format.JSON:
        sys.stdout.write("[")
        sys.stdout.writelines((",\n" if index else "") + _json(row) for index, row in enumerate(rows))
        sys.stdout.write("]\n")
    elif page := list(islice(rest := iter(rows), PAGE_ROWS)):
        if form is Format.CSV:
            cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="replace")  # a file, in any locale
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(map(_spreadsheet_cell, page[0]))
            writer.writerows(map(_spreadsheet_cell, row.values()) for row in chain(page, rest))
        else:
            _print_table(page, rest, table_columns or list(page[0]))


def print_record(record: Row, form: Format) -> None:
    """One result: a JSON object, a CSV row, or a line for each field."""
    if form is Format.TABLE:
        width = max(map(len, record))
        for name, value in record.items():
            print(f"{printable(name):{width}}  {table_cell(value)}")
    else:
        print_rows([record], Format.JSONL if form is Format.JSON else form)


def print_lines(lines: Iterable[tuple[str, str]], indent: int = 0) -> None:
    """Labelled lines of text, folded to the width of a terminal."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for label, text in lines:
        margin = f"{'':{indent}}{label:{LABEL_CELLS}}  "
        print(margin + f"\n{'':{len(margin)}}".join(textwrap.wrap(printable(text), max(width - len(margin), 20))))


def table_cell(value: object) -> str:
    """A value for a terminal: numbers shortened, and users' text without control characters."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(table_cell, value))
    return printable(str(value))


def _json(row: Row) -> str:
    """In ASCII, which is safe in any terminal and locale. msgspec is faster, but only for plain ASCII rows."""
    try:
        return msgspec.json.format(msgspec.json.encode(row), indent=0).decode("ascii")
    except (TypeError, UnicodeError):
        return json.dumps(row)


def _spreadsheet_cell(value: object) -> object:
    if isinstance(value, str):
        text = printable(value)
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value


def _print_table(page: list[Row], rest: Iterable[Row], columns: Sequence[str]) -> None:
    layout = []
    for name in columns:
        width = max(len(name), *(len(table_cell(row[name])) for row in page))
        layout.append(f"{'>' if any(isinstance(row[name], int | float) for row in page) else '<'}{width}")
    for row in chain([{name: name for name in columns}], page, rest):
        print(
            "  ".join(format(table_cell(row[name]), spec) for name, spec in zip(columns, layout, strict=True)).rstrip()
        )
