"""Moved to `vibmon.learning.teacher`."""

from vibmon.learning.teacher import Teacher

__all__ = ["Teacher"]
