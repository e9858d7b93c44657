"""Keeping an evenly spaced few of many."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def spaced(count: int, most: int) -> list[int]:
    """At most `most` indexes below `count`, evenly spaced, from the first to the last."""
    kept = min(count, most)
    return [round(place * (count - 1) / max(kept - 1, 1)) for place in range(kept)]


def thin(items: Sequence[Item], most: int) -> list[Item]:
    return [items[index] for index in spaced(len(items), most)]


def thin_stream(items: Iterable[Item], most: int) -> list[Item]:
    """Between half of `most` and `most` of a stream too long to hold."""
    kept, stride = [], 1
    for number, item in enumerate(items):
        if number % stride == 0:
            kept.append(item)
            if len(kept) > most:
                kept, stride = kept[::2], 2 * stride
    return kept
