"""A workflow as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any

from mas_compiler import ir
from mas_compiler.ir.expressions import spell
from mas_compiler.ir.nodes import blocks_of
from mas_compiler.text import shorten
from mas_compiler.validator.calls import reachable
from mas_compiler.workflow import Workflow

LONGEST_LABEL = 60

# Anything else could end a label, or be read as Markdown or HTML.
_MARKUP = re.compile(r"[^A-Za-z0-9 .,:?=+/()\[\]\u00c0-\u024f-]")
_BOX, _ROUND, _PILL, _DIAMOND, _DOUBLE = '["{}"]', '("{}")', '(["{}"])', '{{"{}"}}', '[["{}"]]'
_SLANTED = '[/"{}"/]'


def mermaid(workflow: Workflow[Any, Any]) -> str:
    chart = _Chart(workflow)
    for kind, name in reversed(reachable(workflow.findings)):
        if kind == "workflow":
            with chart.group(f"workflow {name}"):
                chart.block(workflow.document.workflows[name].body, "finish with")
    return "\n".join(chart.lines)


class _Chart:
    def __init__(self, workflow: Workflow[Any, Any]) -> None:
        self.lines = ["flowchart TD"]
        self._findings = workflow.findings
        self._document = workflow.document
        self._ids = (f"n{number}" for number in count(1))
        self._depth = 1

    @contextmanager
    def group(self, title: str) -> Iterator[str]:
        name = next(self._ids)
        self._write(f"subgraph {name}{_BOX.format(_label(title))}")
        self._depth += 1
        self._write("direction TB")
        yield name
        self._depth -= 1
        self._write("end")

    def block(self, block: ir.Block, yields: str = "yield") -> list[str]:
        """Draws a block, and returns the shapes at which it starts."""
        schedule = self._findings.schedules[id(block)]
        shapes = {node.id: self._node(node) for node in schedule.order}
        edges = [(need, name) for name in shapes for need in sorted(schedule.needs[name])]
        # In a chain, the data edges only repeat what the order says.
        for earlier, later in pairwise(shapes) if schedule.is_chain else edges:
            self._write(f"{shapes[earlier]} --> {shapes[later]}")
        starts = [shape for name, shape in shapes.items() if not schedule.needs[name]]
        if block.end is None and shapes:
            return starts
        end = self._shape(_PILL, _ending(block.end, yields))
        followed = {earlier for earlier, _ in edges}
        for name in (name for name in shapes if name not in followed):
            self._write(f"{shapes[name]} --> {end}")
        return starts or [end]

    def _node(self, node: ir.Node) -> str:
        match node:
            case ir.Task():
                effect = self._document.tools[node.tool].effect
                return self._shape(_BOX, node.id, f"{node.tool} ({effect})")
            case ir.AgentCall():
                tools = ", ".join(allow.name for allow in self._document.agents[node.agent].tools)
                return self._shape(_ROUND, node.id, f"agent {node.agent}", tools)
            case ir.Subgraph():
                return self._shape(_DOUBLE, node.id, f"workflow {node.workflow}")
            case ir.Let():
                return self._shape(_BOX, node.id, spell(node.value))
            case ir.Fail():
                return self._shape(_PILL, f"fail {spell(node.message)}")
            case ir.Switch():
                guards = [spell(case.when) for case in node.cases]
                return self._fork(node, node.mode, [*guards, "else"])
            case ir.Try():
                return self._fork(node, "try", ["try", f"catch {node.variable}"])
            case ir.Race():
                return self._fork(node, "race", ["first"] * len(node.branches))
            case ir.Interaction():
                return self._shape(_SLANTED, node.id, f"ask {spell(node.prompt)}")
            case ir.Receive():
                return self._shape(_SLANTED, node.id, f"receive {node.signal}")
            case ir.Sleep():
                return self._shape(_SLANTED, f"sleep {node.duration}")
            case ir.Loop():
                return self._repeat(f"loop {node.id}, max {node.max}", node.body)
            case ir.Each():
                title = f"for {node.variable} in {spell(node.over)}, max {node.max}"
                return self._repeat(title, node.body)

    def _repeat(self, title: str, body: ir.Block) -> str:
        with self.group(title) as name:
            self.block(body)
        return name

    def _fork(self, node: ir.Node, how: str, labels: list[str]) -> str:
        with self.group(node.id) as name:
            fork = self._shape(_DIAMOND, how)
            for label, block in zip(labels, blocks_of(node), strict=False):
                for start in self.block(block):
                    self._write(f'{fork} -->|"{_label(label)}"| {start}')
        return name

    def _shape(self, outline: str, *lines: str) -> str:
        name = next(self._ids)
        self._write(name + outline.format("<br>".join(_label(line) for line in lines if line)))
        return name

    def _write(self, line: str) -> None:
        self.lines.append("  " * self._depth + line)


def _ending(end: ir.End | None, yields: str) -> str:
    match end:
        case ir.Yield(value):
            return f"{yields} {spell(value)}"
        case ir.Break(value):
            return f"break {spell(value)}"
    return "continue" if end else "nothing"


def _label(text: str) -> str:
    return _MARKUP.sub(lambda match: f"#{ord(match[0])};", shorten(text, LONGEST_LABEL))
