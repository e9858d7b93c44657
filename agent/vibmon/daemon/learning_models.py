"""Moved to `vibmon.learning.models`."""

from vibmon.learning.models import check_fits, starting_model

__all__ = ["check_fits", "starting_model"]
