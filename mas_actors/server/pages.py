"""The console's files. They hold no data, so they need no token."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

_FOLDER = Path(__file__).with_name("console")
# Some systems' own tables give a script a type that browsers refuse.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def console_routes() -> list[Route]:
    files = [file for file in _FOLDER.rglob("*") if file.suffix in _TYPES]
    return [_route(file) for file in files]


def _route(file: Path) -> Route:
    async def send(request: Request) -> Response:
        return FileResponse(file, headers=_HEADERS, media_type=_TYPES[file.suffix])

    name = file.relative_to(_FOLDER).as_posix()
    return Route("/" if name == "index.html" else f"/console/{name}", send)
