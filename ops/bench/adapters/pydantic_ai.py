"""Pydantic AI's agent loop, which stores nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage

import application
from adapters import Adapter


class PydanticAiAdapter(Adapter):
    def __init__(self) -> None:
        self._agent = Agent(name="benchmark", tools=[application.lookup])

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        async def respond(transcript: list[ModelMessage], info: AgentInfo) -> ModelResponse:
            text = TextPart(await application.generate())
            calls_tool = application.has_turns_left(len(transcript), turns)
            calls = [ToolCallPart("lookup", {})] if calls_tool else []
            # A reply without usage makes FunctionModel count the transcript's tokens each turn.
            usage = RequestUsage(input_tokens=1, output_tokens=1)
            return ModelResponse([text, *calls], usage=usage)

        result = await self._agent.run(
            prompt, model=FunctionModel(respond), usage_limits=UsageLimits(request_limit=turns + 1)
        )
        return len(result.all_messages())


@asynccontextmanager
async def open_adapter(database: Path) -> AsyncIterator[Adapter]:
    yield PydanticAiAdapter()
