"""What a program prints: numbers among labels, on one line a sample or on several.

Lines that are the same but for their numbers share a form, and each number in a form is a column.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines import scanner
from vibmon.sensors.lines.cells import CELL_CHARS, TIME
from vibmon.sensors.lines.names import MAX_AXES, Column, is_unit
from vibmon.sensors.lines.scanner import COUNT, END, FIRST, FULL_SHAPE, SHAPE, START

MAX_VALUES = 2048
LEAST_SHARE = 0.1  # of the commonest form's lines; a rarer form is chatter
DECIMAL_COMMAS = re.compile(rb"(?m)^(?!.*,-?\d+,\S).*(?:\d,\d+ *[;\t] *-?\d+,\d|[xX]\W+\d+,\d+[^\w,]+\w*[yY]\W+\d+,\d)")
UNIT_AFTER = re.compile(r"""[\s(\[]*([^\s,;|)\]}:="]+)[)\]]?(?![^\s,;|}])(?!\s*[:=])""")
PHRASE = re.compile(r"[^\W\d](?:[\w ./^²°*-]|[(\[][^()\[\]]*[)\]])*")


class Rows(NamedTuple):
    """What a block of lines held."""

    values: np.ndarray  # (rows, columns); the axes are NaN in a row that was lost or cannot be read
    starts: np.ndarray  # of each row in the block
    unreadable: np.ndarray  # for each row
    chatter: np.ndarray  # the starts of the lines of other text


@dataclass(frozen=True)
class Printed:
    columns: list[Column]
    forms: np.ndarray  # as `scanner.gather` takes steps, with where each first appears in place of END
    known: np.ndarray
    mark: int  # the decimal mark


class Gatherer:
    """Reads `wanted` columns, the first `axes` of them axes, from one block of whole lines after another."""

    def __init__(self, printed: Printed, wanted: Sequence[int], axes: int) -> None:
        columns = [printed.columns[index] for index in wanted]
        order = sorted({each.form for each in columns}, key=lambda form: printed.forms[form, END])
        lettered = list(dict.fromkeys(each.form for each in columns[:axes]))
        if len(order) == len(lettered) == MAX_AXES:  # a wire may have been joined in mid-sample
            order = lettered if order[order.index(lettered[0]) - 1] == lettered[-1] else lettered[::-1]
        first = {each.form: each.number for each in reversed(printed.columns)}
        picks = np.array([(order.index(each.form), each.number - first[each.form]) for each in columns])
        self.steps, self.state = printed.forms[order], np.zeros(4, np.int64)
        self._plan = (self.steps, picks, printed.known, self.state, np.empty(len(picks)), axes, printed.mark)

    def read(self, data: bytes, digits: int = 0, max_misses: int = 1 << 62) -> tuple[Rows, int]:
        """The rows, and the bytes used: all, unless `max_misses` lines in a row gave no sample."""
        *rows, used = scanner.gather(scanner.padded(data), *self._plan, digits, max_misses)
        return Rows(*rows), used


