"""The agent loop of the OpenAI Agents SDK, which stores nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from agents.testing import assistant_message, function_call

import application
from adapters import Adapter
from agents import (
    Agent,
    Model,
    ModelResponse,
    Runner,
    ToolCallItem,
    Usage,
    function_tool,
    set_tracing_disabled,
)

LOOKUP = function_tool(application.lookup)


class CountdownModel(Model):
    """The SDK's own test model keeps a copy of each request, which would be charged to the SDK."""

    def __init__(self, turns: int) -> None:
        self._turns_left = turns

    async def get_response(self, *args: object, **kwargs: object) -> ModelResponse:
        text = await application.generate()
        items = [assistant_message(text, item_id=f"reply-{self._turns_left}")]
        if self._turns_left:
            items.append(function_call(LOOKUP.name, "{}", call_id=f"call-{self._turns_left}"))
            self._turns_left -= 1
        return ModelResponse(output=items, usage=Usage(), response_id=None)

    def stream_response(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError


class OpenAiAgentsAdapter(Adapter):
    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        agent = Agent(name="benchmark", model=CountdownModel(turns), tools=[LOOKUP])
        result = await Runner.run(agent, prompt, max_turns=turns + 1)
        # Elsewhere a tool call is part of a reply. Here it is an item of its own.
        new_messages = [item for item in result.new_items if not isinstance(item, ToolCallItem)]
        return len([prompt, *new_messages])


@asynccontextmanager
async def open_adapter(database: Path) -> AsyncIterator[Adapter]:
    set_tracing_disabled(True)
    yield OpenAiAgentsAdapter()
