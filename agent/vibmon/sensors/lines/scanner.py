"""The Numba kernels that read text: cells between separators, or numbers among whatever a program prints.

A printed line's shape is a hash of everything but its numbers and spaces. Samples from one program share a shape
whatever their values, and almost any damage to a line changes it.
"""

import re
from collections.abc import Callable

import numpy as np
from numba.extending import register_jitable
from numpy import ndarray

from vibmon.jit import Function, kernel
from vibmon.sensors.scale import MAX_G

# Of a line: its bytes, its values, its shape up to the last of them, in full and before the first, and its letters.
START, END, FIRST, COUNT, SHAPE, FULL, LEAD, LETTERS = range(8)
STEP, HEADING, MISSES, SPOILT, PATIENCE = range(5)  # what `gather` keeps, and then what it is told
EMPTY, UNREADABLE = -np.inf, np.inf  # values where there is no number; NaN is the sensor's own mark
PADDING = 8  # line ends after the data, so that the kernels may look ahead unchecked
MAX_MANTISSA = 10**17  # further digits would overflow an int64
SHAPE_BITS = (1 << 31) - 1
MAX_QUOTED = 2000  # a quote that is not closed by then is noise, or inches
POWERS_OF_TEN = np.array([float(10**power) for power in range(309)] + [np.inf])  # exact up to 22
NOT_NUMBERS = tuple(int.from_bytes(word) for word in (b"nan", b"inf", b"ovf"))  # Arduino's print writes all three
BEGINS_NUMBER = np.array([2 * (byte in b"0123456789+-.") + (byte in b"nioNIO") for byte in range(256)], np.uint8)
NEWLINE, RETURN, TAB, SPACE, PLUS, MINUS, POINT, COMMA, COLON, SEMICOLON, EQUALS, QUOTE = b'\n\r\t +-.,:;="'
ZERO, STAR, SLASH, BRACKET, UNDERSCORE, CARET, A, E, M, P, X, Z = b"0*/]_^aempxz"
LOWER = 0x20  # the bit that makes a letter lower case

Scan = tuple[ndarray, ndarray, ndarray]  # a row for each line, all their values, and the span of each value
inner: Callable[[Function], Function] = register_jitable(forceinline=True, error_model="numpy")


def plain(data: bytes) -> bytes:
    """UTF-8 text without a terminal's colour codes, and with ASCII's minus signs and spaces."""
    data = data if data.isascii() else data.replace("−".encode(), b"-").replace("\xa0".encode(), b" ")
    return re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]", b"", data) if b"\x1b" in data else data


def padded(lines: bytes) -> ndarray:
    """Whole lines, as the kernels take them."""
    return np.frombuffer(lines + b"\n" * PADDING, np.uint8)


@inner
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte < ZERO + 10)


@inner
def is_letter(byte: int) -> bool:
    return (byte | LOWER >= A) & (byte | LOWER <= Z)


@inner
def is_either(value: int, one: int, other: int) -> bool:
    return (value == one) | (value == other)  # Numba's `in` is a loop


@inner
def peek(data: ndarray, at: int) -> int:
    return int(np.int64(data[np.uint64(at)]))  # an unsigned index spares the check for a negative one


@inner
def read_digits(data: ndarray, at: int, number: int) -> tuple[int, int, int]:
    """`number` with the digits at `at` appended, the index after them, and how many of them did not fit."""
    while is_digit(peek(data, at)) and number < MAX_MANTISSA:
        number, at = number * 10 + peek(data, at) - ZERO, at + 1
    end = at
    while number >= MAX_MANTISSA and is_digit(peek(data, end)):
        end += 1
    return number, end, end - at


@inner
def read_number(data: ndarray, start: int, mark: int) -> tuple[float, int]:
    """The number at `start` and the index after it, which is `start` if there is none. `mark` serves as a point."""
    sign = peek(data, start)
    first = start + is_either(sign, MINUS, PLUS)
    mantissa, at, exponent = read_digits(data, first, 0)
    if is_either(peek(data, at), POINT, mark) and (at > first or is_digit(peek(data, at + 1))):
        mantissa, end, dropped = read_digits(data, at + 1, mantissa)
        exponent, at = exponent + dropped + at + 1 - end, end
    if at == first:
        word = peek(data, at) << 16 | peek(data, at + 1) << 8 | peek(data, at + 2)
        return np.nan, at + 3 if word | 0x202020 in NOT_NUMBERS and not is_letter(peek(data, at + 3)) else start
    if peek(data, at) | LOWER == E and is_digit(peek(data, at + 1 + (peek(data, at + 1) in (MINUS, PLUS)))):
        power, end, _ = read_digits(data, at + 2 - is_digit(peek(data, at + 1)), 0)
        exponent, at = exponent + (-power if peek(data, at + 1) == MINUS else power), end
    scale = POWERS_OF_TEN[np.uint64(min(abs(exponent), len(POWERS_OF_TEN) - 1))]
    return (mantissa / scale if exponent < 0 else mantissa * scale) * (1 - 2 * (sign == MINUS)), at


