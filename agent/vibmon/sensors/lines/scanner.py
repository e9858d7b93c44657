"""The Numba kernels that read text: cells between separators, or numbers among whatever a program prints.

A printed line's shape is a hash of everything but its numbers and spaces. Samples from one program share a shape
whatever their values, and almost any damage to a line changes it.
"""

from collections.abc import Callable

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from vibmon.jit import Function, kernel

Bytes = NDArray[np.uint8]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]

# Of a printed line: its bytes, its numbers, its shape up to the last of them, in full and before the first; letters.
START, END, FIRST, COUNT, SHAPE, FULL_SHAPE, LEAD, LETTERS = range(8)
STEP, HEADING, MISSES, GARBLED = range(4)  # what `gather` keeps between calls
EMPTY, UNREADABLE = -np.inf, np.inf  # cells without a number
MAX_VALUE = 1e30  # a float32 holds it in any unit
MAX_MANTISSA = 10**17  # further digits would overflow an int64
MAX_QUOTED = 2000  # a quote that is not closed by then is noise, or inches
POWERS_OF_TEN = np.array(
    [float(10**power) for power in range(309)] + [np.inf]
)  # exact up to 22, so decimals round as in Python
NOT_NUMBERS = tuple(int.from_bytes(word) for word in (b"nan", b"inf", b"ovf"))  # Arduino's print writes all three
MAY_BEGIN_NUMBER = np.array([2 * (byte in b"0123456789+-.") + (byte in b"nioNIO") for byte in range(256)], np.uint8)
NEWLINE, RETURN, TAB, SPACE, PLUS, MINUS, POINT, COMMA, COLON, SEMICOLON, EQUALS, QUOTE = b'\n\r\t +-.,:;="'
ZERO, STAR, SLASH, BRACKET, UNDERSCORE, CARET, A, E, M, P, T, X, Z = b"0*/]_^aemptxz"
LOWER = 0x20  # the bit that makes a letter lower case

PADDING = 8  # line ends after the data, so that the kernels may look ahead unchecked

inner: Callable[[Function], Function] = register_jitable(forceinline=True, error_model="numpy")


def padded(lines: bytes) -> Bytes:
    """Whole lines, as the kernels take them."""
    return np.frombuffer(lines + b"\n" * PADDING, np.uint8)


@inner
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte < ZERO + 10)


@inner
def is_letter(byte: int) -> bool:
    return (byte | LOWER >= A) & (byte | LOWER <= Z)


@inner
def peek(data: Bytes, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))  # an unsigned index spares the check for a negative one


@inner
def count_line_ends(data: Bytes) -> int:
    count = 0
    for at in range(len(data)):
        count += peek(data, at) <= RETURN
    return count


@inner
def read_digits(data: Bytes, at: int, number: int) -> tuple[int, int, int]:
    """`number` with the digits at `at` appended, the index after them, and how many of them did not fit."""
    dropped = 0
    while is_digit(peek(data, at)):
        if number < MAX_MANTISSA:
            number = number * 10 + peek(data, at) - ZERO
        else:
            dropped += 1
        at += 1
    return number, at, dropped


@inner
def read_number(data: Bytes, start: int, mark: int) -> tuple[float, int]:
    """The number at `start` and the index after it, which is `start` if there is none. `mark` serves as a point."""
    sign = peek(data, start)
    first = start + ((sign == MINUS) | (sign == PLUS))
    mantissa, at, exponent = read_digits(data, first, 0)
    if (peek(data, at) == POINT or peek(data, at) == mark) and (at > first or is_digit(peek(data, at + 1))):
        mantissa, end, dropped = read_digits(data, at + 1, mantissa)
        exponent, at = exponent + dropped + at + 1 - end, end
    if at == first:
        word = peek(data, at) << 16 | peek(data, at + 1) << 8 | peek(data, at + 2)
        return np.nan, at + 3 if word | 0x202020 in NOT_NUMBERS and not is_letter(peek(data, at + 3)) else start
    if peek(data, at) | LOWER == E:
        power_sign = peek(data, at + 1)
        power_at = at + 1 + ((power_sign == MINUS) | (power_sign == PLUS))
        power, end, _ = read_digits(data, power_at, 0)
        if end > power_at:
            exponent, at = exponent + (-power if power_sign == MINUS else power), end
    scale = POWERS_OF_TEN[min(abs(exponent), len(POWERS_OF_TEN) - 1)]
    return (mantissa / scale if exponent < 0 else mantissa * scale) * (1 - 2 * (sign == MINUS)), at


