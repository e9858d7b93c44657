"""The file of Apprise URLs. They hold passwords, so no message quotes one, nor the file's name, which may be one."""

import re
import zlib
from pathlib import Path

from vibmon.errors import VibmonError

MAX_FILE_BYTES = 100_000
MAX_URLS = 20
_URL = re.compile(r"[a-z0-9]+://.*", re.IGNORECASE)


def read_urls(path: Path) -> list[str]:
    """One on each line. Blank lines, and those that start with `#`, are skipped."""
    name = "The file named by notify.urls_file"
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise VibmonError(f"{name} may hold at most {MAX_FILE_BYTES:,} bytes.")
        lines = [line.strip() for line in content.decode("utf-8-sig").splitlines()]
    except OSError as error:
        raise VibmonError(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise VibmonError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    numbered = {number: line for number, line in enumerate(lines, 1) if line and not line.startswith("#")}
    for number, line in numbered.items():
        if not _URL.fullmatch(line):
            raise VibmonError(f"{name} needs one URL on each line, such as ntfy://my-topic. Line {number} is none.")
    if len(urls := list(dict.fromkeys(numbered.values()))) > MAX_URLS:
        raise VibmonError(f"{name} may hold at most {MAX_URLS} URLs.")
    return urls


def mark(url: str) -> int:
    """Tells the file's URLs apart when it is reordered, and is too short to give a password away."""
    return zlib.crc32(url.encode()) & 0xFFFFF
