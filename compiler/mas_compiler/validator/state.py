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
    hint = "order the two nodes with `after`"
    # Order is transitive, so each node is compared only with its neighbours in the schedule.
    last_pusher: dict[str, str] = {}
    pulls_since: dict[str, list[tuple[str, ir.Pull]]] = defaultdict(list)

    def check_pull(puller: str, pull: ir.Pull) -> None:
        pusher = last_pusher.get(pull.member)
        if pusher and not precedence.ordered(puller, pusher):
            message = f"`{puller}` could pull `{pull.member}` while `{pusher}` pushes it"
            findings.report(Rule.STATE, pull, message, hint)

    for node in schedule.order:
        for pull in (part for part in walk(node) if isinstance(part, ir.Pull)):
            check_pull(node.id, pull)
            pulls_since[pull.member].append((node.id, pull))
        for push in node.push:
            rival = last_pusher.get(push.name)
            if rival and not precedence.ordered(node.id, rival):
                message = f"`{node.id}` and `{rival}` could push `{push.name}` at the same time"
                findings.report(Rule.STATE, push, message, hint)
            last_pusher[push.name] = node.id
            for puller, pull in pulls_since.pop(push.name, ()):
                check_pull(puller, pull)
