"""Spellings that every package shares."""

import re

# Control characters and line separators drive a terminal, and the rest reverse the text that follows them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it: 45 s, 12 min, 3.5 h, 2.0 days."""
    if seconds >= 2 * 86_400:
        return f"{seconds / 86_400:,.1f} days"
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


def printable(text: str) -> str:
    """Users' text on one line, with a space for each control character."""
    return _CONTROLS.sub(" ", text)
