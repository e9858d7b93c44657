"""A backup is one zip file: the database, the models, the node's identity and the configuration.

The configuration only names the files that hold passwords and keys, and those files are left out.
"""

import os
import re
import sqlite3
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import tomlkit

from vibmon.config import load, read
from vibmon.errors import VibmonError
from vibmon.store.database import Store, connect
from vibmon.store.folder import DATABASE, MODELS, NODE_ID, PRIVATE_FILE, SERVICE_FOLDER, take_lock

CONFIG = "vibmon.toml"
_MEMBERS = re.compile(rf"{re.escape(DATABASE)}|{NODE_ID}|{re.escape(CONFIG)}|{MODELS}/\d+\.(npz|json)")
_DATA = (f"{DATABASE}-wal", f"{DATABASE}-shm", MODELS, NODE_ID, DATABASE)  # the database arrives last


def write_backup(store: Store, out: Path, config: Path | None) -> None:
    """The daemon may go on writing: the copy is of one moment."""
    if config:
        load(config)  # only a valid one is packed, never a password under some unknown key
    with TemporaryDirectory(dir=out.parent, prefix=".vibmon-") as scratch:  # /tmp may be in memory
        copy, packed = Path(scratch, DATABASE), Path(scratch, "backup.zip")
        store.db.execute("VACUUM INTO ?", [str(copy.absolute())])
        usual = os.umask(0o077)  # unlike a mode, it leaves a folder's default ACL in force
        packed.touch(PRIVATE_FILE)
        os.umask(usual)
        with packed.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                archive.write(copy, DATABASE)
                for path in (store.folder / NODE_ID, *sorted((store.folder / MODELS).glob("*"))):
                    if path.exists() and _MEMBERS.fullmatch(name := path.relative_to(store.folder).as_posix()):
                        archive.write(path, name)
                if config:
                    archive.write(config, CONFIG)
            file.flush()
            os.fsync(file.fileno())
        packed.rename(out)


def restore_backup(backup: Path, folder: Path, config: Path, replace: bool) -> tuple[bool, Path | None]:
    """Unpack into `folder`. Returns whether it held a configuration, and where the folder's earlier data is now."""
    with take_lock(folder), TemporaryDirectory(dir=folder, prefix=".vibmon-") as scratch:
        unpacked = Path(scratch)
        _unpack(backup, unpacked)
        settings = _pointed_at(folder, unpacked / CONFIG, config) if (unpacked / CONFIG).exists() else None
        other_config = settings is not None and config.exists() and config.read_bytes() != settings
        earlier = [name for name in _DATA if (folder / name).exists()]
        if (earlier or other_config) and not replace:
            in_the_way = f"{folder} holds data" if earlier else f"{config} exists"
            raise VibmonError(f"{in_the_way} already. Give --replace to move that aside; nothing is deleted.")
        aside = Path(mkdtemp(dir=folder, prefix="replaced-")) if earlier or other_config else None
        if aside and other_config:
            (aside / CONFIG).write_bytes(config.read_bytes())
        if settings is not None:
            config.parent.mkdir(parents=True, exist_ok=True)
            config.write_bytes(settings)
        for name in earlier:
            (folder / name).rename(f"{aside}/{name}")
        for name in _DATA:
            if (unpacked / name).exists():
                (unpacked / name).rename(folder / name)
    if os.geteuid() == 0:  # under sudo, the service's user must still own its data
        owner = folder.stat()
        for path in folder.rglob("*"):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
    return settings is not None, aside


def _pointed_at(folder: Path, packed: Path, config: Path) -> bytes:
    """The `packed` configuration, with a `data_dir` that leads from its new place, `config`, to `folder`."""
    if Path(config.parent, str(read(packed).get("data_dir", SERVICE_FOLDER))).resolve() == folder.resolve():
        return packed.read_bytes()
    document = tomlkit.parse(packed.read_text("utf-8-sig"))
    document["data_dir"] = str(folder.resolve())
    return tomlkit.dumps(document).encode()


def _unpack(backup: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            archive.getinfo(DATABASE)
            archive.extractall(folder, [name for name in archive.namelist() if _MEMBERS.fullmatch(name)])
        connect(folder / DATABASE).close()
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, sqlite3.DatabaseError):
        raise VibmonError(f"{backup} is damaged, or not a file from `vibmon backup`. Nothing was changed.") from None
    except VibmonError:
        raise VibmonError(f"{backup} was written by a newer vibmon. Upgrade vibmon first.") from None
