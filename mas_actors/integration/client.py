"""The other end of the pipes: it is sent messages, and asked to call tools."""

import asyncio
import re
from itertools import count
from typing import Any

from mas_actors.errors import ToolError
from mas_actors.integration.messages import TooLong, encode
from mas_actors.integration.pipes import Outlet
from mas_actors.logs import logger

_REQUEST_ID = re.compile(rb'"request_id"\s*:\s*"(request-[0-9]{1,20})"')


class Unanswered(Exception):
    """The client was asked to call a tool, and what came of that will never be known."""


class Client:
    def __init__(self, outlet: Outlet) -> None:
        self.has_room = outlet.has_room
        self._outlet = outlet
        self._numbers = count(1)
        self._open: dict[str, tuple[str, asyncio.Future[Any]]] = {}

    def send(self, type_: str, /, **members: object) -> None:
        """Raises `TooLong`."""
        self._outlet.put(encode(type_, members))

    async def call(self, execution_id: str, tool: str, arguments: dict[str, Any]) -> Any:
        request_id = f"request-{next(self._numbers)}"
        ids = {"execution_id": execution_id, "request_id": request_id}
        try:
            self.send("tool_request", **ids, tool=tool, input=arguments)
        except TooLong as too_long:
            raise ToolError(f"tool `{tool}` was not called: {too_long}") from None
        answer = asyncio.get_running_loop().create_future()
        self._open[request_id] = execution_id, answer
        try:
            return await answer
        finally:
            del self._open[request_id]

    def settle(self, request_id: str, outcome: object) -> None:
        """With the tool's output, or with an exception for its call to raise."""
        _, answer = self._open.get(request_id, ("", None))
        if answer is None or answer.done():
            logger.warning("request %r is unknown or over, so its answer is ignored", request_id)
        elif isinstance(outcome, Exception):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)

    def lose_answer_in(self, line: bytes, reason: str) -> None:
        """If a refused line was an answer, its call would otherwise wait until time runs out."""
        if found := _REQUEST_ID.search(line):
            self.settle(found[1].decode(), Unanswered(f"its answer was refused, as {reason}"))

    def abandon(self, execution_id: str) -> None:
        """A client that has cancelled owes no answers, so there is no sense in a grace period."""
        for owner, answer in self._open.values():
            if owner == execution_id and not answer.done():
                answer.set_exception(Unanswered("the client cancelled the run"))
