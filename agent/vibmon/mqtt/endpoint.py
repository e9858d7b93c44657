"""The broker's address and the credentials for it, checked and read once."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from vibmon.config import SERVICE_CONFIG, MqttConfig, load
from vibmon.errors import VibmonError

MAX_PASSWORD_BYTES = 65_535  # MQTT's own limit


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    protocol: str
    tls: ssl.SSLContext | None
    username: str | None
    password: bytes | None = field(repr=False)

    @classmethod
    def from_config(cls, config: MqttConfig) -> Self:
        tls = _tls_context(config)
        host, port = _split_address(config.broker or "")
        return cls(host, port or (8883 if tls else 1883), config.protocol, tls, config.username, _password(config))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def broker_settings(broker: str | None, config_path: Path | None) -> MqttConfig:
    """What `--broker` and `--config` mean together. The service's password never goes unasked to another broker."""
    if not (broker or config_path) and SERVICE_CONFIG.exists():
        config_path = SERVICE_CONFIG
    settings = load(config_path).mqtt if config_path else MqttConfig()
    if not (broker or settings.broker):
        raise VibmonError("Which broker? Give --broker HOST, or a --config that names one under [mqtt].")
    return settings.model_copy(update={"broker": broker or settings.broker})


def _split_address(broker: str) -> tuple[str, int | None]:
    try:
        address = urlsplit(f"//{broker}")
        if address.hostname and address.netloc == broker and "@" not in broker and address.port != 0:
            return address.hostname.encode("idna").decode(), address.port
    except ValueError:
        pass
    # The address is not echoed, because a URL may hold a password.
    raise VibmonError("Give the broker as HOST or HOST:PORT. `username`, `password_file` and `tls` go under [mqtt].")


def _password(config: MqttConfig) -> bytes | None:
    if config.password_file is None:
        return None
    if not config.username:
        raise VibmonError("mqtt.password_file needs mqtt.username as well.")
    try:
        with config.password_file.open("rb") as file:
            password = file.read(MAX_PASSWORD_BYTES + 1)
    except OSError as error:
        # Nor is this echoed: it may be the password itself, put there by mistake.
        raise VibmonError(f"The file named by mqtt.password_file cannot be read: {error.strerror}.") from None
    if len(password) > MAX_PASSWORD_BYTES:
        raise VibmonError(f"mqtt.password_file may hold at most {MAX_PASSWORD_BYTES:,} bytes: the password alone.")
    return password.rstrip(b"\r\n")


def _tls_context(config: MqttConfig) -> ssl.SSLContext | None:
    """Naming any certificate switches TLS on, so that a forgotten `tls = true` never sends a password in the clear."""
    if not (config.tls or config.ca_file or config.cert_file or config.key_file):
        return None
    if config.key_file and not config.cert_file:
        raise VibmonError("mqtt.key_file needs mqtt.cert_file as well.")
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise VibmonError(f"mqtt.ca_file: {config.ca_file} is not a readable PEM file: {error.strerror}.") from None
    # Python 3.13's default refuses an authority without a key usage, which is what `man mosquitto-tls` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if config.cert_file:
        try:
            context.load_cert_chain(config.cert_file, config.key_file, password="")  # never prompt
        except OSError as error:
            raise VibmonError(
                f"mqtt.cert_file and key_file must be a PEM certificate and its unencrypted key: {error.strerror}."
            ) from None
    return context
