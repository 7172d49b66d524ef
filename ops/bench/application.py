"""The application code that every engine runs, and a tally of what it was asked to do.

The code does next to nothing, so what is timed is the engine around it. The workloads compare
the tally with the engine's answers, which exposes a step that was skipped or run twice.
"""

import asyncio
import secrets
import signal
import time
from dataclasses import dataclass, field
from typing import TypedDict

LONGER_THAN_ANY_MEASUREMENT_S = 600


@dataclass
class Tally:
    increments: int = 0
    lookups: int = 0
    holds: int = 0
    message_bytes: int = 1024
    model_call_times: list[float] = field(default_factory=list)
    fatal_count: int | None = None
    """The process dies when it is asked to increment this number."""


tally = Tally()


class Message(TypedDict):
    """A transcript entry, for the engines that have no message type of their own."""

    role: str
    content: str
    calls_tool: bool


def random_text() -> str:
    """Text that never repeats, so that no engine gains by storing equal strings once."""
    return secrets.token_hex(tally.message_bytes // 2)


async def increment(count: int) -> int:
    return increment_now(count)


def increment_now(count: int) -> int:
    if count == tally.fatal_count:
        signal.raise_signal(signal.SIGKILL)
    tally.increments += 1
    return count + 1


async def lookup() -> str:
    """Fetch a document."""
    tally.lookups += 1
    return random_text()


async def hold() -> None:
    tally.holds += 1
    await asyncio.sleep(LONGER_THAN_ANY_MEASUREMENT_S)


async def generate() -> str:
    """Stand in for one call to a model."""
    tally.model_call_times.append(time.perf_counter())
    return random_text()


def has_turns_left(transcript_length: int, turns: int) -> bool:
    """Whether the model should call the tool again. A turn is one reply and one tool result."""
    turns_taken = (transcript_length - 1) // 2
    return turns_taken < turns


def user_message(prompt: str) -> Message:
    return Message(role="user", content=prompt, calls_tool=False)


async def model_message(transcript: list[Message], turns: int) -> Message:
    calls_tool = has_turns_left(len(transcript), turns)
    return Message(role="assistant", content=await generate(), calls_tool=calls_tool)


async def tool_message() -> Message:
    return Message(role="tool", content=await lookup(), calls_tool=False)