@kernel
def read_time(data: ndarray, start: int, separator: int, digits: int) -> tuple[float, int]:
    """Likewise a time: seconds since midnight, or since 1970 if the year comes first. `separator` is -1 in quotes.

    A fraction counts as `digits` long if it is shorter: 3 makes 10.21 mean 10.021.
    """
    seconds, at, _ = read_digits(data, start, 0)
    days, first, mark = 0, start, peek(data, at)
    if at - start == 4 and mark in (MINUS, SLASH, POINT):
        month, middle, _ = read_digits(data, at + 1, 0)
        day, end, _ = read_digits(data, middle + 1, 0)
        if peek(data, middle) == mark and month <= 12 and day <= 31 and RETURN < peek(data, end) != separator:
            year, since_march = seconds - (month < 3), (month + 9) % 12
            days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * since_march + 2) // 5 + day - 719_469
            first = end + 1 + (peek(data, end + 1) == SPACE)
            seconds, at, _ = read_digits(data, first, 0)
    hour, parts, longest = seconds, 1, at - first
    while parts < 3 and at > first and peek(data, at) == COLON and is_digit(peek(data, at + 1)):
        part, end, _ = read_digits(data, at + 1, 0)
        seconds, parts, longest, at = 60 * seconds + part, parts + 1, max(longest, end - at - 1), end
    if (parts < 2 or longest > 3) if separator else (parts < 3 or longest > 2):  # 512:498:610 may be a sample
        return np.nan, start
    total, (fraction, end, _) = 86_400.0 * days + seconds, read_digits(data, at + 1, 0)
    comma_serves = separator != COMMA if separator else peek(data, end) in (SPACE, BRACKET)
    if end > at + 1 and (peek(data, at) in (POINT, COLON) or (peek(data, at) == COMMA and comma_serves)):
        total, at = total + fraction / POWERS_OF_TEN[min(max(end - at - 1, digits), 17)], end
    half = at + (peek(data, at) == SPACE != separator)
    if peek(data, half) | LOWER in (A, P) and peek(data, half + 1) | LOWER == M and not is_letter(peek(data, half + 2)):
        total, at = total + 43_200 * ((peek(data, half) | LOWER == P) - (hour == 12)), half + 2
    return total, at + (peek(data, at) == Z - LOWER)


@kernel
def scan_cells(separator: int, data: ndarray, mark: int, digits: int) -> Scan:
    """A cell's value is its time, or else its only number. Its span is empty unless it is that number."""
    lines, values = np.empty((len(data), COUNT + 1), np.int32), np.empty(len(data))
    spans = np.empty((np.count_nonzero((data == separator) | (data <= NEWLINE)), 2), np.int32)  # more is slower
    at = rows = count = lines[0, START] = lines[0, FIRST] = 0
    also = TAB if separator == SPACE else NEWLINE
    while at < len(data) - PADDING:
        while peek(data, at) == SPACE or peek(data, at) == TAB != separator:
            at += 1
        close = at + 1
        while peek(data, at) == QUOTE and close < min(at + MAX_QUOTED, len(data) - PADDING) and data[close] != QUOTE:
            close += 1 + 2 * (data[close + 1] == data[close + 2] == QUOTE)
        quoted = peek(data, at) == peek(data, close) == QUOTE and peek(data, close + 1) in (separator, NEWLINE, SPACE)
        first = at + quoted + (quoted and peek(data, at + 1) == SPACE)
        value, at = read_number(data, first, mark if quoted or mark != separator else POINT)
        spans[np.uint64(count), 0], spans[np.uint64(count), 1] = first, at
        value, timed = value if at > first else EMPTY, False
        while quoted or not (is_either(peek(data, at), separator, NEWLINE) or peek(data, at) == also):
            if not timed and peek(data, at) not in (SPACE, TAB, SEMICOLON, QUOTE):
                value, end = read_time(data, first, -1 if quoted else separator, digits) if first < at else (0.0, at)
                timed, spans[count, 1] = end > at, spans[count, 0]
                value, at = (value, end - 1) if timed else (UNREADABLE, at)
            quoted, first, at = quoted and at < close, first if is_digit(peek(data, at)) else at + 1, at + 1
        values[count], count, at = value, count + 1, at + 1
        if peek(data, at - 1) == NEWLINE:
            lines[rows, END], lines[rows, COUNT], rows = at - 1, count - lines[rows, FIRST], rows + 1
            lines[rows, START], lines[rows, FIRST] = at, count
    return lines[:rows], values[:count], spans[:count]


