"""Text in columns: finding the separator, the header and the first row of data."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, takewhile, zip_longest

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines.names import CELL_CHARS, DATE, DRESSED, MISSING, Column, is_unit, mostly
from vibmon.sensors.lines.printed import MAX_VALUES, Layout, Rows
from vibmon.sensors.lines.scanner import COMMA, COUNT, EMPTY, END, FIRST, START, UNREADABLE, Scan, padded, scan_cells

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # a tie goes to the first
REMARK = re.compile(r"""["\s]*(?:#(?:[^0-9]|$)|//|%|```|(?i:totals?|sum|average|mean):?"?\s*(?:[,;|\t]|$))""")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+")
SPOILED = re.compile(rf"{MISSING.pattern}|.{{0,3}}\d.*")
STEADY_ROWS = 5  # so many rows of numbers in a row are the data, not settings in the title block
HEADER_ROWS = 4  # how far above the data its names may be
TOTAL_ROWS = 10  # how far from the end of a block a row of totals is looked for

Row = list[str]


@dataclass(frozen=True)
class TableReader:
    separator: str
    bounds: tuple[int, int]  # the last column that every whole row fills, and the first that none has
    header: str
    wanted: Sequence[int]
    axes: int

    def __call__(self, data: bytes, scan: Scan) -> Rows:
        lines, values, _ = scan
        cells, starts = _picked(lines, values, [*self.wanted, *self.bounds]), lines[:, START]
        failed, filled = np.isinf(cells[: self.axes]), (cells[: self.axes] != EMPTY).any(axis=0)
        unreadable, kept = failed.any(axis=0) | (cells[-2] == EMPTY) | np.isfinite(cells[-1]), ~failed.all(axis=0)
        chatter = ~kept & (filled | ((lines[:, COUNT] == 1) & (values[lines[:, FIRST]] == UNREADABLE)))
        odd = chatter | (kept & unreadable) | np.isin(np.frombuffer(data, np.uint8)[starts], list(b"#/%"))
        odd[-TOTAL_ROWS:] = True
        for row in np.flatnonzero(odd):
            line = data[lines[row, START] : lines[row, END]].decode()
            if is_remark(line) or line == self.header:
                kept[row] = chatter[row] = False
            elif chatter[row]:
                texts = dict(enumerate(_cells(line, self.separator)))
                kept[row] = any(SPOILED.fullmatch(texts.get(at, "")) for at in self.wanted[: self.axes])
        cells[0, unreadable] = UNREADABLE
        return Rows(cells[:-2].compress(kept, axis=1).T, starts[kept], starts[chatter & ~kept], len(data))


def find_table(data: bytes) -> Layout[TableReader] | None:
    """None if the lines are what a program prints, and no table."""
    separator = _separator(data)
    scan = partial(scan_cells, ord(separator))
    lines, values, _ = scan(padded(data), COMMA, 0)
    texts = [data[start:end].decode() for start, end in lines[:, [START, END]].tolist()]
    rows = [_cells(text, separator) for text in texts]
    has_value = np.add.reduceat(np.append(~np.isinf(values), False), lines[:, FIRST])
    valued = [at for at, text in enumerate(texts) if has_value[at] and not is_remark(text)]
    if not (later := valued[len(valued) // 2 :]):
        return None
    if (width := int(np.bincount(lines[later, COUNT]).argmax())) > MAX_VALUES:
        raise VibmonError(f"there are {width:,} columns, and the limit is {MAX_VALUES:,}. Save a sample a row.")
    grid = _picked(lines, values, range(width))
    if not len(dense := np.flatnonzero(np.isinf(grid[:, later]).mean(axis=1) < 0.5)):
        return None
    read, clean = ~np.isinf(grid[dense]), (grid[dense] != UNREADABLE).all(axis=0) & (lines[:, COUNT] > dense[-1])
    data_rows = [at for at in valued if read[:, at].mean() > 0.5 or (clean[at] and read[:, at].any())] or valued
    if len(data_rows) > 1 and _is_numbering(rows[data_rows[0]], [rows[at] for at in later]):
        data_rows = data_rows[1:]
    breaks = np.cumsum([any(row) for row in rows] & ~np.isin(range(len(rows)), data_rows))
    runs = zip(data_rows, data_rows[STEADY_ROWS - 1 :], strict=False)
    steady = data_rows[next((at for at, (one, last) in enumerate(runs) if breaks[one] == breaks[last]), 0) :]
    body = list(zip(*((rows[at] + [""] * width)[:width] for at in steady), strict=True))

    bare = [Column(0, cells=cells, values=numbers) for cells, numbers in zip(body, grid[:, steady], strict=True)]
    is_date = [each.holds_times or mostly(DATE, each.cells) for each in bare]
    clocks = len(list(takewhile(lambda at: bare[at].rises or is_date[at], range(width))))
    above = {at: _aligned(texts[at], separator, width, dense[-1], clocks) for at in range(steady[0])}
    header = {at: row for at, row in above.items() if row and at not in data_rows}
    titles_at = _titles_line(header)
    numeric = {at for at in dense if bare[at].numeric}
    wordy = {at: cells for at, cells in enumerate(body) if any(cells) and not is_date[at] and at not in numeric}
    odd = {at for at in range(steady[0], steady[-1]) if any(rows[at]) and len(rows[at]) != width}
    interrupted = len(odd if titles_at is None else odd - {*steady}) > max(STEADY_ROWS, len(steady) / 10)
    unread = set(wordy) & set(dense) or all(is_date[at] for at in dense)
    if interrupted or unread or (titles_at is None and _are_labels(list(wordy.values()))):
        return None
    commas = [cell for cells in body for cell in cells if "," in cell and DRESSED.fullmatch(cell)]
    mark = COMMA if commas and (separator == ";" or not all(map(GROUPED.fullmatch, commas))) else ord(".")
    columns = _columns(header, titles_at, bare)
    bounds = max((int(at) for at in dense if all(body[at])), default=0), len(columns)
    start = lines[next(at for at in data_rows if titles_at is None or at > titles_at), START]
    kind = f"text, separated by {SEPARATORS[separator]}" if width > 1 else "text, a value a line"
    titles = "" if titles_at is None else texts[titles_at]
    return Layout(kind, columns, start, mark, scan, partial(TableReader, separator, bounds, titles))


def is_remark(line: str) -> bool:
    """Whether a line is a comment or a row of totals. A spreadsheet's #DIV/0! is neither."""
    return bool(REMARK.match(line)) and not MISSING.match(line.lstrip('"'))


