"""The rows of a text file, as numbers."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from vibmon.sensors.files.blocks import text_blocks
from vibmon.sensors.files.delimited import find_table
from vibmon.sensors.files.source import SAMPLE_ROWS
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.cells import is_remark
from vibmon.sensors.lines.names import Column
from vibmon.sensors.lines.printed import Gatherer, Rows, understand
from vibmon.sensors.lines.scanner import COMMA, END

SAMPLE_CELLS = 50_000  # fewer lines of a wide table are enough to show its shape
ROW = re.compile(r'((?:(?<![^,;\t\n])"[^"]{0,2000}"(?=[,;\t\n"])|.)*+)\n')  # a quoted cell may hold line breaks

Reader = Callable[[bytes, int], Rows]  # takes each block in turn, and the least digits in a second's fraction


@dataclass(frozen=True)
class Layout:
    kind: str  # in words
    columns: Sequence[Column]
    preamble: str  # the lines above the data
    decimal_comma: bool
    reader: Callable[[Sequence[int], int], Reader]  # of some columns, so many of which must hold numbers


@dataclass(frozen=True)
class Stretch:
    """A block of a file, and what it held."""

    rows: Rows
    data: bytes
    first_line: int

    def quote(self, start: int) -> str:
        line = self.data[start : self.data.index(b"\n", start)].decode()
        return f"line {self.first_line + self.data.count(10, 0, start):,}: {line[:100]!r}"


def find_layout(file: StoredFile) -> Layout:
    _, data = next(text_blocks(file), (1, b"\n"))
    lines = [found[1] for found in islice(ROW.finditer(data.decode()), SAMPLE_ROWS)]
    lines = lines[: max(SAMPLE_CELLS // (len(re.findall(r"[^\s,;]+", lines[-1])) + 1), 20)]
    if found := find_table(lines):
        table, columns, start = found
        return Layout(
            table.kind, columns, "".join(line + "\n" for line in lines[:start]), table.mark == COMMA, table.reader
        )
    data = "".join((" " * len(line.encode()) if is_remark(line) else line) + "\n" for line in lines).encode()
    printed = understand(data)

    def reader(wanted: Sequence[int], axes: int) -> Reader:
        gatherer = Gatherer(printed, wanted, axes)
        return lambda data, digits: gatherer.read(data, digits)[0]

    # A heading may stand on the line above the first numbers.
    above = lines[: max(data.count(b"\n", 0, printed.forms[:, END].min()) - int(printed.known[:, 1].any()), 0)]
    return Layout(
        "text, with labels", printed.columns, "".join(line + "\n" for line in above), printed.mark == COMMA, reader
    )


def read_rows(file: StoredFile, preamble: str, reader: Reader, digits: int = 0) -> Iterator[Stretch]:
    for first_line, data in text_blocks(file):
        if first_line == 1:
            first_line, data = 1 + preamble.count("\n"), data[len(preamble.encode()) :]
        yield Stretch(reader(data, digits), data, first_line)
