"""What a column's name says: which axis it is, whether it is time, and its unit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from vibmon.errors import VibmonError
from vibmon.sensors.files.source import MAX_AXES
from vibmon.units import Unit

ACCELERATION_UNITS = {
    Unit.G: r"g|g's|gs|g-?force",
    Unit.MG: r"mg|milli-?g",
    Unit.M_S2: r"m/s(ec)?2|m/s/s|ms-2|mps2|m_?s2|mss",
    Unit.MM_S2: r"mm/s(ec)?2|mm/s/s|mms-2|mm_?s2",
    Unit.CM_S2: r"cm/s(ec)?2|cm/s/s|cms-2|cm_?s2|gal",
    Unit.IN_S2: r"in(ch|ches)?/s(ec)?2|in/s/s|ins-2|ips2|in_?s2",
    Unit.FT_S2: r"ft/s(ec)?2|ft/s/s|fps2|ft_?s2",
}
TIME_UNITS_S = {
    r"s|secs?|seconds?": 1.0,
    r"ms|msecs?|millis|milliseconds?": 1e-3,
    r"[uμ]s|[uμ]secs?|micros|microseconds?": 1e-6,
    r"ns|nsecs?|nanos|nanoseconds?": 1e-9,
    r"min|minutes?": 60.0,
}
OTHER_UNIT = re.compile(r"°|^deg|^rad|dps$|^[uμnm]t$|gauss|^m?m(/s)?$|^[uμ]m$|^in/s$|pa$|%|^hz$|^rpm$")
ACCELERATION = re.compile(r"acc(?!ura)|acel|beschl|vib|加速|ускор|^g ?f(orce)?\b|^(raw ?)?ac?( ?raw)?$")
DERIVED = re.compile(r"lin|user|free|filt|grav|global|earth|world")
OTHER_QUANTITY = re.compile(r"gyr|mag|angle|angul|euler|\brot(ation)?\b|quat|orient|\bvel|speed|displ|\bpos\b|temp")
SUMMARY = re.compile(r"\b(abs|absolute|total|norm|rms|resultant|sum)\b")
TIME = re.compile(
    r"time|\bdate|stamp|epoch|elapsed|millis|micros|nanos|second|zeit|temps|tiempo|tempo\b|时间|^(t|ts|[mun]s)\b"
)
COUNTER = re.compile(r"^(n|i|no|nr|id|idx|index|seq|row|count|counter|sample|(sample|packet) ?(n|count|index|id).*)$")
SHOWN_COLUMNS = 12


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _plain_unit(text: str) -> str:
    return re.sub(r"[\s^*·()\[\]{}]", "", folded(text)).replace("−", "-")


def acceleration_unit(text: str) -> Unit | None:
    plain = _plain_unit(text)
    return next((unit for unit, spelling in ACCELERATION_UNITS.items() if re.fullmatch(spelling, plain)), None)


def time_unit_s(text: str) -> float | None:
    plain = _plain_unit(text)
    return next((unit_s for spelling, unit_s in TIME_UNITS_S.items() if re.fullmatch(spelling, plain)), None)


def is_unit(text: str) -> bool:
    return bool(acceleration_unit(text) or time_unit_s(text) or OTHER_UNIT.search(_plain_unit(text)))


def split_unit(title: str) -> tuple[str, str]:
    """A name and its unit, from `Acc X (g)`, `acc_x_mg` or `t/ms`."""
    title = unicodedata.normalize("NFKC", title).strip()
    for found in reversed(list(re.finditer(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]", title))):
        if folded(found[1]) not in ("x", "y", "z"):
            return title[: found.start()] + title[found.end() :], found[1]
    for found in re.finditer(r"[\s_/,.-]+(in\s+)?|(?<=[a-z])(?=[A-Z])", title):
        if found.start() and is_unit(rest := title[found.end() :]) and " " not in rest:
            return title[: found.start()], rest
    return title, ""


def words_of(name: str) -> str:
    """`AccelX` and `ACCEL_X` alike as `accel x`."""
    return " ".join(re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


@dataclass(frozen=True)
class Column:
    number: int  # from 1
    title: str = ""  # as the file has it
    words: str = ""  # its name, and that of its group, without the unit
    unit: str = ""
    numeric: bool = False
    rises: bool = False  # as time stamps and counters do
    cells: tuple[str, ...] = ()  # some of them
    form: int = 0  # which kind of line it is on, where several kinds take turns

    @classmethod
    def titled(cls, number: int, title: str, group: str = "", unit: str = "", **facts: Any) -> Self:
        (name, own_unit), (group, group_unit) = split_unit(title), split_unit(group)
        if not (ACCELERATION.search(group := words_of(group)) or OTHER_QUANTITY.search(group)):
            group = ""
        return cls(number, title, f"{group} {words_of(name)}".strip(), own_unit or unit or group_unit, **facts)

    @property
    def label(self) -> str:
        return self.title or f"column {self.number}"

    @property
    def time_unit_s(self) -> float | None:
        spelled = [self.unit] if self.unit else self.words.split()
        return next(filter(None, map(time_unit_s, spelled)), None)

    @property
    def named_time(self) -> bool:
        return bool(time_unit_s(self.unit) or (TIME.search(self.words) and not is_unit(self.unit)))

    @property
    def named_counter(self) -> bool:
        return bool(COUNTER.search(self.words))


def listing(columns: Sequence[Column]) -> str:
    shown, rest = columns[:SHOWN_COLUMNS], columns[SHOWN_COLUMNS:]
    text = ", ".join(f"{each.number} {each.title[:40]!r}" if each.title else str(each.number) for each in shown)
    return f"{text} and {len(rest):,} more" if rest else text


def chosen(columns: Sequence[Column], wanted: str, most: int = MAX_AXES) -> list[int]:
    """The indexes of the columns that the user's `--columns` names or numbers."""
    picked = []
    for word in map(folded, wanted.split(",")):
        found = [each for each in columns if word in (folded(each.title), folded(split_unit(each.title)[0]))]
        if word.isdecimal():
            found = [each for each in columns if str(each.number) == word] or found
        if not word or len(found) != 1:
            fault = "several columns are" if word and found else "no column is"
            raise VibmonError(f"--columns: {fault} called {word!r}. There are: {listing(columns)}.")
        picked.append(found[0].number - 1)
    if len(picked) > most or len(set(picked)) < len(picked):
        raise VibmonError(f"--columns takes up to {most} columns, each once.")
    return picked


