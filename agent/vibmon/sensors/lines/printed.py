"""What a program prints: numbers among labels, on one line a sample or on several.

Lines that are the same but for their numbers share a form, and each number in a form is a column.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.lines import scanner
from vibmon.sensors.lines.names import CELL_CHARS, MAX_AXES, TIME, Column, is_unit
from vibmon.sensors.lines.scanner import COUNT, END, FIRST, FULL, SHAPE, START, Scan, gather, padded, scan_lines

MAX_VALUES = 2048
LEAST_SHARE = 0.1  # of the commonest form's lines; a rarer form is chatter
DECIMAL_COMMAS = re.compile(rb"(?m)^(?!.*,-?\d+,\S).*(?:\d,\d+ *[;\t] *-?\d+,\d|[xX]\W+\d+,\d+[^\w,]+\w*[yY]\W+\d+,\d)")
UNIT_AFTER = re.compile(r"""[\s(\[]*([^\s,;|)\]}:="]+)[)\]]?(?![^\s,;|}])(?!\s*[:=])""")
PHRASE = re.compile(r"[^\W\d](?:[\w ./^²°*-]|[(\[][^()\[\]]*[)\]])*")

Reader_co = TypeVar("Reader_co", covariant=True)


class Rows(NamedTuple):
    values: np.ndarray  # (rows, columns); the first is infinite in a row that cannot be read
    starts: np.ndarray  # of each row, in its block of lines
    chatter: np.ndarray  # the starts of the lines of other text
    used: int  # bytes of the block


@dataclass(frozen=True)
class Layout(Generic[Reader_co]):
    kind: str  # in words
    columns: Sequence[Column]
    start: int  # the byte at which the data begins
    mark: int  # the decimal mark
    scan: Callable[[np.ndarray, int, int], Scan]  # with the arguments of `scan_lines`
    reader: Callable[[Sequence[int], int], Reader_co]  # from the wanted columns, and how many of those are axes


class Gatherer:
    """`forms` and `known` are as `gather` takes them, with each form's first start for its END."""

    def __init__(self, forms: np.ndarray, known: np.ndarray, wanted: Sequence[int], axes: int) -> None:
        places = [(form, at) for form, count in enumerate(forms[:, COUNT]) for at in range(count)]
        picks = [places[index] for index in wanted]
        order = sorted({form for form, _ in picks}, key=lambda form: forms[form, END])
        lettered = list(dict.fromkeys(form for form, _ in picks[:axes]))
        if len(order) == len(lettered) == MAX_AXES:  # a wire may have been joined in mid-sample
            order = lettered if order[order.index(lettered[0]) - 1] == lettered[-1] else lettered[::-1]
        self.steps, self.state = forms[order], np.array([0, 0, 0, 0, 1 << 62])
        self._picks, self._known = np.array([(order.index(form), at) for form, at in picks]), known
        self._held = np.zeros(len(picks))

    def __call__(self, data: bytes, scan: Scan) -> Rows:
        return Rows(*gather(scan[0], scan[1], len(data), self.steps, self._picks, self._known, self.state, self._held))


def understand(data: bytes) -> Layout[Gatherer]:
    """The columns of these lines, in an order that does not depend on which line came first."""
    mark = scanner.COMMA if len(DECIMAL_COMMAS.findall(data)) > data.count(b"\n") / 8 else scanner.POINT
    lines, values, spans = scan_lines(padded(data), mark, 0)

    def pieces(line: np.ndarray) -> list[str]:
        """Text and numbers in turn."""
        edges = [line[START], *spans[line[FIRST] : line[FIRST] + line[COUNT]].ravel().tolist(), line[END]]
        return [data[start:end][-CELL_CHARS:].decode(errors="replace") for start, end in pairwise(edges)]

    # Words after the last number, such as a status, tell forms apart only if they are a unit or a heading.
    texts = {full: pieces(line) for full, line in zip(lines[:, FULL], lines, strict=True)}
    titles = {full: _heading(text) for full, text in texts.items()}
    whole = {full for full, text in texts.items() if len(text) == 1 or titles[full] or _unit_after(text[-1])[0]}
    keys = [line[FULL if line[FULL] in whole else SHAPE] for line in lines]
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
    if not under or most == 1 < len(under):
        raise VibmonError("there are no rows of numbers that share a form.")
    if sum(rows[0][COUNT] for rows in under.values()) > MAX_VALUES:
        raise VibmonError(f"there are too many values on a line: the limit is {MAX_VALUES:,}.")

    columns: list[Column] = []
    forms = np.empty((len(under), lines.shape[1]), np.int64)
    order = sorted(under, key=lambda form: (headings.get(form[1], ""), pieces(under[form][0])[::2]))
    for form, (key, heading) in enumerate(order):
        rows = np.array(under[key, heading])
        cells = list(zip(*(pieces(row)[1::2] for row in rows), strict=True))
        for at, label in enumerate(_labels(pieces(rows[0])[::2], headings.get(heading, ""))):
            numbers = values[rows[:, FIRST] + at]
            columns.append(Column.titled(len(columns) + 1, *label, cells=cells[at], values=numbers, form=form))
        forms[form] = rows[0]
        forms[form, [START, END, SHAPE]] = heading * (sum(key == other for other, _ in under) > 1), rows[0, START], key
    known = np.array([(key, key in headings) for key, count in counts.items() if count >= least], np.int64)
    start = lines[np.isin(keys, [*headings, *forms[:, SHAPE]]), START][0]
    return Layout("text, with labels", columns, start, mark, scan_lines, partial(Gatherer, forms, known))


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
    for at, (title, following) in enumerate(pairwise([*own, ""])):
        group = " ".join(phrases[at][:-1]) or (groups[-1] if at and len(title) < 2 else heading)
        prefixed = re.fullmatch(r"(.+?)[\W_]*([xX])", title)
        if prefixed and (following.lower() == "y" or prefixed[1] == heading):
            group, title = prefixed.groups()  # Gyro X: 1, Y: 2, Z: 3
        elif at and not title and not re.search("temp", (last := Column.titled(0, titles[-1])).words):
            title = "" if last.named_time or last.named_counter else titles[-1]  # Gyro: 1, 2, 3
        titles.append(title)
        groups.append(group if len(title) < 2 or not following else "")
    for at in reversed(range(len(titles) - 1)):  # X: 1, Y: 2, Z: 3 m/s2
        here, there = (re.sub("[xyz]", "", title.lower()) for title in titles[at : at + 2])
        if here == there and not re.fullmatch(r"[^yz]*x[^yz]*", own[at + 1].lower()):
            units[at] = units[at] or units[at + 1]
    return list(zip(titles, groups, units, strict=True))
