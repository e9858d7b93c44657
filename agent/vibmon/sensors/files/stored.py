"""A file's bytes, which can be read more than once even if they come from a pipe."""

import gzip
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from vibmon.errors import VibmonError

NPY = b"\x93NUMPY"
WAV = (b"RIFF", b"RF64")
PARQUET = b"PAR1"
UNSUPPORTED = {
    rb"PK\x03\x04": "a zip archive (.xlsx, .ods, .npz or .zip)",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, and not with gzip",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x89HDF": "an HDF5 file",
    rb"TDSm": "a TDMS file",
    rb"\xd0\xcf\x11\xe0": "an Excel 97 workbook",
    rb"SQLite format": "an SQLite database",
    rb" +-1 *\r?\n +\d+b?\s": "a Universal File (UFF)",
    rb"\xff\xfe..?\x00|\xfe\xff\x00": "UTF-16 text, not UTF-8",
}
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
MAX_CONTROL_SHARE = 0.03  # of random bytes, a tenth are; a capture from a port has a few, mostly where it begins
FORMATS = "vibmon reads UTF-8 text, .npy, Parquet, WAV and Edge Impulse JSON: export the samples as one of those."


class StoredFile:
    def __init__(self, path: Path) -> None:
        self.name = "stdin" if str(path) == "-" else str(path)
        self.path = path
        self.gzipped = False
        if str(path) == "-":
            self._spool(sys.stdin.buffer)
        elif path.is_char_device():
            raise VibmonError(f"{path}: this is a device, not a file. Save a port's data with `vibmon record`.")
        elif path.is_fifo():
            with path.open("rb") as pipe:
                self._spool(pipe)
        self.gzipped = self._first_bytes().startswith(b"\x1f\x8b")
        with self.explained():
            self.start = self._first_bytes()
            if self.gzipped and self.start.startswith((NPY, PARQUET, *WAV)):  # their readers seek
                with self.open() as stream:
                    self._spool(stream)
            if not self.start:
                raise VibmonError("the file is empty.")
            for magic, kind in UNSUPPORTED.items():
                if re.match(magic, self.start):
                    raise VibmonError(f"this is {kind}, which is not supported. {FORMATS}")

    def refuse_binary(self) -> None:
        later = self.start[len(self.start) // 4 :]
        if len(CONTROL_BYTE.findall(later)) > MAX_CONTROL_SHARE * len(later):
            raise VibmonError(f"this is a binary file of a kind that is not supported. {FORMATS}")

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Put the file's name before any complaint about it."""
        try:
            yield
        except VibmonError as error:
            raise VibmonError(f"{self.name}: {error}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise VibmonError(f"{self.name}: the file is damaged or cut short ({error}).") from None

    def _first_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read(16_384)

    def _spool(self, stream: IO[bytes]) -> None:
        copy = tempfile.NamedTemporaryFile(prefix="vibmon-")  # noqa: SIM115 - it lives as long as this object
        weakref.finalize(self, copy.close)
        shutil.copyfileobj(stream, copy)
        copy.flush()
        self.path, self.gzipped = Path(copy.name), False
