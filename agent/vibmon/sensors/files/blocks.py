"""A text file, a block of whole lines at a time."""

import io
from collections.abc import Iterator

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.cells import plain

MAX_LINE_CHARS = 100_000
BLOCK_CHARS = 1_000_000


def text_blocks(file: StoredFile) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line. No block ends inside a quoted cell."""
    file.refuse_binary()
    number = 1
    with io.TextIOWrapper(file.open(), "utf-8-sig", errors="replace") as stream:
        while text := stream.read(BLOCK_CHARS):
            text += stream.readline(MAX_LINE_CHARS + 1)
            if '"' in text and text.count('"') % 2:
                text += _rest_of_quote(stream)
            _refuse_long_line(text, number)
            yield number, (data := plain((text if text.endswith("\n") else text + "\n").encode()))
            number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _rest_of_quote(stream: io.TextIOBase) -> str:
    rest = ""
    while len(rest) < MAX_LINE_CHARS and (line := stream.readline(MAX_LINE_CHARS + 1)):
        rest += line
        if line.count('"') % 2:
            break
    return rest


def _refuse_long_line(text: str, first_number: int) -> None:
    start = 0
    while len(text) - start > MAX_LINE_CHARS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARS + 1)
        if end < 0:
            number = first_number + text.count("\n", 0, start)
            raise VibmonError(f"line {number:,} is longer than {MAX_LINE_CHARS:,} characters. Save a row a line.")
        start = end + 1
