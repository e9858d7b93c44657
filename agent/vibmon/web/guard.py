"""Who may ask: the Host header, the login, and the token that changes need."""

import ipaddress
import secrets
import socket
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vibmon.web.password import Password

TRIES, TRIES_BY_ALL, TRIES_WITHIN_S = 5, 30, 60  # wrong passwords from one address, and from all together
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class HostCheck:
    """Refuses any name but this host's own, so that another site cannot point its name here and read the answers.

    An address needs no such check. Starlette's own middleware cannot let every address pass.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        own = socket.gethostname()
        self._app, self._names = app, {name.lower() for name in ("localhost", own, f"{own}.local", *names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-store" if scope["path"].startswith("/api/") else "no-cache"
                MutableHeaders(scope=message).update(HEADERS | {"Cache-Control": caching})
            await send(message)

        app = self._app
        if not self._is_own(Request(scope).headers.get("host", "")):
            app = JSONResponse({"error": "This is not one of the page's names. Add it to `hosts` under [web]."}, 400)
        await app(scope, receive, send_with_headers)

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        return False


class Door:
    """Without a password everyone is logged in. Logins last until the server stops."""

    def __init__(self, password: Password | None) -> None:
        self.password = password
        self._logins: set[str] = set()
        self._tries: deque[tuple[float, str]] = deque()  # when, and from where

    def is_open_to(self, request: Request) -> bool:
        return not self.password or request.session.get("login") in self._logins

    def token(self, request: Request) -> str:
        if "csrf" not in request.session:
            request.session["csrf"] = secrets.token_urlsafe()
        return request.session["csrf"]

    def check_token(self, request: Request) -> None:
        if not secrets.compare_digest(request.headers.get("x-csrf-token", "").encode(), self.token(request).encode()):
            raise HTTPException(403, "A change needs the X-CSRF-Token header, from /api/session.")

    def log_in(self, request: Request, password: str) -> None:
        """Call it from the event loop, so that tries take turns and none slips past the count."""
        now, address = time.monotonic(), request.client.host if request.client else ""
        while self._tries and now - self._tries[0][0] > TRIES_WITHIN_S:
            self._tries.popleft()
        if len(self._tries) >= TRIES_BY_ALL or sum(source == address for _, source in self._tries) >= TRIES:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.", {"Retry-After": str(TRIES_WITHIN_S)})
        if self.password and not self.password.matches(password):
            self._tries.append((now, address))
            raise HTTPException(401, "That is not the password.")
        request.session["login"] = login = secrets.token_urlsafe()
        self._logins.add(login)

    def log_out(self, request: Request) -> None:
        self._logins.discard(request.session.pop("login", ""))
