"""A workflow as steps in series and side by side, ready to be drawn.

It leaves out `let`s, of which a run records nothing, and providers, which may hold secrets.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import Factory, frozen

from mas_compiler import ir
from mas_compiler.ir.expressions import spell
from mas_compiler.ir.nodes import blocks_of
from mas_compiler.json_schema import json_schema
from mas_compiler.text import shorten
from mas_compiler.validator.findings import Schedule
from mas_compiler.validator.schedule import Precedence
from mas_compiler.workflow import Workflow

LONGEST_DETAIL = 200
DEEPEST_FORK = 12


@frozen
class Shape:
    """A node. A `parallel`, `break` or `continue` is none, and has no `id`.

    Each of `lanes` is a series of shapes, and has the label at its place in `labels`.
    A `workflow` has its lane in the outline's `workflows`, under its `detail`.
    """

    id: str
    kind: str
    detail: str = ""
    lanes: "list[list[Shape]]" = Factory(list)
    labels: list[str] = Factory(list)


@frozen
class Chart:
    name: str
    shapes: list[Shape]


@frozen
class SignalForm:
    name: str
    schema: Any


@frozen
class Outline:
    entry: str
    workflows: list[Chart]
    signals: list[SignalForm]


def outline_of(workflow: Workflow[Any, Any]) -> Outline:
    document, schedules = workflow.document, workflow.findings.schedules

    def lane(block: ir.Block) -> list[Shape]:
        shapes = {node.id: shape(node) for node in block.nodes if not isinstance(node, ir.Let)}
        series = _Arranger(schedules[id(block)], shapes).arrange()
        leaves = isinstance(block.end, ir.Break | ir.Continue)
        return [*series, Shape("", block.end.kind)] if block.end and leaves else series

    def shape(node: ir.Node) -> Shape:
        kind, detail = _describe(node)
        lanes = [lane(block) for block in blocks_of(node)]
        labels = [shorten(label, LONGEST_DETAIL) for label in _labels(node)]
        if isinstance(node, ir.Switch) and node.default is None:
            labels.pop()
        return Shape(node.id, kind, detail, lanes, labels)

    charts = [Chart(name, lane(graph.body)) for name, graph in document.workflows.items()]
    signals = workflow.plan.signals.items()
    forms = [SignalForm(name, json_schema(type_, document.types)) for name, type_ in signals]
    return Outline(document.entry, charts, forms)


def _describe(node: ir.Node) -> tuple[str, str]:
    match node:
        case ir.Task():
            return "tool", node.tool
        case ir.AgentCall():
            return "agent", node.agent
        case ir.Subgraph():
            return "workflow", node.workflow
        case ir.Interaction():
            return "ask", "a person"
        case ir.Receive():
            return "receive", node.signal
        case ir.Sleep():
            return "sleep", node.duration
        case ir.Fail():
            return "fail", shorten(spell(node.message), LONGEST_DETAIL)
        case ir.Switch():
            return "switch" if node.mode == "one-of" else "select", ""
        case ir.Loop():
            return "loop", f"max {node.max}"
        case ir.Each():
            return "for", shorten(f"{node.variable} in {spell(node.over)}", LONGEST_DETAIL)
    return node.kind, ""


def _labels(node: ir.Node) -> list[str]:
    if isinstance(node, ir.Switch):
        return [*(spell(case.when) for case in node.cases), "else"]
    return ["try", "catch"] if isinstance(node, ir.Try) else []


class _Arranger:
    """Where edges cross in a way that no nesting can show, it falls back on rows."""

    def __init__(self, schedule: Schedule, shapes: dict[str, Shape]) -> None:
        self._schedule = schedule
        self._precedes = Precedence(schedule).precedes
        self._shapes = shapes

    def arrange(self) -> list[Shape]:
        names = [node.id for node in self._schedule.order]
        return self._drawn(names) if self._schedule.is_chain else self._series(names, 0)

    def _series(self, names: list[str], depth: int) -> list[Shape]:
        series = []
        for stage in self._stages(names):
            strands = self._strands(stage)
            if len(strands) > 1 and depth < DEEPEST_FORK:
                series += _side_by_side([self._series(strand, depth + 1) for strand in strands])
            else:
                for row in self._rows(stage):
                    series += _side_by_side([self._drawn([name]) for name in row])
        return series

    def _stages(self, names: list[str]) -> Iterator[list[str]]:
        """Cuts wherever all that comes before the cut precedes all that comes after."""
        start = reach = 0
        for place, name in enumerate(names):
            later = range(len(names) - 1, max(place, reach), -1)
            beside = (other for other in later if not self._precedes(name, names[other]))
            reach = next(beside, max(place, reach))
            if reach == place:
                yield names[start : place + 1]
                start = place + 1

    def _strands(self, names: list[str]) -> list[list[str]]:
        """The groups that no edge joins."""
        strand_of: dict[str, str] = {}
        for name in names:
            joined = {strand_of[need] for need in self._schedule.needs[name] if need in strand_of}
            strand_of[name] = first = min(joined, default=name)
            if len(joined) > 1:
                strand_of |= {other: first for other in strand_of if strand_of[other] in joined}
        return _grouped(strand_of)

    def _rows(self, names: list[str]) -> list[list[str]]:
        row_of: dict[str, int] = {}
        for name in names:
            above = [row_of[need] for need in self._schedule.needs[name] if need in row_of]
            row_of[name] = max(above, default=0) + 1
        return _grouped(row_of)

    def _drawn(self, names: Sequence[str]) -> list[Shape]:
        return [self._shapes[name] for name in names if name in self._shapes]


def _grouped(group_of: dict[str, Any]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, group in group_of.items():
        groups[group].append(name)
    return list(groups.values())


def _side_by_side(lanes: list[list[Shape]]) -> list[Shape]:
    lanes = [lane for lane in lanes if lane]
    if len(lanes) > 1:
        return [Shape("", "parallel", lanes=lanes)]
    return lanes[0] if lanes else []
