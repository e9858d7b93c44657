"""Parquet tables."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from vibmon.errors import VibmonError
from vibmon.sensors.files.source import BLOCK_SAMPLES, SAMPLE_ROWS, Source
from vibmon.sensors.files.stamps import find_stamps
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.axes import find_axes
from vibmon.sensors.lines.names import Column, stated_unit

READ_ROWS = 8 * BLOCK_SAMPLES  # at a time: each read decodes whole row groups


def parquet_source(file: StoredFile, wanted: str | None) -> Source:
    columns = parquet_columns(file)
    axes = find_axes(columns, wanted)
    stamps = find_stamps(file.name, axes, columns, lambda each: next(parquet_values(file, each.indexes)))
    indexes, count = [*axes.indexes, *stamps.indexes], axes.count
    return Source(
        kind="Parquet",
        axes=axes.labels,
        blocks=lambda: (stamps.block(values, count) for values in parquet_values(file, indexes)),
        unit=stated_unit(axes.columns),
        clock=stamps.clock,
    )


def parquet_columns(file: StoredFile) -> list[Column]:
    head = _slice(file, 0, SAMPLE_ROWS)
    numbers = head.select(_as_number(each.name, each.dtype) for each in head)
    return [
        Column.titled(
            number,
            each.name,
            unit="s" if each.dtype.is_temporal() else "",
            values=values.to_numpy(),
            cells=each.cast(pl.String).fill_null("").to_list() if each.dtype in (pl.String, pl.Categorical) else (),
        )
        for number, (each, values) in enumerate(zip(head, numbers, strict=True), 1)
    ]


def parquet_values(file: StoredFile, indexes: Sequence[int]) -> Iterator[np.ndarray]:
    """Blocks of (rows, columns), with NaN for anything but a number."""
    start = 0
    while len(frame := _slice(file, start, READ_ROWS, indexes)):
        for part in frame.select(_as_number(each.name, each.dtype) for each in frame).iter_slices(BLOCK_SAMPLES):
            yield part.to_numpy()
        start += READ_ROWS


def _as_number(name: str, kind: pl.DataType) -> pl.Expr:
    """Times become seconds."""
    column = pl.selectors.by_name(name).as_expr()
    if kind in (pl.Datetime, pl.Duration):
        return (column.dt.epoch("ns") if kind == pl.Datetime else column.dt.total_nanoseconds()) / 1e9
    return (
        column.cast(pl.Float64, strict=False) if kind.is_numeric() or kind == pl.String else (column.is_null() * np.nan)
    )


def _slice(file: StoredFile, start: int, rows: int, indexes: Sequence[int] | None = None) -> pl.DataFrame:
    try:
        with file.open() as stream:
            table = pl.scan_parquet(stream)
            return (table if indexes is None else table.select(pl.nth(indexes))).slice(start, rows).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise VibmonError(f"the Parquet file is damaged or cut short ({str(error).splitlines()[0]}).") from None
