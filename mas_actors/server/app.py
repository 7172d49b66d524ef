"""The ASGI application: the guard, the routes, and errors as statuses."""

import hmac
from collections import defaultdict
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.server.bodies import MAX_BODY_BYTES, TooLarge, content_of, reader_of
from mas_actors.server.endpoints import ENDPOINTS, Endpoint, json_response, wants_attempts
from mas_actors.server.health import Health
from mas_actors.server.openapi import describe
from mas_actors.server.pages import console_routes
from mas_actors.server.routing import Handler, Resource
from mas_actors.views import RunView
from mas_compiler.text import shorten, storable
from mas_stores import Unavailable

_STATUSES = {errors.UNKNOWN_RUN: 404, errors.EXPIRED: 410}


def make_app(engine: Engine, token: str | None) -> ASGIApp:
    if token is not None and not token.strip():
        raise ValueError("the token is empty")

    def guarded(handle: Handler) -> Handler:
        async def guard(request: Request) -> Response:
            if token is None and _is_forged(request):
                response = _refusal(403, "cross-origin", "a page of another origin cannot act here")
            elif token is None or _bears(request, token):
                response = await _explained(handle, request)
            else:
                response = _refusal(
                    401, "unauthorized", "send `Authorization: Bearer` and the token"
                )
                response.headers["www-authenticate"] = "Bearer"
            response.headers.update(
                {"cache-control": "no-store", "x-content-type-options": "nosniff"}
            )
            return response

        return guard

    handlers: dict[str, dict[str, Handler]] = defaultdict(dict)
    for endpoint in ENDPOINTS:
        handlers[endpoint.path][endpoint.method] = guarded(_handler(engine, endpoint))
    routes: list[Route] = [Resource(path, by_method) for path, by_method in handlers.items()]
    routes += [Route("/healthz", Health(engine).answer), Route("/openapi.json", guarded(_openapi))]
    routes += console_routes()

    async def unrouted(request: Request, error: Exception) -> Response:
        async def no_such_thing(request: Request) -> Response:
            assert isinstance(error, HTTPException)
            response = _refusal(error.status_code, "no-route", "see /openapi.json for what is here")
            response.headers.update(error.headers or {})
            return response

        return await guarded(no_such_thing)(request)

    app = Starlette(routes=routes, exception_handlers={HTTPException: unrouted})
    app.router.redirect_slashes = False
    return app


def _bears(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_same = hmac.compare_digest(given.strip().encode("latin-1"), token.strip().encode())
    return scheme.lower() == "bearer" and is_same


def _is_forged(request: Request) -> bool:
    """Browsers send a host's cookies whichever page asks, even one on another port."""
    if request.method == "GET":
        return False
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Over plain HTTP, browsers tell only the origin. Other clients tell neither.
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _handler(engine: Engine, endpoint: Endpoint) -> Handler:
    read: Callable[[bytes], object] | None = reader_of(endpoint.takes) if endpoint.takes else None

    async def handle(request: Request) -> Response:
        if endpoint.gives is RunView:
            wants_attempts(request)  # A bad value is refused before anything is changed.
        return await endpoint.handle(engine, request, read and read(await content_of(request)))

    return handle


async def _explained(handle: Handler, request: Request) -> Response:
    try:
        return await handle(request)
    except errors.Closed as closed:
        return _refusal(503, closed.code, "the server is stopping")
    except errors.Refused as refused:
        status = 422 if isinstance(refused, errors.Malformed) else _STATUSES.get(refused.code, 409)
        return _refusal(status, refused.code, refused.message, refused.path)
    except errors.RunWaiting as waiting:
        return _refusal(409, errors.UNCERTAIN, str(waiting))
    except TooLarge:
        response = _refusal(413, "too-large", f"a body may have {MAX_BODY_BYTES:,} bytes")
        response.headers["connection"] = "close"
        return response
    except ClientDisconnect:
        return _refusal(400, "incomplete", "the body was cut short")
    except Unavailable:
        return _refusal(503, "unavailable", "the database cannot be reached; try again")


def _refusal(status: int, code: str, message: str, path: str = "") -> Response:
    error = {"code": code, "message": storable(shorten(message, 2000)), "path": path}
    return json_response({"error": error}, status)


async def _openapi(request: Request) -> Response:
    return json_response(describe(request.scope.get("root_path", "")))
