"""Text in columns: finding the separator, the header and the first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile, zip_longest

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines.cells import CELL_CHARS, DATED, GROUPED, MISSING, NUMBER, VALUE, is_remark, mostly
from vibmon.sensors.lines.names import Column, is_unit
from vibmon.sensors.lines.printed import Rows
from vibmon.sensors.lines.scanner import COMMA, EMPTY, POINT, UNREADABLE, padded, scan_cells

MAX_COLUMNS = 2048
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # a tie goes to the first
COMMENT_MARK = re.compile(r"^\s*(#+|//|%)\s*")
PADDING = " \t;"  # some loggers end each row with a semicolon
STEADY_ROWS = 5  # so many rows of numbers in a row are the data, not settings in the title block
HEADER_ROWS = 4  # how far above the data its names may be

TOTAL_ROWS = 10  # how far from the end of a block a row of totals is looked for
LABELLED = re.compile(
    r"""(?<![\w:])[^\W\d]\w*[\])"']*\s*[:=][\s,(\[]*[-+]?\d+(?![\d:a-fA-F/-])|->|^\s*[(\[<]+\s*[-+]?[\d.]+\s*,"""
)
AMONG_WORDS = re.compile(r".*(?:(?<![\w^.])|(?<=\b[xyzXYZ])(?=-?\d+\.))\d.*")
SPOILED = re.compile(rf"{MISSING.pattern}|.{{0,3}}\d.*")

Row = list[str]


@dataclass(frozen=True)
class Table:
    separator: str
    mark: int  # the decimal mark
    width: int
    last: int = 0  # the last column that every whole row fills
    header: str = ""

    @property
    def kind(self) -> str:
        return f"text, separated by {SEPARATORS[self.separator]}" if self.width > 1 else "text, a value a line"

    def scan(self, data: bytes, wanted: Sequence[int], digits: int = 0) -> tuple[np.ndarray, np.ndarray]:
        places = np.full(self.width + 1, -1)
        places[list(wanted)] = range(len(wanted))
        return scan_cells(padded(data), ord(self.separator), self.mark, places, len(wanted), digits)

    def reader(self, wanted: Sequence[int], axes: int) -> Callable[[bytes, int], Rows]:
        needed = list(dict.fromkeys([*wanted, 0, self.last, self.width]))

        def read(data: bytes, digits: int) -> Rows:
            cells, starts = self.scan(data, needed, digits)
            first, last, beyond = (cells[:, needed.index(at)] for at in (0, self.last, self.width))
            by_axis = cells.T[:axes].copy()
            failed, empty = np.isinf(by_axis).sum(axis=0), (by_axis == EMPTY).sum(axis=0)
            unreadable = (failed > 0) | (last == EMPTY) | np.isfinite(beyond)
            kept, wordy = np.less(failed, axes), np.zeros(len(cells), bool)
            marked = np.isin(np.frombuffer(data, np.uint8)[starts], list(b"#/%"))
            marked[-TOTAL_ROWS:] = True
            for row in np.flatnonzero(
                marked | (unreadable & ((empty < axes) | (first == UNREADABLE) & (last == EMPTY)))
            ):
                line = data[starts[row] : data.index(b"\n", starts[row])].decode()
                if is_remark(line) or line == self.header:
                    kept[row] = False
                elif not kept[row]:
                    texts = [*_cells(line, self.separator), *[""] * self.width]
                    kept[row] = any(SPOILED.fullmatch(texts[at]) for at in wanted[:axes])
                    wordy[row] = (
                        not kept[row] and (empty[row] < axes or not any(texts[1:])) and bool(line.strip(" \t,;"))
                    )
                unreadable[row] &= kept[row]
            values = cells[:, : len(wanted)]
            values[unreadable, :axes] = np.nan
            return Rows(values if kept.all() else values[kept], starts[kept], unreadable[kept], starts[wordy])

        return read


