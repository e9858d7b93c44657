"""The web page's password, which is kept only as an Argon2 hash."""

from pathlib import Path

from argon2 import PasswordHasher, extract_parameters
from argon2.exceptions import VerificationError

from vibmon.config import SERVICE_CONFIG
from vibmon.errors import VibmonError

SHORTEST = 8
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)  # 19 MiB, which a small board can spare


def set_password(path: Path, password: str) -> None:
    """Write the file that `password_file` under `[web]` names."""
    if len(password) < SHORTEST:
        raise VibmonError(f"The web page's password needs at least {SHORTEST} characters.")
    path.touch(0o640 if path.parent == SERVICE_CONFIG.parent else 0o600)  # the service reads it through its group
    path.write_text(_HASHER.hash(password) + "\n")


class Password:
    def __init__(self, path: Path) -> None:
        try:
            self._hash = path.read_text("ascii").strip()
            extract_parameters(self._hash)
        except ValueError:
            raise VibmonError(
                f"{path} does not hold a password's hash. Write one with `vibmon serve --set-password`."
            ) from None

    def matches(self, password: str) -> bool:
        try:
            return _HASHER.verify(self._hash, password)
        except VerificationError:
            return False
