"""The rows of a text file, as numbers, a block of whole lines at a time."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.delimited import find_table, is_remark
from vibmon.sensors.files.source import SAMPLE_ROWS
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.printed import Layout, Rows, understand
from vibmon.sensors.lines.scanner import MAX_QUOTED, NEWLINE, Scan, padded, plain

BLOCK_CHARS = 1_000_000
MAX_LINE_CHARS = 100_000
SAMPLE_CHARS = 400_000  # fewer lines of a wide table are enough to show its shape

Reader = Callable[[bytes, Scan], Rows]
QuotedRows = Iterator[tuple[Rows, Callable[[int], str]]]  # each block's, and what quotes the line at a start in it


def find_layout(file: StoredFile) -> tuple[Layout[Reader], str]:
    """The layout, and the text above the data."""
    _, data = next(_blocks(file), (1, b"\n"))
    lines = data[: data.index(b"\n", min(SAMPLE_CHARS, len(data) - 1))].split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    if long := [number for number, line in enumerate(lines, 1) if len(line) > MAX_LINE_CHARS]:
        raise _too_long(long[0])
    layout = find_table(b"\n".join([*lines, b""])) or understand(
        b"".join((b" " * len(line) if is_remark(line.decode()) else line) + b"\n" for line in lines)
    )
    return layout, data[: layout.start].decode()


def read_rows(file: StoredFile, layout: Layout[Reader], wanted: Sequence[int], axes: int, digits: int) -> QuotedRows:
    """The first `axes` of the `wanted` columns make a row a sample. `digits` is as `read_time` takes it."""
    read, start = layout.reader(wanted, axes), layout.start
    for number, block in _blocks(file):
        number, data, start = number + block.count(b"\n", 0, start), block[start:], 0
        yield read(data, layout.scan(padded(data), layout.mark, digits)), partial(_quote, data, number)


def _quote(data: bytes, number: int, at: int) -> str:
    return f"line {number + data.count(NEWLINE, 0, at):,}: {data[at : data.index(NEWLINE, at)].decode()[:100]!r}"


def _blocks(file: StoredFile) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line. No block ends inside a quoted cell."""
    file.refuse_binary()
    number = 1
    with io.TextIOWrapper(file.open(), "utf-8-sig", errors="replace") as stream:
        while text := stream.read(BLOCK_CHARS):
            rest, quotes = stream.readline(MAX_LINE_CHARS), text.count('"') if '"' in text else 0
            if len(rest) == MAX_LINE_CHARS:
                raise _too_long(number + text.count("\n"))
            while (
                (quotes + rest.count('"')) % 2 and len(rest) < MAX_QUOTED and (line := stream.readline(MAX_LINE_CHARS))
            ):
                rest += line
            yield number, (data := plain((text + rest).encode().removesuffix(b"\n") + b"\n"))
            number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == NEWLINE))


def _too_long(number: int) -> VibmonError:
    return VibmonError(f"line {number:,} is longer than {MAX_LINE_CHARS:,} characters. Save a row a line.")
