"""Keeps a conversation within an agent's `history`. A call and its result are never parted."""

from collections.abc import Callable

from attrs import evolve

from mas_actors.models.messages import (
    Message,
    ModelReply,
    ToolResult,
    UserMessage,
    begins_activation,
)
from mas_actors.models.sizes import chars_in
from mas_compiler.jsontext import json_text

ELIDED = json_text({"elided": "this old result was removed to save space"})

# Each edit costs the provider's cache of the prompt, so one edit makes room for many turns.
SHARE_KEPT = 0.75


class Trimming:
    """`opening` is the message that began this activation. What is before it is remembered."""

    def __init__(self, messages: list[Message], opening: UserMessage, room: int) -> None:
        self.messages = list(messages)
        self.chars = sum(map(chars_in, messages))
        self._opening = opening
        self._goal = room * SHARE_KEPT
        self._elide_old_results()
        if self.chars > room:
            self._drop_remembered()
        if self.chars > room:
            self._drop_old_turns()
        if self.chars > room:
            self._cut_last_results(room)

    def _elide_old_results(self) -> None:
        for index, message in enumerate(self.messages[: self._last_results()]):
            if self.chars <= self._goal:
                return
            if isinstance(message, ToolResult) and len(message.content) > len(ELIDED):
                self._replace(index, index + 1, [evolve(message, content=ELIDED)])

    def _drop_remembered(self) -> None:
        while self.chars > self._goal and self.messages[0] is not self._opening:
            self._replace(0, self._next(begins_activation, after=0), [])

    def _drop_old_turns(self) -> None:
        while self.chars > self._goal and (end := self._next(_is_reply, after=1)):
            self._replace(1, end, [])

    def _cut_last_results(self, room: int) -> None:
        """The shortest first, so that what they leave of their share goes to the longer."""
        places = range(self._last_results(), len(self.messages))
        sizes = {index: chars_in(self.messages[index]) for index in places}
        room -= self.chars - sum(sizes.values())
        for done, index in enumerate(sorted(places, key=sizes.__getitem__)):
            result = self.messages[index]
            assert isinstance(result, ToolResult)
            content = _cut(result.content, room // (len(places) - done))
            self._replace(index, index + 1, [evolve(result, content=content)])
            room -= len(content)

    def _last_results(self) -> int:
        """Where the results that the model has yet to see begin."""
        start = len(self.messages)
        while isinstance(self.messages[start - 1], ToolResult):
            start -= 1
        return start

    def _next(self, is_wanted: Callable[[Message], bool], *, after: int) -> int:
        later = range(after + 1, len(self.messages))
        return next((index for index in later if is_wanted(self.messages[index])), 0)

    def _replace(self, start: int, end: int, new: list[Message]) -> None:
        self.chars += sum(map(chars_in, new)) - sum(map(chars_in, self.messages[start:end]))
        self.messages[start:end] = new


def _is_reply(message: Message) -> bool:
    return isinstance(message, ModelReply)


def _cut(content: str, room: int) -> str:
    def beginning(chars: int) -> str:
        return json_text({"too_long_so_only_the_start": content[: max(chars, 0)]})

    if len(content) <= room:
        return content
    # Escapes make the text longer than the part that it quotes, by a factor that varies.
    chars = room
    while chars > 0 and (excess := len(beginning(chars)) - room) > 0:
        chars -= min(excess, (chars + 1) // 2)
    return beginning(chars)
