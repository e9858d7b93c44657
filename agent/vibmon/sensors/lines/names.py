"""A column of values, and what its name says: what it measures, whether it is time, and its unit."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from vibmon.errors import VibmonError
from vibmon.units import Unit

MAX_AXES = 3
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
OTHER_UNIT = re.compile(r"°|^deg|^rad|dps$|^[uμnm]t$|gauss|^m?m(/s)?$|^[uμ]m$|^in/s$|pa$|%|hz\)?$|^rpm$")
ACCELERATION = re.compile(r"acc(?!ura)|acel|beschl|vib|加速|ускор|^g ?f(orce)?\b|^(raw ?)?ac?( ?raw)?$")
OTHER_QUANTITY = re.compile(
    r"gyr|^gy ?[xyz]?$|mag|compass|angle|angul|euler|\brot(ation)?\b|quat|orient|\b(vel|pos\b|roll|pitch|yaw|ypr)"
    r"|speed|displ|temp|therm"
)
TIME_NAME = re.compile(
    r"time|\bdate|stamp|epoch|elapsed|millis|micros|nanos|second|zeit|temps|tiempo|tempo\b|时间|^(t|ts|[mun]s)\b"
)
COUNTER = re.compile(r"^(n|i|no|nr|id|idx|index|seq|row|count|counter|sample|(sample|packet) ?(n|count|index|id).*)$")
MISSING = re.compile(r"(?i:[-+]?nan|[-+]?inf(?:inity)?|ovf|n/?a|null|none|#[a-z/0]+[!?]|#n/a)")
DATE = r"\d{1,4}([-/. ])(?:\d{1,2}|[A-Za-z]{3,9})\1\d{1,4}"
TIME = re.compile(rf"\[?(?:{DATE}[T_, ]*)?\d+:\d+[\d:.,]*(?: ?[A-Za-z]{{1,4}}| ?[-+]\d\d:?(?:\d\d)?){{0,3}}\]?")
DRESSED = re.compile(rf"(?!{DATE}$)[-+($€£]*\.?\d[\d.,'\s]*(?:[eE][-+]?\d+|[-)%$€£]| [^\W\d]{{1,4}})?")
CELL_CHARS = 200  # no name or number is longer, and the patterns are slow on a longer one
SHOWN_COLUMNS = 12
LEAST_RISES = 5  # a quiet axis may step up once or twice; a stamp keeps rising
RISES_FOR_A_FALL = 7  # a counter may wrap; vibration falls as often as it rises


def mostly(pattern: str | re.Pattern[str], cells: Sequence[str]) -> bool:
    some = cells[:: 1 + len(cells) // 64]
    return 2 * sum(1 for cell in some if re.fullmatch(pattern, cell)) > len(some)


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
    if indexed := re.fullmatch(r"(.+?)[(\[](\d)[)\]]", title):
        name, unit = split_unit(indexed[1])
        return f"{name} {indexed[2]}", unit
    for found in reversed(list(re.finditer(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]", title))):
        if not re.fullmatch("[xyz, ]+", folded(found[1])):
            return title[: found.start()] + title[found.end() :], found[1]
    for found in re.finditer(r"[\s_/,.-]+(in\s+)?|(?<=[a-z])(?=[A-Z])", title):
        if found.start() and is_unit(rest := title[found.end() :]) and " " not in rest:
            return title[: found.start()], rest
    return title, ""


def _words(name: str) -> str:
    """`AccelX` and `ACCEL_X` alike as `accel x`."""
    return " ".join(re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


@dataclass(frozen=True, eq=False)
class Column:
    number: int  # from 1
    title: str = ""  # as it is written
    words: str = ""  # its name, and that of its group, without the unit
    unit: str = ""
    cells: Sequence[str] = ()  # its first few, if it is text
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # the same as numbers, finite where they are
    form: int = 0  # which kind of line it is on, where several kinds take turns

    @classmethod
    def titled(cls, number: int, title: str, group: str = "", unit: str = "", **facts: Any) -> Self:
        (name, own_unit), (group, group_unit) = split_unit(title), split_unit(group)
        if not (ACCELERATION.search(group := _words(group)) or OTHER_QUANTITY.search(group)):
            group = ""
        return cls(number, title, f"{group} {_words(name)}".strip(), own_unit or unit or group_unit, **facts)

    @property
    def label(self) -> str:
        return self.title or f"column {self.number}"

    @property
    def time_unit_s(self) -> float | None:
        spelled = [self.unit] if self.unit else self.words.split()
        return next(filter(None, map(time_unit_s, spelled)), None)

    @property
    def named_time(self) -> bool:
        return bool(time_unit_s(self.unit) or (TIME_NAME.search(self.words) and not is_unit(self.unit)))

    @property
    def named_counter(self) -> bool:
        return bool(COUNTER.search(self.words))

    @property
    def named_acceleration(self) -> bool:
        return bool(acceleration_unit(self.unit) or ACCELERATION.search(re.sub(r" ?[xyz]$|^[xyz] ?", "", self.words)))

    @property
    def named_otherwise(self) -> bool:
        gravity_alone = "grav" in self.words and not ACCELERATION.search(self.words)
        return bool(gravity_alone or OTHER_QUANTITY.search(self.words) or OTHER_UNIT.search(_plain_unit(self.unit)))

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.values[abs(self.values) < 1e30]

    @cached_property
    def numeric(self) -> bool:
        """Whether it is meant as numbers, even if they are dressed in a way that cannot be read."""
        given = [cell for cell in self.cells if cell and not MISSING.fullmatch(cell)]
        return mostly(DRESSED, given) if self.cells else bool(len(self.numbers))

    @cached_property
    def holds_times(self) -> bool:
        return mostly(TIME, self.cells)

    @cached_property
    def whole(self) -> bool:
        """Whether it is written without decimals."""
        return not re.search("[.,]", "".join(self.cells)) and bool((self.numbers % 1 == 0).all())

    @cached_property
    def changes(self) -> bool:
        """Whether it goes both up and down, which no date does."""
        return len(set(np.sign(np.diff(self.numbers))) - {0}) == 2

    @cached_property
    def rises(self) -> bool:
        """Whether it climbs as time stamps and counters do: by small steps, and falling only all at once."""
        steps = np.diff(self.numbers)
        up, down = steps[steps > 0], steps[steps < 0]
        wraps = len(up) >= max(LEAST_RISES, RISES_FOR_A_FALL * len(down)) and (-down > 2 * np.median(up)).all()
        return bool(wraps or len(up) >= max(LEAST_RISES, 30 * len(down)))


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
        shared = len(found) == MAX_AXES == found[-1].number - found[0].number + 1  # as in `S1: 1, 2, 3`
        if not word or (len(found) != 1 and not shared):
            fault = "several columns are" if word and found else "no column is"
            raise VibmonError(f"--columns: {fault} called {word!r}. There are: {listing(columns)}.")
        picked += [each.number - 1 for each in found]
    if len(picked) > most or len(set(picked)) < len(picked):
        raise VibmonError(f"--columns takes up to {most} columns, each once.")
    return picked


def stated_unit(axes: Sequence[Column]) -> Unit | None:
    units = {acceleration_unit(axis.unit) for axis in axes} - {None}
    if len(units) > 1:
        raise VibmonError(f"the columns {listing(axes)} have different units. Give the axes with --columns.")
    return units.pop() if units else None