def refuse_grouping(columns: Iterable[Column], mark: int) -> None:
    for column in columns:
        doubtful = [cell for cell in column.cells if ("." if mark == COMMA else ",") in cell]
        if doubtful and all(map(GROUPED.fullmatch, doubtful)):
            raise VibmonError(
                f"in {column.label!r}, {doubtful[0]} could hold a decimal mark or a thousands separator. "
                "Save the numbers with a decimal point and no grouping."
            )


def _picked(lines: np.ndarray, values: np.ndarray, places: Iterable[int]) -> np.ndarray:
    """The cells at `places` on each line: (places, lines)."""
    at = np.fromiter(places, int)[:, None]
    return np.where(at < lines[:, COUNT], values.take(lines[:, FIRST] + at, mode="clip"), EMPTY)


def _are_labels(wordy: Sequence[Sequence[str]]) -> bool:
    """Whether columns of text with no header hold numbers among words, several labels, or labels that take turns."""
    turns = wordy and len(set(wordy[0])) < len(wordy[0]) / 8 < sum(a != b for a, b in pairwise(wordy[0])) / 3
    hidden = (len(set(cells)) > 2 and mostly(r".*(?:(?<![\w^.])|\b[xyzXYZ])\d.*", cells) for cells in wordy)
    return bool(turns) or any(hidden) or sum(len(set(cells)) == 1 for cells in wordy) > 1


