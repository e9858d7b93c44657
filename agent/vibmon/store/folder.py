"""The data folder: where it is, who runs in it, and the files beside the database."""

import fcntl
import os
import secrets
import stat
import time
from pathlib import Path
from typing import IO

from vibmon.errors import VibmonError
from vibmon.whole_file import whole_file

SERVICE_FOLDER = Path("/var/lib/vibmon")
DATABASE = "vibmon.db"
MODELS = "models"
NODE_ID = "node-id"
LOCK = "daemon.lock"
# The group's bits are also the most that an ACL can grant, so the service's installer needs them.
PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o660
LOCK_TRIES = 10  # `daemon_running` holds the lock for an instant, which must not turn a daemon away


def find_data_dir(given: Path | None) -> Path:
    """`given`, else $VIBMON_DATA_DIR, else the service's folder if it exists, else the user's own."""
    if named := given or os.environ.get("VIBMON_DATA_DIR"):
        return Path(named)
    if SERVICE_FOLDER.is_dir():
        return SERVICE_FOLDER
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "vibmon"


def make_private(folder: Path) -> None:
    """Make the folder for its owner alone. One that exists is closed to others, and keeps its group and ACL."""
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    found = folder.stat()
    shared = found.st_mode & stat.S_ISVTX  # like /tmp, which is not vibmon's to close
    if found.st_mode & stat.S_IRWXO and found.st_uid == os.geteuid() and not shared:
        folder.chmod(stat.S_IMODE(found.st_mode) & ~stat.S_IRWXO)


def take_lock(folder: Path) -> IO[bytes]:
    """Claim the folder until the returned file is closed or the process dies."""
    make_private(folder)
    lock = (folder / LOCK).open("ab")
    for _ in range(LOCK_TRIES):
        if _try_lock(lock, fcntl.LOCK_EX):
            return lock
        time.sleep(0.05)
    lock.close()
    raise VibmonError(f"{folder}: a vibmon daemon is already running here. Stop it, or give another --data-dir.")


def daemon_running(folder: Path) -> bool:
    if not (folder / LOCK).exists():
        return False
    with (folder / LOCK).open("rb") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)


def _try_lock(lock: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def node_id(folder: Path) -> str:
    """A random name for this installation. It is a file of its own so that it outlives a damaged database."""
    path = folder / NODE_ID
    if not path.exists():
        with whole_file(path) as file:
            file.write(f"{secrets.token_hex(4)}\n".encode())
    return path.read_text().strip()


def set_aside(path: Path, companions: tuple[str, ...] = ()) -> Path:
    """Rename a damaged file, and those named like it with the `companions` suffixes. Nothing is overwritten."""
    aside = path.with_name(f"{path.name}.damaged-{secrets.token_hex(4)}")
    for suffix in (*companions, ""):
        if (source := Path(f"{path}{suffix}")).exists():
            source.rename(f"{aside}{suffix}")
    return aside
