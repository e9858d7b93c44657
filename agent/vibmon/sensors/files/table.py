"""Any table of numbers, whole and in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.arrays import mapped
from vibmon.sensors.files.source import warn
from vibmon.sensors.files.stored import NPY, PARQUET, StoredFile
from vibmon.sensors.lines.names import Column, chosen, listing

MAX_VALUES = 20_000_000  # 160 MB, which the smallest Raspberry Pi 4 can spare twice over
TOO_LARGE = f"a table may hold at most {MAX_VALUES:,} numbers. Split it, or give fewer --columns."


def read_table(path: Path, columns: str | None = None) -> tuple[list[str], np.ndarray]:
    """The names of the numeric columns, or of those in `columns`, and their values: float64 (rows, columns)."""
    file = StoredFile(path)
    with file.explained():
        read = _array if file.start.startswith(NPY) else _parquet if file.start.startswith(PARQUET) else _text
        picked, values = read(file, columns)
    return [column.label for column in picked], values


def _array(file: StoredFile, wanted: str | None) -> tuple[list[Column], np.ndarray]:
    array = mapped(file)
    if array.size > MAX_VALUES:
        raise VibmonError(TOO_LARGE)
    columns = [Column(number) for number in range(1, array.shape[1] + 1)]
    picked = chosen(columns, wanted, len(columns)) if wanted else list(range(len(columns)))
    return _finite([columns[index] for index in picked], np.array(array[:, picked], float, order="C"))


def _parquet(file: StoredFile, wanted: str | None) -> tuple[list[Column], np.ndarray]:
    from vibmon.sensors.files.parquet import parquet_columns, parquet_values

    columns = _picked(file, parquet_columns(file), wanted)
    return _finite(columns, _joined(columns, parquet_values(file, [each.number - 1 for each in columns])))


def _text(file: StoredFile, wanted: str | None) -> tuple[list[Column], np.ndarray]:
    import polars as pl

    from vibmon.sensors.files.delimited import refuse_grouping
    from vibmon.sensors.files.rows import find_layout, read_rows

    layout, _ = find_layout(file)
    columns = _picked(file, layout.columns, wanted)
    refuse_grouping(columns, layout.mark)

    def exact_scan(data: np.ndarray, mark: int, digits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scanner rounds well enough for a float32 sample, but can miss a float64's last digit."""
        lines, values, spans = layout.scan(data, mark, digits)
        texts = pl.lit(data.tobytes()).bin.slice(pl.Series(spans[:, 0]), pl.Series(spans[:, 1] - spans[:, 0]))
        numbers = texts.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        exact = pl.select(numbers).to_series().to_numpy()  # NaN for a time, and where there is no number
        return lines, np.where(np.isfinite(exact), exact, values), spans

    def blocks() -> Iterator[np.ndarray]:
        indexes = [each.number - 1 for each in columns]
        rows = read_rows(file, replace(layout, scan=exact_scan), indexes, len(indexes), 0)
        for (values, starts, wordy, _), quote in rows:
            if len(bad := starts[~np.isfinite(values).all(axis=1)]):
                fault = f"each of {listing(columns)} needs one plain, finite number"
                raise VibmonError(f"{fault}, unlike {quote(bad[0])}. Correct it, or remove the row.")
            if len(wordy) and (starts > wordy[0]).any():
                raise VibmonError(f"there are no numbers at {quote(wordy[0])}. Correct it, or remove the row.")
            if len(wordy):
                warn(file.name, f"the text below the table is passed over, from {quote(wordy[0])}.")
            yield values

    return columns, _joined(columns, blocks())


def _picked(file: StoredFile, columns: Sequence[Column], wanted: str | None) -> list[Column]:
    if wanted:
        return [columns[index] for index in chosen(columns, wanted, len(columns))]
    if not (picked := [each for each in columns if each.numeric]):
        raise VibmonError(f"none of the columns holds plain numbers: {listing(columns)}.")
    if others := [each for each in columns if not each.numeric and (each.title or any(each.cells))]:
        warn(file.name, f"columns that do not hold plain numbers are left out: {listing(others)}.")
    if clocks := [each for each in picked if each.named_time or (each.named_counter and each.rises)]:
        warn(file.name, f"time or row numbers are taken as data: {listing(clocks)}. --columns can leave them out.")
    return picked


def _joined(columns: Sequence[Column], blocks: Iterable[np.ndarray]) -> np.ndarray:
    held, size = [], 0
    for block in blocks:
        if (size := size + block.size) > MAX_VALUES:
            raise VibmonError(TOO_LARGE)
        held.append(np.ascontiguousarray(block))
    if not size:
        raise VibmonError(f"there are no numbers in {listing(columns)}.")
    return np.concatenate(held)


def _finite(columns: list[Column], values: np.ndarray) -> tuple[list[Column], np.ndarray]:
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise VibmonError(f"row {bad[0, 0] + 1:,} of {columns[bad[0, 1]].label} is not a finite number.")
    return columns, values
