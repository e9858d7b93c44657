"""Running windows in blocks, from the store or from a replayed recording, for the map and the report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vibmon.features.settings import FeatureSettings
from vibmon.reading import STATE_CODES, epoch_s
from vibmon.store import history
from vibmon.store.database import Store
from vibmon.store.records import BLOCK_WINDOWS
from vibmon.store.span import Span

if TYPE_CHECKING:  # it loads Numba, which the web page must do without
    from vibmon.monitor.pipeline import Step


class Windows(NamedTuple):
    features: NDArray[Any]  # float16 (windows, size)
    at_s: NDArray[np.float64]  # since the epoch, or from the start of a recording
    state_codes: NDArray[np.int64]


def joined(blocks: Iterable[Windows]) -> Windows:
    return Windows(*map(np.concatenate, zip(*blocks, strict=True)))


def columns(
    blocks: Sequence[Windows], measure: Callable[[NDArray[np.float32]], NDArray[Any]], each_window: bool
) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The times, and what `measure` makes of the features: for each window, or as the mean of each block."""
    features, at_s, _ = joined(blocks)
    values, lengths = measure(features.astype(np.float32)), np.array([len(block.at_s) for block in blocks])
    if each_window:
        return at_s, values
    starts = np.cumsum(lengths) - lengths
    return at_s[starts], np.add.reduceat(values, starts) / lengths[:, None]


def replayed_blocks(steps: Iterable["Step"]) -> Iterator[Windows]:
    running = ((step.features, step.offset_s, step.reading.state_code) for step in steps if step.running)
    while block := list(islice(running, BLOCK_WINDOWS)):
        features, at_s, state_codes = zip(*block, strict=True)
        yield Windows(np.array(features, np.float16), np.array(at_s), np.array(state_codes))


def stored_blocks(store: Store, span: Span, sensor: str, settings: FeatureSettings, most: int) -> Iterator[Windows]:
    """Each window has the worst state of its block."""
    for block in history.blocks(store, span, sensor, settings.key, most):
        yield Windows(
            np.frombuffer(block.features, "<f2").reshape(block.windows, -1),
            epoch_s(block.time) + settings.window_s * np.arange(1 - block.windows, 1),
            np.full(block.windows, STATE_CODES[block.state]),
        )


def stored_settings(store: Store, sensor: str) -> FeatureSettings | None:
    """Those of the newest block, if any."""
    key = history.last_key(store, sensor)
    return FeatureSettings.from_key(key) if key else None