@kernel
def scan_lines(data: ndarray, mark: int, digits: int) -> Scan:
    """The values are all the numbers and times. An empty line has no row."""
    most = len(data) // 2
    lines, values, spans = np.empty((most, LETTERS + 1), np.int32), np.empty(most), np.empty((most, 2), np.int32)
    at = rows = count = 0
    while at < len(data) - PADDING:
        start, first, shape, full, lead, letters, last, in_word = at, count, 0, 0, 0, 0, -1, False
        while not is_either(peek(data, at), NEWLINE, RETURN):
            byte = peek(data, at)
            if BEGINS_NUMBER[np.uint64(byte)] > in_word:
                value, end = read_number(data, at, mark)
                after = peek(data, end)
                if in_word and is_digit(byte):
                    # Digits belong to a word, as in `accel1` or `m/s^2`, but for those of `ax0.25` and `X12 Y3`.
                    names = peek(data, end + (after == SPACE)) in (COLON, EQUALS, UNDERSCORE)
                    lone_axis = X <= data[at - 1] | LOWER <= Z and not (at - start > 1 and is_letter(data[at - 2]))
                    end = end if (lone_axis and not names) or read_digits(data, at, 0)[1] < end - 1 else at
                elif MINUS <= after <= COLON and is_digit(byte):
                    seconds, time_end = read_time(data, at, 0, digits)
                    value, end = (seconds, time_end) if time_end > at else (value, end)
                if end > at:
                    values[np.uint64(count)], spans[np.uint64(count), 0], spans[np.uint64(count), 1] = value, at, end
                    lead = lead if count > first else full
                    shape = full = (full * 257 + 257) & SHAPE_BITS
                    at, last, count, in_word = end, end, count + 1, False
                    while after == STAR and peek(data, at) > RETURN:  # a checksum
                        at += 1
                    continue
            if byte != SPACE and byte != TAB:
                full = (full * 257 + byte + 1) & SHAPE_BITS
                shape = full if at == last else shape  # what touches a number may once have been a digit
            letters, at = letters + is_letter(byte), at + 1
            in_word = is_letter(byte) or (in_word and (is_digit(byte) or is_either(byte, UNDERSCORE, CARET)))
        lines[rows, START], lines[rows, END], lines[rows, FIRST], lines[rows, COUNT] = start, at, first, count - first
        lines[rows, SHAPE], lines[rows, FULL], lines[rows, LEAD], lines[rows, LETTERS] = shape, full, lead, letters
        rows, at = rows + (full > 0), at + 1
    return lines[:rows], values[:count], spans[:count]


@inner
def fits(steps: ndarray, step: int, shape: int, full: int, count: int, heading: int) -> bool:
    under = is_either(steps[step, START], 0, heading)
    return bool(under & is_either(steps[step, SHAPE], shape, full) & (steps[step, COUNT] == count))


@kernel
def gather(
    lines: ndarray,
    values: ndarray,
    size: int,
    steps: ndarray,
    picks: ndarray,
    known: ndarray,
    state: ndarray,
    held: ndarray,
) -> tuple[ndarray, ndarray, ndarray, int]:
    """Samples that each span the `steps`, their starts, those of the chatter, and how many of `size` bytes were used.

    A step is a line, with the heading that it must be under, or 0, for its START. `picks` has the step and the place
    on it of each value. `known` has the shape of every line that recurs, and 1 beside a heading's. `state` and the
    `held` part of a sample are carried from call to call. It stops after `state[PATIENCE]` lines without a sample.
    """
    samples, starts = np.empty((len(lines), len(picks))), np.empty((2, len(lines)), np.int64)
    at = rows = chatter = 0
    due, heading, misses, spoilt = state[STEP], state[HEADING], state[MISSES], False
    while at < len(lines) and misses < state[PATIENCE]:
        shape, full, count, step, recurs = lines[at, SHAPE], lines[at, FULL], lines[at, COUNT], -1, False
        for each in range(len(known)):
            if is_either(known[each, 0], shape, full):
                recurs, heading = True, known[each, 0] if known[each, 1] else heading
        if fits(steps, due, shape, full, count, heading):
            step = due
        elif fits(steps, 0, shape, full, count, heading):
            step = 0
        broken = due > 0 and step != due
        if not recurs:  # a damaged sample still looks like one in two ways out of three; chatter does not
            likeness = (lines[at, LEAD] == steps[due, LEAD]) + (abs(lines[at, LETTERS] - steps[due, LETTERS]) <= 2)
            broken = 0 < count < 8 * steps[due, COUNT] and likeness + (steps[due, COUNT] < 2 * count) >= 2
            heading, starts[1, chatter], chatter = 0, lines[at, START], chatter + (not broken)
        for pick in range(len(picks)):
            value = values[np.uint64(lines[at, FIRST] + picks[pick, 1])] if picks[pick, 0] == step else held[pick]
            held[pick], samples[np.uint64(rows), pick] = value, UNREADABLE if broken else value
            spoilt |= broken | (not abs(value) < MAX_G)
        whole = step + 1 == len(steps)
        starts[0, rows], rows, at = lines[at, START], rows + (broken | whole), at + 1
        due, misses = (0, 0) if whole else (step + 1 if step >= 0 or broken else due, misses + 1)
    state[STEP], state[HEADING], state[MISSES], state[SPOILT] = due, heading, misses, spoilt
    return samples[:rows], starts[0, :rows], starts[1, :chatter], lines[at, START] if at < len(lines) else size