@kernel
def read_time(data: Bytes, start: int, stop: int, least_parts: int, digits: int) -> tuple[float, int]:
    """As `read_number`, for a time: seconds since midnight, or since 1970 after a date with the year first.

    A fraction counts as `digits` long if it is shorter: 3 makes 10.21 mean 10.021.
    """
    seconds, at, _ = read_digits(data, start, 0)
    days, first, mark = 0, start, peek(data, at)
    if at - start == 4 and mark in (MINUS, SLASH, POINT):
        month, middle, _ = read_digits(data, at + 1, 0)
        day, end, _ = read_digits(data, middle + 1, 0)
        if peek(data, middle) == mark and month <= 12 and day <= 31 and end < stop and peek(data, end) > RETURN:
            year, since_march = seconds - (month < 3), (month + 9) % 12
            days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * since_march + 2) // 5 + day - 719_469
            first = end + 1 + (peek(data, end + 1) == SPACE)
            seconds, at, _ = read_digits(data, first, 0)
    hour, parts, longest = seconds, 1, at - first
    while parts < 3 and at > first and peek(data, at) == COLON and is_digit(peek(data, at + 1)):
        part, end, _ = read_digits(data, at + 1, 0)
        seconds, parts, longest, at = 60 * seconds + part, parts + 1, max(longest, end - at - 1), end
    if parts < least_parts or longest > 5 - least_parts:  # 512:498:610 is no time, but in a cell 100:00:01 is
        return np.nan, start
    fraction, end, _ = read_digits(data, at + 1, 0)
    ends_well = end == stop or peek(data, end) in (SPACE, BRACKET, QUOTE)
    total = float(seconds)
    if at + 1 < end <= stop and (peek(data, at) in (POINT, COLON) or (peek(data, at) == COMMA and ends_well)):
        total, at = total + fraction / POWERS_OF_TEN[min(max(end - at - 1, digits), 17)], end
    half = at + (peek(data, at) == SPACE)
    if peek(data, half) | LOWER in (A, P) and peek(data, half + 1) | LOWER == M and not is_letter(peek(data, half + 2)):
        total, at = total + 43_200 * ((peek(data, half) | LOWER == P) - (hour == 12)), half + 2
    return 86_400.0 * days + total, at + (peek(data, at) == Z - LOWER)


@kernel
def scan_cells(
    data: Bytes, separator: int, mark: int, places: Integers, width: int, digits: int
) -> tuple[Doubles, Integers]:
    """Each row's values and its start. Cell `n` goes to column `places[n]`, unless that is -1."""
    room = count_line_ends(data)
    values, starts = np.empty((room, width)), np.empty(room, np.int64)
    at = rows = 0
    spaced = separator == SPACE
    while at < len(data) - PADDING:
        starts[rows], cell, byte = at, 0, separator
        for place in range(width):
            values[rows, place] = EMPTY
        while byte != NEWLINE:
            while peek(data, at) == SPACE or (peek(data, at) == TAB and separator != TAB):
                at += 1
            first, close = at, at
            if peek(data, at) == QUOTE:
                close = at + 1
                while close < min(at + MAX_QUOTED, len(data) - PADDING) and (
                    data[close] != QUOTE or peek(data, close + 1) == QUOTE
                ):
                    close += 1 + (data[close] == QUOTE)
                closed = peek(data, close) == QUOTE and peek(data, close + 1) in (separator, NEWLINE, SPACE)
                first, close = (at + 1 + (peek(data, at + 1) == SPACE), close) if closed else (at, at)
            place = places[cell] if cell < len(places) else -1
            value, end = UNREADABLE, first
            if place >= 0:
                value, end = read_number(data, first, mark if first > at or mark != separator else POINT)
            at, plain = end, True
            while True:
                byte = peek(data, at)
                if at >= close and (byte in (separator, NEWLINE) or (spaced and byte == TAB)):
                    break
                plain &= byte in (SPACE, TAB, SEMICOLON) or (at == close and byte == QUOTE)
                at += 1
            if place >= 0 and plain:
                values[rows, place] = value if end > first else EMPTY
            elif place >= 0:
                values[rows, place] = _time_within(data, first, at, digits)
            at, cell = at + 1, cell + 1
        rows += 1
    return values[:rows], starts[:rows]


@kernel
def _time_within(data: Bytes, start: int, stop: int, digits: int) -> float:
    for at in range(start, stop):
        if is_digit(data[at]) and (at == start or not is_digit(data[at - 1])):
            seconds, end = read_time(data, at, stop, 2, digits)
            if end > at:
                return seconds
    return UNREADABLE


