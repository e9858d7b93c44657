"""Binary recordings: NumPy arrays and WAV."""

from collections.abc import Iterator
from tokenize import TokenError
from typing import cast

import numpy as np

from vibmon.errors import VibmonError
from vibmon.sensors.files.source import BLOCK_SAMPLES, Block, Source
from vibmon.sensors.files.stored import StoredFile
from vibmon.sensors.lines.names import MAX_AXES, Column, chosen
from vibmon.units import Unit

WAV_BITS = {"PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
STAMP_ROWS = 100  # vibration does not rise this many times in a row while another axis falls


def mapped(file: StoredFile) -> np.ndarray:
    """A .npy file as (rows, columns), none of it read yet."""
    try:
        array = np.load(file.path, mmap_mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise VibmonError(f"this is not a whole .npy array of numbers ({error}).") from None
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or not array.size:
        raise VibmonError(f"the array is {array.dtype} of shape {array.shape}. Save real numbers, a sample a row.")
    return array[:, None] if array.ndim == 1 else array


def npy_source(file: StoredFile, columns: str | None) -> Source:
    def samples() -> np.ndarray:
        array = mapped(file)
        return array.T if len(array) <= MAX_AXES < array.shape[1] else array

    length, width = samples().shape
    picked = _channels(width, columns)
    rises = [(np.diff(samples()[:STAMP_ROWS, index].astype(float)) > 0).all() for index in picked]
    if not columns and length >= STAMP_ROWS and rises[0] and not all(rises):
        raise VibmonError("column 1 only rises, as time does. Give the axes with --columns.")

    offset, kind, by_rows = cast(np.memmap, samples()).offset, samples().dtype, samples().flags.c_contiguous
    rows = max(BLOCK_SAMPLES * MAX_AXES // max(width, MAX_AXES), 1)  # a wide array is read in shorter blocks

    def blocks() -> Iterator[Block]:
        with file.path.open("rb") as stream:
            stream.seek(offset)
            for start in range(0, length, rows):
                if by_rows:
                    values = np.empty((min(rows, length - start), width), kind)
                    if stream.readinto(values.data) < values.nbytes:
                        raise EOFError("it shrank while it was read")
                else:  # a fresh map for each block, since the pages of a lasting one would stay resident
                    values = np.array(samples()[start : start + rows])
                yield Block(values[:, picked] if columns else values)

    names = tuple(f"column {index + 1}" for index in picked)
    return Source(kind="NumPy array", axes=names, blocks=blocks, default_unit=Unit.G, samples_hint=length)


def wav_source(file: StoredFile, columns: str | None) -> Source:
    import soundfile

    try:
        about = soundfile.info(file.path)
    except soundfile.LibsndfileError as error:
        raise VibmonError(f"this is not a readable WAV file: {error.error_string}") from None
    if about.subtype not in (*WAV_BITS, "FLOAT", "DOUBLE"):
        raise VibmonError(f"the WAV file is compressed ({about.subtype_info}). Save it as PCM or floating point.")
    picked = _channels(about.channels, columns)
    full_scale = 2 ** (WAV_BITS.get(about.subtype, 1) - 1)  # soundfile scales integers to ±1

    def blocks() -> Iterator[Block]:
        for values in soundfile.blocks(file.path, BLOCK_SAMPLES, always_2d=True):
            yield Block(values[:, picked] * full_scale)

    return Source(
        kind=f"WAV, {about.subtype_info}",
        axes=tuple(f"channel {index + 1}" for index in picked),
        blocks=blocks,
        counts=about.subtype in WAV_BITS,
        rate_hz=about.samplerate,
        samples_hint=about.frames,
    )


def _channels(width: int, columns: str | None) -> list[int]:
    if columns:
        return chosen([Column(number) for number in range(1, min(width, BLOCK_SAMPLES) + 1)], columns)
    if width > MAX_AXES:
        raise VibmonError(f"there are {width:,} columns. Give up to {MAX_AXES} of them with --columns, as in 2,3,4.")
    return list(range(width))
