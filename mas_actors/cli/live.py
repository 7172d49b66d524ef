"""The tree of a run at work, redrawn in place on a terminal."""

import asyncio
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import cycle

from rich.console import Console
from rich.live import Live
from rich.text import Text

from mas_actors.attempts import Attempts
from mas_actors.cli.outline import Outline
from mas_actors.cli.overhearing import STDERR, overheard
from mas_actors.cli.rendering import describe_spend, spell_seconds
from mas_actors.cli.terminal import harmless, one_line, tell
from mas_actors.cli.tree import draw
from mas_actors.journal.events import Event
from mas_actors.views import Spend

FRAME_EVERY = 0.125
STREAM_CHARS = 1200


class LiveTree:
    """Events only change its state. Drawing is by the clock, however fast they come."""

    def __init__(self) -> None:
        self.caps: Mapping[str, float] = {}
        self._attempts = Attempts()
        self._outline = Outline()
        self._streams: dict[str, str] = {}
        self._waits: dict[str, str] = {}
        self._since = time.time()
        self._spinner = cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

    def add(self, event: Event) -> None:
        subject, _, verb = event.kind.partition(".")
        if (subject, verb) == ("model", "delta"):
            text = self._streams.get(event.path, "") + event.data["text"]
            # Cut seldom, as every cut moves the places where its lines wrap.
            self._streams[event.path] = (
                text[-STREAM_CHARS:] if len(text) > 2 * STREAM_CHARS else text
            )
            return
        self._attempts.add(event)
        if subject == "model" and verb != "requested":
            self._streams.pop(event.path, None)
        elif event.kind == "wait.opened":
            self._waits[event.path] = event.data["kind"]
        elif subject == "wait":
            self._waits.pop(event.path, None)
        elif event.kind == "warning" and event.time >= self._since:
            tell(one_line(f"warning: {event.data['message']} (at {event.path})"))

    def frame(self, width: int, height: int) -> Text:
        self._outline.update(self._attempts.all)
        now, below = time.time(), self._waiting()
        below.append(self._summary(now, width))
        room = height - len(below)
        lines = draw(self._outline, now=now, width=width, height=room, streams=self._streams)
        frame = Text("\n", no_wrap=True, overflow="ellipsis").join([*lines, *below][-height:])
        frame.end = ""
        return frame

    def _waiting(self) -> list[Text]:
        if not self._waits:
            return []
        path, kind = next(iter(self._waits.items()))
        others = f", and {len(self._waits) - 1:,} more" if len(self._waits) > 1 else ""
        return [Text(f"waiting for {kind} at {path}{others}", "yellow")]

    def _summary(self, now: float, width: int) -> Text:
        root, counts = self._outline.root, self._outline.counts
        cost = str(root.cost or 0)
        spend = Spend(counts["model"], counts["tool"], tokens=root.tokens, cost=cost)
        summary = Text.assemble((f"{next(self._spinner)} ", "cyan"))
        summary.append(spell_seconds(now - self._since), "bold")
        parts = describe_spend(spend, self.caps)
        while len(parts) > 1 and summary.cell_len + sum(len(part) + 2 for part in parts) > width:
            del parts[0]
        return summary.append(f"  {', '.join(parts)}")


@contextmanager
def live_tree() -> Iterator[LiveTree]:
    """Whatever else is printed meanwhile goes above it. It leaves nothing on the screen."""
    with os.fdopen(os.dup(STDERR), "w", encoding="utf-8", errors="backslashreplace") as terminal:
        tree, console = LiveTree(), Console(file=terminal)
        live = Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

        def redraw() -> None:
            # Rich asks the standard streams, which are no longer the terminal.
            columns, lines = os.get_terminal_size(terminal.fileno())
            console.size = columns, lines = columns or 80, lines or 24
            live.update(tree.frame(columns - 1, max(1, lines - 2)), refresh=True)

        async def keep_drawing() -> None:
            while True:
                await asyncio.sleep(FRAME_EVERY)
                redraw()

        def print_above(text: str) -> None:
            with suppress(OSError):  # The terminal has gone, but printing must not block.
                console.out(harmless(text), highlight=False)

        with live, overheard(print_above):
            console.show_cursor(True)  # A process that is killed could not bring it back.
            drawing = asyncio.create_task(keep_drawing())
            try:
                yield tree
            finally:
                drawing.cancel()
