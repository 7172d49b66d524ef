"""The rules for waits, races and exclusive keys."""

from mas_compiler import ir
from mas_compiler.ir.types import NULL, definition, spell_type
from mas_compiler.validator.expressions import Typer
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.fitting import is_unknown
from mas_compiler.validator.signatures import check_duration, check_type


def check_wait(node: ir.Wait, typer: Typer, findings: Findings) -> ir.Type:
    if isinstance(node, ir.Sleep):
        check_duration(node, "duration", node.duration, findings)
        return NULL
    check_duration(node, "expires", node.expires, findings)
    if isinstance(node, ir.Interaction):
        typer.expect(node.prompt, ir.STRING, "a prompt")
        typer.infer(ir.Record(node.context))
        check_type(node.response, findings)
        return node.response
    if not (0 < len(node.signal) <= 200 and node.signal.isprintable()):
        hint = "use 1 to 200 printable characters"
        findings.report(Rule.SHAPE, node, "this cannot be a signal's name", hint, "/signal")
    check_type(node.value, findings)
    # A signal is checked when it is sent, before anyone knows which node will take it.
    if (other := findings.signals.setdefault(node.signal, node.value)) != node.value:
        message = f"signal `{node.signal}` is received as `{spell_type(other)}` elsewhere"
        findings.report(Rule.TYPE, node, message, "give it one type, or use two names", "/value")
    return node.value


def check_race(node: ir.Race, findings: Findings) -> None:
    if not node.branches:
        findings.report(Rule.SWITCH, node, "the race has no branch", "add one", "/branches")
    for branch in node.branches:
        needs = findings.schedules[id(branch)].needs
        starts = [node for node in branch.nodes if not needs[node.id]]
        has_one_start = len(starts) == 1 and starts[0] is branch.nodes[0]
        if not (has_one_start and isinstance(starts[0], ir.Wait)):
            hint = "begin it with one `ask`, `receive` or `sleep`, and put the rest after that"
            findings.report(Rule.SWITCH, branch, "a branch of a race must begin with a wait", hint)


def check_exclusive(graph: ir.Graph, typer: Typer, findings: Findings) -> None:
    if graph.exclusive is None:
        return
    document = findings.document
    if graph is not document.workflows.get(document.entry, graph):
        message = "only a run can hold a key, so only the entry workflow can be `exclusive`"
        findings.report(Rule.PLAN, graph.exclusive, message, "move it to the entry workflow")
    key = typer.infer(graph.exclusive)
    is_enum = isinstance(definition(key, document.types), ir.Enum)
    if not (key in (ir.STRING, ir.INT) or is_enum or is_unknown(key, document.types)):
        message = f"a key is a `String`, an `Int` or an enum, not `{spell_type(key)}`"
        findings.report(Rule.TYPE, graph.exclusive, message, 'turn it into text with f"{…}"')