def find_table(lines: Sequence[str]) -> tuple[Table, list[Column], int] | None:
    """The table, its columns and its first row of data; None if the lines are what a program prints, and no table."""
    spoken = [at for at, line in enumerate(lines) if line.strip(" \t,;") and not is_remark(line)]
    numbered = [lines[at] for at in spoken if re.search(r"\d", lines[at])]
    numbered = numbered[len(numbered) // 2 :][:50]
    separator = _separator(numbered, lines[spoken[0]] if spoken else "")
    rows = [_cells(line, separator) for line in lines]
    valued = [at for at in spoken if any(map(VALUE.fullmatch, rows[at]))]
    if not valued or 2 * sum(1 for line in numbered if LABELLED.search(line)) > len(numbered):
        return None
    later = [rows[at] for at in valued[len(valued) // 2 :]]
    width = Counter(map(len, later)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise VibmonError(f"there are {width:,} columns, and the limit is {MAX_COLUMNS:,}. Save a sample a row.")
    if not (dense := [at for at, cells in enumerate(_transposed(later, width)) if mostly(VALUE, cells)]):
        return None

    data = [at for at in valued if _is_data(rows[at], dense)] or valued
    if len(data) > 1 and _is_numbering(rows[data[0]], later):
        data = data[1:]
    start = _steady_start(data, lines, separator)
    steady = [at for at in data if at >= start]
    body = _transposed([rows[at] for at in steady], width)
    commas = [cell for cells in body for cell in cells if "," in cell and NUMBER.fullmatch(cell)]
    mark = COMMA if commas and (separator == ";" or not all(map(GROUPED.fullmatch, commas))) else POINT
    values = Table(separator, mark, width).scan("".join(lines[at] + "\n" for at in steady).encode(), range(width))[0].T
    bare = (Column(0, cells=cells, values=numbers) for cells, numbers in zip(body, values, strict=True))
    clocks = len(list(takewhile(lambda column: column.rises or mostly(DATED, column.cells), bare)))
    above = {at: _aligned(lines[at], separator, width, dense, clocks) for at in range(start)}
    header = {at: row for at, row in above.items() if row and at not in data}
    titles_at = _titles_line(header)
    columns = _columns(header, titles_at, body, values)
    between = [
        at for at in spoken if start < at < steady[-1] and at not in steady and len(rows[at]) < width + (width < 2)
    ]
    if len(between) > max(STEADY_ROWS, len(steady) / 10) or (titles_at is None and _hides_labels(columns)):
        return None
    last = max((at for at in dense if all(body[at])), default=0)
    table = Table(separator, mark, len(columns), last, "" if titles_at is None else lines[titles_at])
    return table, columns, next(at for at in data if titles_at is None or at > titles_at)


def refuse_grouping(column: Column, decimal_comma: bool) -> None:
    doubtful = [cell for cell in column.cells if (".,"[not decimal_comma]) in cell and NUMBER.fullmatch(cell)]
    if doubtful and all(map(GROUPED.fullmatch, doubtful)):
        raise VibmonError(
            f"in {column.label!r}, {doubtful[0]} could hold a decimal mark or a thousands separator. "
            "Save the numbers with a decimal point and no grouping."
        )


def _hides_labels(columns: Sequence[Column]) -> bool:
    """Whether columns with no header hold numbers among words, several labels, or labels that take turns."""
    wordy = [each.cells for each in columns if not (each.numeric or mostly(DATED, each.cells))]
    kinds = [set(cells) - {""} for cells in wordy]
    in_turn = (
        wordy
        and not columns[0].numeric
        and len(kinds[0]) < len(wordy[0]) / 8 < sum(map(str.__ne__, wordy[0], wordy[0][1:])) / 3
    )
    return (
        bool(in_turn)
        or [len(each) for each in kinds].count(1) > 1
        or any(len(each) > 2 and mostly(AMONG_WORDS, list(each)) for each in kinds)
    )


def _cells(line: str, separator: str) -> Row:
    line = line.replace("\n", " ")
    if separator == " ":
        line = re.sub(r"\s+", " ", line.strip())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(PADDING)[:CELL_CHARS] for cell in cells]


def _separator(sample: Sequence[str], titles: str) -> str:
    """The one that leaves the least text that is not a number or a time. `titles` is the file's first line."""
    if sample and all(re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", line) for line in sample):
        # 0,25 is one number or two. A header settles it, or else a zero that no integer would have.
        one = "," not in titles or any(re.search(r"^\s*-0,|,0\d|[eE]", line) for line in sample)
        return ";" if one else ","

    def leftover(separator: str) -> float:
        cells = [cell for line in sample for cell in _cells(line, separator)]
        unread = sum(len(cell) for cell in cells if not VALUE.fullmatch(cell) or re.search(",.*,", cell))
        return unread * (2 if separator == " " else 1)  # spaces also part the words of a note

    present = [each for each in SEPARATORS if 2 * sum(each in line.strip(" ") for line in sample) > len(sample)]
    return min(present, key=leftover, default="\t")


def _transposed(rows: Sequence[Row], width: int) -> list[tuple[str, ...]]:
    return list(zip(*((row + [""] * width)[:width] for row in rows), strict=True))


def _is_data(row: Row, dense: Sequence[int]) -> bool:
    cells = [row[at] if at < len(row) else "" for at in dense]
    return mostly(VALUE, cells) or (
        len(row) > dense[-1] and all(VALUE.fullmatch(cell) for cell in cells if cell) and any(cells)
    )


def _is_numbering(row: Row, later: Sequence[Row]) -> bool:
    """Whether a first row of 0, 1, 2 above fractions is a data frame's default header."""
    cells = [cell for cell in row if cell]
    counts = any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))
    return counts and len(cells) > 1 and all("." in cell for each in later for cell in each[-len(cells) :])


def _steady_start(data: Sequence[int], lines: Sequence[str], separator: str) -> int:
    """The first of several rows of data with no other text between them."""
    others = [at not in data and bool(line.strip(" \t" + separator)) for at, line in enumerate(lines)]
    breaks = list(accumulate(others))
    runs = zip(data, data[STEADY_ROWS - 1 :], strict=False)
    return next((first for first, last in runs if breaks[first] == breaks[last]), data[0])


def _aligned(line: str, separator: str, width: int, dense: Sequence[int], clocks: int) -> Row | None:
    """A line's cells over the data's columns, if it could be a row of the header."""
    text = COMMENT_MARK.sub("", line)
    splits = [_cells(text, separator)]
    if separator == " ":  # names, too, have spaces in them
        splits = [
            _cells(re.sub(r"\s+(?=[(\[])", "", text), " "),
            re.split(r"\s*[,;\t]\s*|\s{2,}", text.strip()[: width * CELL_CHARS]),
        ]
    for row in splits:
        if len(row) == width + 1 and row[-1] and re.search(r"^[#;/%]|^[^,;\t ]*:", line):
            row = row[1:]  # a comment that introduces the names
        elif 0 < (unnamed := dense[-1] + 1 - len(row)) <= clocks:
            named = len(list(takewhile(lambda cell: Column.titled(0, cell).named_time, row)))
            row = [""] * unnamed + row if unnamed == clocks - named else row
        fits = len(row) > dense[-1] and (separator != " " or len(row) == width)
        if fits and any(re.search(r"\w", cell) for cell in row):
            return row
    return None


def _is_units(row: Row) -> bool:
    return 2 * sum(map(is_unit, row)) > sum(map(bool, row)) or bool(re.search(r"(?i)(\b|_)units?(\b|_)", row[0]))


def _titles_line(header: dict[int, Row]) -> int | None:
    """Of the rows just above the data, the one with the most names; the nearest if they tie."""
    near = [at for at in sorted(header, reverse=True)[:HEADER_ROWS] if not _is_units(header[at])]

    def worth(at: int) -> tuple[int, int]:
        names = {cell for cell in header[at] if cell and not VALUE.fullmatch(cell)}
        return min(3, sum(bool(re.search("[xyzXYZ]", name)) for name in names)) // 2, len(names)

    return max(near, key=worth, default=max(header, default=None))


def _columns(
    header: dict[int, Row], titles_at: int | None, body: Sequence[tuple[str, ...]], values: np.ndarray
) -> list[Column]:
    titles = [] if titles_at is None else header[titles_at]
    units = next((row for row in reversed(header.values()) if _is_units(row)), [])
    above: Row = [] if titles_at is None else header.get(titles_at - 1, [])
    groups: Iterable[str] = accumulate(above, lambda left, cell: cell or left)  # a merged cell spans those to its right
    return [
        Column.titled(at + 1, title, group, unit * is_unit(unit), cells=cells, values=values[at : at + 1].ravel())
        for at, (cells, title, group, unit) in enumerate(zip_longest(body, titles, groups, units, fillvalue=""))
        if at < max(len(body), len(titles))
    ]
