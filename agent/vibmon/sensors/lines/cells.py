"""What a piece of text can be: a number, a time, a mark that the value is missing, or a remark."""

import re
from collections.abc import Sequence

MISSING = re.compile(r"(?i:[-+]?nan|[-+]?inf(?:inity)?|ovf|n/?a|null|none|#[a-z/0]+[!?]|#n/a)")
NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+|[0-9][0-9.,]*(?<![.,]))(?:[eE][-+]?[0-9]+)?")
DATE = r"\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}"
ZONE = r"(?: ?[A-Z]{1,4}| ?[-+]\d\d:?(?:\d\d)?){0,2}"
TIME = re.compile(rf"\[?(?:{DATE}[T_, ]*)?(?:\d+:\d+:\d+(?:[.,:]\d+)?|\d+:\d+[.,]\d+)(?: ?[APap][Mm])?{ZONE}\]?")
VALUE = re.compile(rf"{NUMBER.pattern}|{TIME.pattern}|{DATE}(?:[T ]\d+:\d+)?|{MISSING.pattern}")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+")
DRESSED = re.compile(rf"{NUMBER.pattern}|[-+($€£]*\d[\d.,'\s]*(?:[-)%$€£]| [^\W\d]{{1,4}})?")
DATED = re.compile(rf"{TIME.pattern}|\d{{1,4}}([-/.])(?:\d\d?|[A-Za-z]+)\1\d{{1,4}}")
REMARK = re.compile(r"""["\s]*(?:#(?:[^0-9]|$)|//|%|```|(?i:totals?|sum|average|mean):?"?\s*(?:[,;|\t]|$))""")
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
CELL_CHARS = 200  # no name or number is longer, and the patterns are slow on a longer one


def plain(data: bytes) -> bytes:
    """UTF-8 text without a terminal's colour codes, and with ASCII's minus signs and spaces."""
    if not data.isascii():
        data = data.replace("−".encode(), b"-").replace("\xa0".encode(), b" ")
    return COLOUR_CODE.sub(b"", data) if b"\x1b" in data else data


def mostly(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return 2 * sum(1 for cell in cells if pattern.fullmatch(cell)) > len(cells)


def is_remark(line: str) -> bool:
    """Whether a line is a comment or a row of totals. A spreadsheet's #DIV/0! is neither."""
    return bool(REMARK.match(line)) and not MISSING.match(line.lstrip('"'))