@kernel
def scan_lines(data: Bytes, mark: int, digits: int) -> tuple[Integers, Doubles, Integers]:
    """A row for each line that is not empty, then all their numbers, and the span of each."""
    lines = np.empty((count_line_ends(data), LETTERS + 1), np.int64)
    values, spans = np.empty(len(data)), np.empty((len(data), 2), np.int64)
    at = rows = count = 0
    while at < len(data) - PADDING:
        start, first, shape, full, lead, letters, last = at, count, 0, 0, 0, 0, -1
        in_word = checksum = False
        while peek(data, at) != NEWLINE and peek(data, at) != RETURN:
            byte, value, end = peek(data, at), np.nan, at
            if MAY_BEGIN_NUMBER[byte] > in_word:
                value, end = read_number(data, at, mark)
            after = peek(data, end)
            if in_word and is_digit(byte):
                # Digits belong to a word, as in `accel1` or `m/s^2`, but for those of `ax0.25` and `X12 Y3`.
                names = peek(data, end + (after == SPACE)) in (COLON, EQUALS) or after == UNDERSCORE
                lone_axis = X <= data[at - 1] | LOWER <= Z and not (at - start > 1 and is_letter(data[at - 2]))
                end = end if (lone_axis and not names) or read_digits(data, at, 0)[1] < end - 1 else at
            elif after in (COLON, MINUS, SLASH, POINT) and is_digit(byte):
                seconds, time_end = read_time(data, at, len(data), 3, digits)
                value, end = (seconds, time_end) if time_end > at else (value, end)
            if end > at and not checksum:
                values[count], spans[count, 0], spans[count, 1] = value, at, end
                lead = lead if count > first else full
                shape = full = (full * 263 + 257) & 0xFFFF_FFFF_FFFF
                at, last, count, in_word = end, end, count + 1, False
                continue
            checksum |= (byte == STAR) & (at == last)
            if byte != SPACE and byte != TAB and not checksum:
                full = (full * 263 + byte + 1) & 0xFFFF_FFFF_FFFF
                shape = full if at == last else shape  # what touches a number may once have been a digit
            letters += is_letter(byte)
            in_word = is_letter(byte) | (in_word & (is_digit(byte) | (byte == UNDERSCORE) | (byte == CARET)))
            at += 1
        if full:
            facts = (start, at, first, count - first, shape, full, lead, letters)
            for field in range(len(facts)):
                lines[rows, field] = facts[field]
            rows += 1
        at += 1
    return lines[:rows], values[:count], spans[:count]


@kernel
def gather(
    data: Bytes, steps: Integers, picks: Integers, known: Integers, state: Integers, sample: Doubles,
    axes: int, mark: int, digits: int, max_misses: int,
) -> tuple[Doubles, Integers, NDArray[np.bool_], Integers, int]:  # fmt: skip
    """Read samples that each span the lines in `steps`, until `max_misses` lines in a row have given none.

    A step is a row of `scan_lines`, with the heading that it must be under, or 0, in place of START. `picks` has the
    step and the place on its line of each value, the first `axes` being axes. `known` has the shape of every line
    that recurs, and 1 beside a heading's. `state` and the unfinished `sample` are carried to the next call.
    Returns the fields of `Rows`, and the number of bytes used.
    """
    lines, values, _ = scan_lines(data, mark, digits)
    samples, starts = np.empty((len(lines), len(picks))), np.empty(len(lines), np.int64)
    damaged, chatter = np.empty(len(lines), np.bool_), np.empty(len(lines), np.int64)
    rows = chatters = 0
    for at in range(len(lines)):
        if state[MISSES] >= max_misses:
            return samples[:rows], starts[:rows], damaged[:rows], chatter[:chatters], lines[at, START]
        state[MISSES] += 1
        shape, full, count = lines[at, SHAPE], lines[at, FULL_SHAPE], lines[at, COUNT]
        recurs, step, due = False, -1, state[STEP]
        for each in range(len(known)):
            if known[each, 0] == shape or known[each, 0] == full:
                recurs, state[HEADING] = True, known[each, 0] if known[each, 1] else state[HEADING]
        for each in range(0, due + 1, max(due, 1)):  # the first step, and the one that is due
            fits = (steps[each, SHAPE] == shape or steps[each, SHAPE] == full) and steps[each, COUNT] == count
            step = each if fits and (steps[each, START] == 0 or steps[each, START] == state[HEADING]) else step
        broken = due > 0 and step != due and recurs
        if not recurs:
            # A damaged sample still looks like one in two ways out of three; chatter does not.
            likeness = (lines[at, LEAD] == steps[due, LEAD]) + (abs(lines[at, LETTERS] - steps[due, LETTERS]) <= 2)
            broken = 0 < count < 8 * steps[due, COUNT] and likeness + (steps[due, COUNT] < 2 * count) >= 2
            state[HEADING], chatter[chatters], chatters = 0, lines[at, START], chatters + (not broken)
        if broken:
            for pick in range(len(picks)):
                samples[rows, pick] = np.nan
            starts[rows], damaged[rows] = lines[at, START], True
            rows, state[STEP], state[GARBLED] = rows + 1, 0, state[GARBLED] + 1
        if step < 0:
            continue
        for pick in range(len(picks)):
            if picks[pick, 0] == step:
                sample[pick] = values[lines[at, FIRST] + picks[pick, 1]]
        state[STEP] = step + 1
        if step + 1 == len(steps):
            lost = False
            for pick in range(len(picks)):
                samples[rows, pick] = sample[pick]
                lost |= pick < axes and not abs(sample[pick]) < MAX_VALUE
            for pick in range(axes * lost):
                samples[rows, pick] = np.nan
            starts[rows], damaged[rows], rows = lines[at, START], False, rows + 1
            state[STEP], state[MISSES], state[GARBLED] = 0, 0, state[GARBLED] + lost
    return samples[:rows], starts[:rows], damaged[:rows], chatter[:chatters], len(data) - PADDING