def understand(data: bytes) -> Printed:
    """The forms of these lines, in an order that does not depend on which came first."""
    mark = scanner.COMMA if len(DECIMAL_COMMAS.findall(data)) > data.count(b"\n") / 8 else scanner.POINT
    lines, values, spans = scanner.scan_lines(scanner.padded(data), mark, 0)

    def pieces(line: np.ndarray) -> list[str]:
        """Text and numbers in turn."""
        edges = [line[START], *spans[line[FIRST] : line[FIRST] + line[COUNT]].ravel().tolist(), line[END]]
        return [data[start:end][-CELL_CHARS:].decode(errors="replace") for start, end in pairwise(edges)]

    # Words after the last number, such as a status, tell forms apart only if they are a unit or a heading.
    texts = {line[FULL_SHAPE]: line for line in lines}
    texts = {full: pieces(line) for full, line in texts.items()}
    titles = {full: _heading(text) for full, text in texts.items()}
    whole = {full for full, text in texts.items() if len(text) == 1 or titles[full] or _unit_after(text[-1])[0]}
    keys = [line[FULL_SHAPE if line[FULL_SHAPE] in whole else SHAPE] for line in lines]
    counts = Counter(keys)
    most = max((counts[key] for key, line in zip(keys, lines, strict=True) if line[COUNT]), default=0)
    least = min(most, max(2, LEAST_SHARE * most))
    headings = {full: title for full, title in titles.items() if title and counts[full] >= least}

    under: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
    heading = 0
    for key, line in zip(keys, lines, strict=True):
        heading = key if key in headings else heading
        if line[COUNT] and counts[key] >= least:
            under[key, heading].append(line)
    under = {form: rows for form, rows in under.items() if len(rows) >= least}
    if not under or sum(rows[0][COUNT] for rows in under.values()) > MAX_VALUES or most == 1 < len(under):
        raise VibmonError(f"there are no rows of numbers that repeat one form of up to {MAX_VALUES:,} values.")

    columns: list[Column] = []
    forms: list[np.ndarray] = []
    for key, heading in sorted(under, key=lambda form: (headings.get(form[1], ""), pieces(under[form][0])[::2])):
        rows = np.array(under[key, heading])
        cells = list(zip(*(pieces(row)[1::2] for row in rows), strict=True))
        for place, label in enumerate(_labels(pieces(rows[0])[::2], headings.get(heading, ""))):
            facts = {"cells": cells[place], "values": values[rows[:, FIRST] + place], "form": len(forms)}
            columns.append(Column.titled(len(columns) + 1, *label, **facts))
        form = rows[0].copy()
        form[[START, END, SHAPE]] = heading * (sum(key == other for other, _ in under) > 1), form[START], key
        forms.append(form)
    known = np.array([(key, key in headings) for key, count in counts.items() if count >= least], np.int64)
    return Printed(columns, np.array(forms), known, mark)


def _heading(pieces: Sequence[str]) -> str:
    """What a line says of the lines below it: `Gyroscope:`, or `Gyro X: 1` with no Y beside it."""
    last = " ".join(PHRASE.findall(pieces[-1]))
    if all(map(TIME.fullmatch, pieces[1::2])) or (last and pieces[-1].rstrip().endswith(":")):
        return last
    prefixed = re.search(r"([^\W\d].*\S) +[xX]\W*$", pieces[-3]) if len(pieces) > 2 else None
    return prefixed[1] if prefixed else ""


def _unit_after(text: str) -> tuple[str, str]:
    """The unit with which some text begins, if any, and the rest."""
    found = UNIT_AFTER.match(text)
    return (found[1], text[found.end() :]) if found and is_unit(found[1]) else ("", text)


def _labels(texts: Sequence[str], heading: str) -> list[tuple[str, str, str]]:
    """The title, group and unit of each value, from the text before and after it."""
    units, rests = map(list, zip(*map(_unit_after, texts[1:]), strict=True))
    phrases = [[each.strip(" -") for each in PHRASE.findall(text)] for text in (texts[0], *rests[:-1])]
    own = [each[-1] if each else "" for each in phrases]
    titles: list[str] = []
    groups: list[str] = []
    for at, title in enumerate(own):
        group = " ".join(phrases[at][:-1]) or (groups[-1] if at and len(title) < 2 else heading)
        prefixed = re.fullmatch(r"(.+?)[\W_]*([xX])", title)
        if prefixed and "".join(own[at + 1 : at + 2]).lower() in ("y", "" if prefixed[1] == heading else "y"):
            group, title = prefixed.groups()  # Gyro X: 1, Y: 2, Z: 3
        elif at and not title and not re.search("temp", (last := Column.titled(0, titles[-1])).words):
            title = "" if last.named_time or last.named_counter else titles[-1]  # Gyro: 1, 2, 3
        titles.append(title)
        groups.append(group if len(title) < 2 or not "".join(own[at + 1 : at + 2]) else "")
    for at in reversed(range(len(titles) - 1)):  # X: 1, Y: 2, Z: 3 m/s2
        here, there = (re.sub("[xyz]", "", title.lower()) for title in titles[at : at + 2])
        if here == there and not re.fullmatch(r"[^yz]*x[^yz]*", own[at + 1].lower()):
            units[at] = units[at] or units[at + 1]
    return list(zip(titles, groups, units, strict=True))
