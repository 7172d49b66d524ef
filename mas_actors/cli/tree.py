"""Draws a run's outline: live for `run`, and at rest for `show`. Nothing is read as markup."""

import time
from collections.abc import Mapping
from math import inf
from typing import TextIO

from attrs import frozen
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from mas_actors.cli.hints import command
from mas_actors.cli.outline import Node, Outline, Row
from mas_actors.cli.rendering import spell_cost, spell_seconds
from mas_actors.cli.terminal import harmless, harmless_line
from mas_actors.views import RunView

ROWS_AT_REST = 60
STREAM_LINES = 3
# The least width at which each is shown, after the step and its status.
WIDTH_FOR_TIME, WIDTH_FOR_NAME, WIDTH_FOR_SPEND = 36, 50, 76

STATUS_STYLES = {
    "running": "bold cyan",
    "completed": "green",
    "reused": "dim green",
    "reused failure": "dim red",
    "failed": "bold red",
    "uncertain": "bold yellow",
    "waiting": "yellow",
    "aborted": "dim",
}
_GAP = "  "


@frozen
class _Cells:
    step: Text
    name: Text
    status: Text
    time: Text
    spend: Text


def draw(
    outline: Outline,
    *,
    now: float | None,
    width: float = inf,
    height: float = inf,
    streams: Mapping[str, str] | None = None,
) -> list[Text]:
    """`now` is `None` if nobody is at work on the run. `streams` has text so far, by path."""
    streams = streams or {}
    # Streams and their rows get about half of the window.
    lines_each = int(max(1, min(STREAM_LINES, height / (2 * len(streams) or 1) - 1)))

    def stream_of(node: Node | None) -> str:
        is_running = node and node.attempt and node.attempt.status == "running"
        return streams.get(node.path, "") if node and is_running else ""

    rows = outline.rows(height, lambda node: 1 + lines_each * bool(stream_of(node)))
    lines = []
    for row, line in zip(rows, _aligned([_cells(row, now) for row in rows], width), strict=True):
        lines.append(line)
        if text := stream_of(row.node):
            lines += _stream(text, _indent(row.guides), int(min(width, 200)), lines_each)
    return lines


def print_tree(view: RunView, stream: TextIO, *, whole: bool = False) -> None:
    """Only a terminal gets colours, and has its lines cut to fit."""
    outline, console = Outline(), Console(file=stream, force_terminal=stream.isatty())
    outline.update(view.attempts)
    is_at_work = view.status in ("running", "cancelling") and not any(
        pending.kind == "worker" for pending in view.pending
    )
    lines = draw(
        outline,
        now=time.time() if is_at_work else None,
        width=console.width if console.is_terminal else inf,
        height=inf if whole else ROWS_AT_REST,
    )
    if console.is_terminal and lines:
        console.print(Text("\n").join(lines), soft_wrap=True)
    else:
        stream.writelines(f"{line.plain}\n" for line in lines)
    if len(lines) < outline.size:
        print(f"see the rest with: {command('show', view.id, '--all')}", file=stream)


def _cells(row: Row, now: float | None) -> _Cells:
    guides, node = row.guides, row.node
    step = Text()
    if len(guides) > 1:
        step.append(_indent(guides[:-1]) + ("├ " if guides[-1] else "└ "), "dim")
    if node is None:
        step.append(f"… {row.hidden:,} more", "dim")
        return _Cells(step, Text(), Text(), Text(), Text())
    step.append(harmless_line(row.label))
    status = _status(node, now)
    spend = [f"{node.tokens:,} tokens"] if node.tokens else []
    spend += [] if node.cost is None else [spell_cost(node.cost)]
    return _Cells(
        step,
        _name(node),
        Text(status, STATUS_STYLES.get(status, "")),
        Text(_duration(node, now)),
        Text(_GAP.join(spend)),
    )


def _name(node: Node) -> Text:
    if attempt := node.attempt:
        return Text.assemble((f"{attempt.kind} ", "dim"), harmless_line(attempt.name))
    is_loop = node.children[0].path.startswith(f"{node.path}[")
    return Text(f"\N{MULTIPLICATION SIGN}{len(node.children):,}" if is_loop else "", "dim")


def _status(node: Node, now: float | None) -> str:
    attempt = node.attempt
    # An agent that failed and was resumed is still `failed`, while its turns go on.
    if node.running and (attempt is None or attempt.kind != "model"):
        return "running" if now else "waiting"
    if attempt and attempt.reused:
        return "reused" if attempt.status == "completed" else "reused failure"
    return attempt.status if attempt else ""


def _duration(node: Node, now: float | None) -> str:
    """A turn's is that of its request alone, as its calls have rows of their own."""
    if _status(node, now) in ("running", "waiting"):
        ended_at = now
    else:
        ended_at = node.attempt.ended_at if node.attempt else node.ended_at
    return spell_seconds(ended_at - node.started_at) if ended_at else ""


def _aligned(rows: list[_Cells], width: float) -> list[Text]:
    """In a narrow window, columns give way from the least important, and then names are cut."""
    wanted = {"step": 0, "name": WIDTH_FOR_NAME, "status": 0}
    wanted |= {"time": WIDTH_FOR_TIME, "spend": WIDTH_FOR_SPEND}
    widths = {
        column: max((getattr(row, column).cell_len for row in rows), default=0)
        for column, least in wanted.items()
        if width >= least
    }
    widths = {column: widest for column, widest in widths.items() if widest}
    while sum(widths.values()) + len(_GAP) * (len(widths) - 1) > width and widths["step"] > 1:
        widths[max(widths.keys() & {"name", "step"}, key=lambda c: (widths[c], c))] -= 1
    return [_line(row, widths) for row in rows]


def _line(row: _Cells, widths: Mapping[str, int]) -> Text:
    line = Text()
    for column, width in widths.items():
        cell: Text = getattr(row, column)
        cell.truncate(width, overflow="ellipsis")
        padding = " " * (width - cell.cell_len)
        line.append(padding if column == "time" else "").append(cell)
        line.append(_GAP if column == "time" else padding + _GAP)
    line.rstrip()
    return line


def _stream(text: str, indent: str, width: int, most: int) -> list[Text]:
    indent += "» "
    text, room = harmless(" ".join(text.split())), max(2, width - cell_len(indent))
    if most == 1:  # A lone line scrolls sideways, or it would be nearly empty half of the time.
        text = "".join(chop_cells(text[: -room - 1 : -1], room)[:1])[::-1]
    pieces = chop_cells(text, room)
    return [Text.assemble((indent, "dim"), (piece, "italic")) for piece in pieces[-most:]]


def _indent(guides: tuple[bool, ...]) -> str:
    """The top level has no guide of its own."""
    return "".join("│ " if more else "  " for more in guides[1:])
