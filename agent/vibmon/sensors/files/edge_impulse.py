"""Edge Impulse's JSON data acquisition format."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from typing import Any

import ijson
import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.source import BLOCK_SAMPLES, SAMPLE_ROWS, Block, Source
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.axes import find_axes
from vibmon.sensors.lines.names import Column, stated_unit


def json_source(file: StoredFile, wanted: str | None) -> Source:
    sensors = next(_items(file, "payload.sensors"), None)
    if not isinstance(sensors, list) or not sensors or not all(isinstance(sensor, dict) for sensor in sensors):
        raise VibmonError("this JSON has no `payload.sensors`, so it is not Edge Impulse's. Save the data as CSV.")
    interval_ms = next(_items(file, "payload.interval_ms"), None)

    def batches(size: int) -> Iterator[np.ndarray]:
        rows = _items(file, "payload.values.item")
        while batch := list(islice(rows, size)):
            try:
                values = np.array(batch, float).reshape(len(batch), len(sensors))
            except (ValueError, TypeError):
                raise VibmonError(f"each of `payload.values` must hold {len(sensors)} numbers.") from None
            yield values

    head = next(batches(SAMPLE_ROWS), np.empty((0, len(sensors))))
    columns = [
        Column.titled(at + 1, str(sensor.get("name", "")), unit=str(sensor.get("units", "")), values=head[:, at])
        for at, sensor in enumerate(sensors)
    ]
    axes = find_axes(columns, wanted)
    return Source(
        kind="Edge Impulse JSON",
        axes=axes.labels,
        blocks=lambda: (Block(values[:, axes.indexes].reshape(-1, axes.count)) for values in batches(BLOCK_SAMPLES)),
        unit=stated_unit(axes.columns),
        rate_hz=round(1000 / interval_ms, 6) if isinstance(interval_ms, int | float) and interval_ms > 0 else None,
    )


def _items(file: StoredFile, place: str) -> Iterator[Any]:
    with file.open() as stream:
        if file.start.startswith(BOM_UTF8):  # the JSON parser takes bytes, and refuses this mark
            stream.read(len(BOM_UTF8))
        try:
            yield from ijson.items(stream, place, use_float=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise VibmonError(f"the JSON is damaged or cut short: {str(error).splitlines()[0]}") from None
