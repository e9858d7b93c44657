"""Listening, and refusing to where that would be unsafe."""

import ipaddress
import socket
from urllib.parse import urlsplit

import uvicorn

from vibmon.config import WebConfig
from vibmon.errors import VibmonError
from vibmon.web.app import build_app
from vibmon.web.password import Password
from vibmon.web.site import Site

MOST_CONNECTIONS = 200
STOP_S = 2  # for answers under way


class Server:
    """It listens once it is made."""

    def __init__(self, config: WebConfig) -> None:
        host, port = _split(config.listen)
        self._password = Password(config.password_file) if config.password_file else None
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        except (OSError, UnicodeError):
            raise VibmonError(f"{host} is not an address of this host. Try --listen 127.0.0.1:8080.") from None
        ip = ipaddress.ip_address(address[0])
        if not ip.is_loopback and not self._password:
            raise VibmonError(
                f"Others can reach {config.listen}, so the page needs a password. Set one with `vibmon init`, or with "
                "`vibmon serve --password-file FILE --set-password`; or listen on 127.0.0.1."
            )
        try:
            self._listener = socket.create_server(address, family=family)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}. Give another with --listen", config.listen) from None
        self._names, self._port = (host, *config.hosts), self._listener.getsockname()[1]
        name = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self._port}/"

    def run(self, site: Site) -> None:
        settings = uvicorn.Config(
            build_app(site, self._password, self._names, self._port),
            log_level="error",
            lifespan="off",
            ws="none",
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=STOP_S,
        )
        uvicorn.Server(settings).run([self._listener])


def _split(listen: str) -> tuple[str, int]:
    try:
        address = urlsplit(f"//{listen}")
        if address.hostname and address.port is not None and address.netloc == listen:
            return address.hostname, address.port
    except ValueError:
        pass
    raise VibmonError(f"Cannot listen on {listen!r}. Give HOST:PORT, such as 127.0.0.1:8080.")