def find_axes(columns: Sequence[Column]) -> list[int]:
    """The indexes of the accelerometer's axes, in x, y, z order."""
    usable = [each for each in columns if not _measures_something_else(each)]
    if families := _families(usable):
        best = max(map(_likeness, families))
        likeliest = [family for family in families if _likeness(family) == best]
        found = [each for family in likeliest for each in family]
        certain = len(likeliest) == 1 and len(found) <= MAX_AXES
        if best == 0 or len(found) < MAX_AXES:  # then any other column named as acceleration may be an axis
            rest = [
                each for each in usable if each not in found and not (each.named_time or SUMMARY.search(each.words))
            ]
            found += (rivals := list(filter(_named_acceleration, rest)))
            certain &= not rivals
    else:
        found = [each for each in usable if each.numeric and not (each.named_time or each.named_counter)]
        found = [each for each in found if _named_acceleration(each)] or [each for each in found if not each.rises]
        found = [each for each in found if not SUMMARY.search(each.words)] or found
        alike = {re.sub(r"\d+|\b[a-z]$", "", each.words) for each in found}
        certain = 0 < len(found) <= MAX_AXES and (len(alike) == 1 or all(map(_named_acceleration, found)))
    if not certain:
        raise VibmonError(
            f"cannot tell which columns are the axes, among {listing(found or columns)}. "
            f"Give up to {MAX_AXES} with --columns, by name or number; a row must hold one sample."
        )
    return [each.number - 1 for each in found]


def stated_unit(axes: Sequence[Column]) -> Unit | None:
    units = {acceleration_unit(axis.unit) for axis in axes} - {None}
    if len(units) > 1:
        raise VibmonError(f"the columns {listing(axes)} have different units. Give the axes with --columns.")
    return units.pop() if units else None


def _named_acceleration(column: Column) -> bool:
    return bool(acceleration_unit(column.unit) or ACCELERATION.search(re.sub(r" ?[xyz]$|^[xyz] ?", "", column.words)))


def _measures_something_else(column: Column) -> bool:
    gravity_alone = "grav" in column.words and not ACCELERATION.search(column.words)
    return bool(gravity_alone or OTHER_QUANTITY.search(column.words) or OTHER_UNIT.search(_plain_unit(column.unit)))


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """Sets of columns whose names differ only in an x, y or z, which holds in any language."""
    by_stem: dict[tuple[str, str], list[tuple[str, Column]]] = defaultdict(list)
    for column in columns:
        name = column.words.replace(" ", "")
        for letter in re.finditer("[xyz]", name):
            by_stem[name[: letter.start()], name[letter.end() :]].append((letter[0], column))
    families = [sorted(members, key=lambda member: member[0]) for members in by_stem.values()]
    return [[column for _, column in members] for members in families if members[0][0] != members[-1][0]]


def _likeness(family: Sequence[Column]) -> int:
    """How surely a family is the accelerometer's own signal."""
    if any(map(_named_acceleration, family)):
        return 1 if DERIVED.search(family[0].words) else 2
    return 1 if re.fullmatch(r"(axis ?)?[xyz]( ?axis)?", family[0].words) else 0
