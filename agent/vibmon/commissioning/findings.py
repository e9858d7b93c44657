"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum


class Result(StrEnum):
    OK = "ok"
    ADVICE = "advice"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    finding: str  # unless the result is `ok`, it says how to put that right
