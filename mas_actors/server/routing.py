"""Routes for paths that hold a run's id, which may itself hold slashes."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]


class Resource(Route):
    """One path, with a handler for each of its methods."""

    def __init__(self, path: str, handlers: Mapping[str, Handler]) -> None:
        async def by_method(request: Request) -> Response:
            return await handlers[request.method](request)

        super().__init__(path.replace("{id}", "{id:path}"), by_method)
        self.methods = set(handlers)  # Without HEAD, which would follow a stream unseen.

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # Routes see the path unescaped, but `x%2Fevents` is an id, and not the events of `x`.
        last_segment = (scope.get("raw_path") or b"").rpartition(b"/")[2]
        if b"%2f" in last_segment.lower() and not self.path.endswith("}"):
            return Match.NONE, {}
        match, found = super().matches(scope)
        # A wrong method is refused here, or `GET x/cancel` would go on to be taken for an id.
        return Match.FULL if match is Match.PARTIAL else match, found
