"""Draws results as an SVG: a panel for each workload, and in it a bar for each durable engine."""

import math
from html import escape

from engines import OURS
from figures import TIMES, Figure
from results import Results
from workloads import Workload

COLUMNS = 2
MARGIN = 28
GUTTER = 44
PANEL_WIDTH = 370
HEADING_HEIGHT = 42
ROW_HEIGHT = 19
BAR_HEIGHT = 11
PANEL_GAP = 22
LABEL_WIDTH = 112
LONGEST_BAR = 206
BEYOND_THE_SCALE = 8
"""A value this many times the next largest would flatten the other bars, so its own fades out."""

# The chart brings its own background, so it reads well even where the page's theme is not the
# system's.
STYLE = """
svg { --paper: #fff; --edge: #d8dee4; --ink: #1f2328; --faint: #59636e;
      --ours: #0969da; --peer: #b6bfc9; font: 12px system-ui, sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --edge: #30363d; --ink: #e6edf3; --faint: #9198a1;
        --ours: #4493f8; --peer: #4a535e }
}
text { fill: var(--faint) }
.paper { fill: var(--paper); stroke: var(--edge) }
.name, .ratio { fill: var(--ink); font-size: 15px; font-weight: 600 }
.ratio { text-anchor: end }
.ahead, .ours rect { fill: var(--ours) }
.ours text { fill: var(--ink); font-weight: 600 }
.peer rect { fill: var(--peer) }
.peer .beyond { fill: url(#fade) }
stop { stop-color: var(--peer) }
"""
FADE = (
    '<linearGradient id="fade"><stop offset=".7"/><stop offset="1" stop-opacity="0"/>'
    "</linearGradient>"
)


def as_svg(results: Results) -> str:
    most_bars = max(len(_values(results, workload)) for workload in results.workloads)
    panel_height = HEADING_HEIGHT + most_bars * ROW_HEIGHT + PANEL_GAP
    width = 2 * MARGIN + COLUMNS * (PANEL_WIDTH + GUTTER) - GUTTER
    height = 2 * MARGIN + math.ceil(len(results.workloads) / COLUMNS) * panel_height
    caption = f"Each ratio is to the best durable peer, and above 1{TIMES} is in our favour."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}">',
        f"<title>{OURS.title} against other durable engines</title>",
        f"<style>{STYLE}</style>",
        FADE,
        f'<rect class="paper" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="10"/>',
    ]
    for index, workload in enumerate(results.workloads):
        row, column = divmod(index, COLUMNS)
        x, y = MARGIN + column * (PANEL_WIDTH + GUTTER), MARGIN + row * panel_height
        parts += [f'<g transform="translate({x} {y})">', *_panel(results, workload), "</g>"]
    parts.append(_text(MARGIN, height - MARGIN + 4, caption))
    return "\n".join([*parts, "</svg>\n"])


def _values(results: Results, workload: Workload) -> dict[str, float]:
    figure = workload.targets[0].figure
    ours = results.median(OURS, workload, figure)
    return ({} if ours is None else {OURS.title: ours}) | results.peer_medians(workload, figure)


def _panel(results: Results, workload: Workload) -> list[str]:
    figure, values = workload.targets[0].figure, _values(results, workload)
    direction = "" if figure.higher_is_better else ", lower is better"
    parts = [
        _text(0, 12, workload.name, "name"),
        _text(0, 30, f"{workload.summary} · {figure.unit}{direction}"),
    ]
    if (ratio := results.advantage(workload, figure)) is not None:
        style = "ratio ahead" if ratio >= 1 else "ratio"
        parts.append(_text(PANEL_WIDTH, 12, f"{ratio:.1f}{TIMES}", style))
    full_scale = _full_scale(figure, values)
    for row, (title, value) in enumerate(values.items()):
        top = HEADING_HEIGHT + row * ROW_HEIGHT
        parts.append(_bar(top, title, figure.format(value), value / full_scale))
    return parts


def _full_scale(figure: Figure, values: dict[str, float]) -> float:
    """Only a peer that is far behind may run off the scale."""
    *others, largest = sorted(values.values()) or [1.0]
    is_far_behind = others and not figure.higher_is_better and largest != values.get(OURS.title)
    if is_far_behind and largest > BEYOND_THE_SCALE * others[-1]:
        return 2 * others[-1]
    return largest


def _bar(top: int, title: str, label: str, share: float) -> str:
    length = max(2, round(LONGEST_BAR * min(share, 1)))
    baseline = top + BAR_HEIGHT - 1
    beyond = ' class="beyond"' if share > 1 else ""
    return (
        f'<g class="{"ours" if title == OURS.title else "peer"}">{_text(0, baseline, title)}'
        f'<rect{beyond} x="{LABEL_WIDTH}" y="{top}" width="{length}" height="{BAR_HEIGHT}" rx="2"/>'
        f"{_text(LABEL_WIDTH + length + 6, baseline, label)}</g>"
    )


def _text(x: int, y: int, content: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f'<text{attribute} x="{x}" y="{y}">{escape(content)}</text>'
