"""State must not make a result depend on timing: no push may race a push or a pull."""

from collections import defaultdict

from mas_compiler import ir
from mas_compiler.ir.part import walk
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.schedule import Precedence


def check_races(graph: ir.Graph, findings: Findings) -> None:
    if not graph.state:
        return
    schedule = findings.schedules[id(graph.body)]
    precedence = Precedence(schedule)
    pushers: dict[str, set[str]] = defaultdict(set)
    for node in schedule.order:
        for push in node.push:
            if rival := precedence.beside(node.id, pushers[push.name]):
                message = f"`{node.id}` and `{rival}` could push `{push.name}` at the same time"
                findings.report(Rule.STATE, push, message, "order the two nodes with `after`")
            pushers[push.name].add(node.id)
    for node in schedule.order:
        for pull in (part for part in walk(node) if isinstance(part, ir.Pull)):
            if rival := precedence.beside(node.id, pushers[pull.member]):
                message = f"`{node.id}` could pull `{pull.member}` while `{rival}` pushes it"
                findings.report(Rule.STATE, pull, message, "order the two nodes with `after`")
