"""Moved to `vibmon.learning.blocks`."""

from vibmon.learning.blocks import KEEP_ONE_IN, BlockKeeper

__all__ = ["KEEP_ONE_IN", "BlockKeeper"]
