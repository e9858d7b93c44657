"""The routes, and how a request becomes a typed query and an answer JSON. See docs/web.md."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from vibmon import heap
from vibmon.errors import VibmonError
from vibmon.learning import teaching
from vibmon.web import actions, views
from vibmon.web.guard import Door, HostCheck
from vibmon.web.password import Password
from vibmon.web.site import Site

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 20_000  # the longest note, with every character escaped
THREADS = 2  # more would only take memory, and the daemon's processor time
MOST_WAITING = 4  # reports and trainings, which take turns
DIGITS = 5  # of a plot's range: finer than a screen, or a cursor's read-out

Query = TypeVar("Query")


@dataclass(frozen=True)
class Login:
    password: str


def build_app(site: Site, password: Password | None, names: Iterable[str], port: int) -> Starlette:
    heap.share_one()
    door = Door(password)
    quick, plots, slow = CapacityLimiter(THREADS), CapacityLimiter(1), CapacityLimiter(MOST_WAITING)

    def api(
        method: str,
        path: str,
        view: Callable[[Site, Query], Any],
        kind: type[Query],
        limiter: CapacityLimiter = quick,
        answer: Callable[[Any], Response] = _json,
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            if not door.is_open_to(request):
                raise HTTPException(401, "Log in first.")
            query = await _query(request, kind, door)
            if limiter is slow and not slow.available_tokens:
                raise HTTPException(503, "Several reports or trainings are waiting already. Try again in a minute.")
            response = await to_thread.run_sync(lambda: answer(view(site, query)), limiter=limiter)
            if limiter is not quick:
                heap.trim()
            return response

        return Route(f"/api/{path}", endpoint, methods=[method])

    async def session(request: Request) -> Response:
        return _json(
            {"csrf_token": door.token(request), "password": bool(password), "logged_in": door.is_open_to(request)}
        )

    async def login(request: Request) -> Response:
        door.log_in(request, (await _query(request, Login, door)).password)
        return await session(request)

    async def logout(request: Request) -> Response:
        door.check_token(request)
        door.log_out(request)
        return await session(request)

    routes = [
        Route("/api/session", session),
        Route("/api/login", login, methods=["POST"]),
        Route("/api/logout", logout, methods=["POST"]),
        api("GET", "machines", views.machines, views.Nothing),
        api("GET", "overview", views.overview, views.Nothing),
        api("GET", "spectrum", views.spectrum, views.OfSensor),
        api("GET", "events", views.events, views.Last),
        api("GET", "waveforms", views.waveforms, views.OfSensor),
        api("GET", "trends", views.trends, views.Period, plots),
        api("GET", "waveform", views.waveform, views.OfWaveform, plots),
        api("GET", "waterfall", views.waterfall, views.OfAxis, plots),
        api("GET", "report", actions.report, actions.PeriodOrder, slow, _download),
        api("POST", "acknowledge", partial(actions.tell, teaching.acknowledge), actions.Order),
        api("POST", "resolve", partial(actions.tell, teaching.resolve), actions.Order),
        api("POST", "note", partial(actions.tell, teaching.add_note), actions.Order),
        api("POST", "maintenance", actions.start_maintenance, actions.MaintenanceOrder),
        api("POST", "maintenance/end", partial(actions.tell, teaching.end_maintenance), actions.Order),
        api("POST", "accept/proposal", actions.propose, actions.PeriodOrder, slow),
        api("POST", "accept", actions.accept, actions.PeriodOrder, slow),
        Mount("/uplot", StaticFiles(packages=[("uplot", "static")])),
        Mount("/common", StaticFiles(packages=[("vibmon.report", "static")])),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
    ]
    middleware = [
        Middleware(HostCheck, names),
        # Cookies do not tell ports apart, and two pages on one host must not log each other out.
        Middleware(SessionMiddleware, secrets.token_urlsafe(), f"vibmon-{port}", same_site="strict"),
    ]
    refusals = dict.fromkeys((HTTPException, VibmonError, OSError, msgspec.DecodeError), _refusal)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=refusals, max_body_size=MAX_BODY_BYTES)


async def _query(request: Request, kind: type[Query], door: Door) -> Query:
    if request.method != "POST":
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    door.check_token(request)
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (RecursionError, UnicodeDecodeError):
        raise VibmonError("The request must be a flat JSON object, in UTF-8.") from None


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer, enc_hook=_plain), media_type="application/json")


def _plain(numbers: Any) -> object:
    """NumPy's numbers and arrays as Python's. NaN is then sent as null."""
    if numbers.ndim and len(finite := numbers[np.isfinite(numbers)]):
        reach = np.ptp(finite) or abs(finite[0]) or 1
        numbers = numbers.astype(float).round(max(DIGITS - int(np.log10(reach)), 3))
    return numbers.tolist()


def _download(page: str) -> Response:
    return HTMLResponse(page, headers={"Content-Disposition": 'attachment; filename="report.html"'})


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 500 if isinstance(error, OSError) else 400)