def _cells(line: str, separator: str) -> Row:
    line = " ".join(line.split()) if separator == " " else line.replace("\n", " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(" \t;")[:CELL_CHARS] for cell in cells]  # some loggers end each row with a semicolon


def _separator(data: bytes) -> str:
    """The one that gives the most numbers and times in the later lines, and then the least other text."""
    spoken = [line for line in data.decode().splitlines() if line.strip() and not is_remark(line)]
    later = spoken[len(spoken) // 2 :]
    if mostly(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", later):
        # 0,25 is one number or two. A header settles it, or else a zero that no integer would have.
        return ";" if "," not in spoken[0] or re.search(r"(?m)^\s*-0,|,0\d|\d[eE]", "\n".join(later)) else ","
    text = padded("\n".join([*later, ""]).encode())
    found = {each: scan_cells(ord(each), text, COMMA, 0)[1] for each in SEPARATORS}
    read = {each: round(3 * (~np.isinf(values)).sum() / max(len(later), 1)) for each, values in found.items()}
    return max(found, key=lambda each: (read[each], -(found[each] == UNREADABLE).sum()))


def _is_numbering(row: Row, later: Sequence[Row]) -> bool:
    """Whether a first row of 0, 1, 2 above fractions is a data frame's default header."""
    cells = [cell for cell in row if cell]
    counts = any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))
    return counts and len(cells) > 1 and all("." in cell for each in later for cell in each[-len(cells) :])


def _aligned(line: str, separator: str, width: int, last: int, clocks: int) -> Row | None:
    """A line's cells over the data's columns, if it could be a row of the header."""
    text = re.sub(r"^\s*(#+|//|%)\s*", "", line)
    splits = [_cells(text, separator)]
    if separator == " ":  # names, too, have spaces in them
        splits = [
            _cells(re.sub(r"\s+(?=[(\[])", "", text), " "),
            re.split(r"\s*[,;\t]\s*|\s{2,}", text.strip()[: width * CELL_CHARS]),
        ]
    for row in splits:
        if len(row) == width + 1 and row[-1] and re.search(r"^[#;/%]|^[^,;\t ]*:", line):
            row = row[1:]  # a comment that introduces the names
        elif 0 < (unnamed := last + 1 - len(row)) <= clocks:
            named = len(list(takewhile(lambda cell: Column.titled(0, cell).named_time, row)))
            row = [""] * unnamed + row if unnamed == clocks - named else row
        fits = len(row) > last and (separator != " " or len(row) == width)
        if fits and any(re.search(r"\w", cell) for cell in row):
            return row
    return None


def _is_units(row: Row) -> bool:
    return 2 * sum(map(is_unit, row)) > sum(map(bool, row)) or bool(re.search(r"(?i)(\b|_)units?(\b|_)", row[0]))


def _titles_line(header: dict[int, Row]) -> int | None:
    """Of the rows just above the data, the one with the most names; the nearest if they tie."""
    near = [at for at in sorted(header, reverse=True)[:HEADER_ROWS] if not _is_units(header[at])]

    def worth(at: int) -> tuple[int, int]:
        names = {cell for cell in header[at] if cell and not re.fullmatch(r"[-+]?\d[\d\WeET]*", cell)}
        return min(3, sum(bool(re.search("[xyzXYZ]", name)) for name in names)) // 2, len(names)

    return max(near, key=worth, default=max(header, default=None))


def _columns(header: dict[int, Row], titles_at: int | None, bare: Sequence[Column]) -> list[Column]:
    titles, above = ([], []) if titles_at is None else (header[titles_at], header.get(titles_at - 1, []))
    units = next((row for row in reversed(header.values()) if _is_units(row)), [])
    groups: Iterable[str] = accumulate(above, lambda left, cell: cell or left)  # a merged cell spans to its right
    labels = zip_longest(titles, groups, (unit * is_unit(unit) for unit in units), [""] * len(bare), fillvalue="")
    bare = [*bare, *[Column(0)] * (len(titles) - len(bare))]
    return [
        Column.titled(number, *label[:3], cells=each.cells, values=each.values)
        for number, (each, label) in enumerate(zip(bare, labels, strict=False), 1)
    ]
